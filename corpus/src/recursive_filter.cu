//! block 32; n 96; twin recursive_filter_padded; grid 256,256; timing-n 8192
// A first-order filter along each row of a 32 x 32 tile, one row a thread. `in` and `out` are n x n; n is a multiple of 32.
#ifndef PAD
#define PAD 0
#endif

extern "C" __global__ void k(float* out, const float* in, int n) {
  __shared__ float tile[32][32 + PAD];
  int t = threadIdx.x, corner = blockIdx.y * 32 * n + blockIdx.x * 32;
  for (int y = 0; y < 32; y++) tile[y][t] = in[corner + y * n + t];
  __syncthreads();
  float state = 0;
  for (int x = 0; x < 32; x++) tile[t][x] = state = 0.75f * state + 0.25f * tile[t][x];
  __syncthreads();
  for (int y = 0; y < 32; y++) out[corner + y * n + t] = tile[y][t];
}
