//! block 64,4; n 192; twin rotate_bytes_padded; grid 128,128; timing-n 8192
// Turns an 8-bit image a quarter turn clockwise. `in` and `out` are n x n; n is a multiple of 64.
#ifndef PAD
#define PAD 0
#endif

extern "C" __global__ void k(unsigned char* out, const unsigned char* in, int n) {
  __shared__ unsigned char tile[64][64 + PAD];
  int left = blockIdx.x * 64, top = blockIdx.y * 64, tx = threadIdx.x, ty = threadIdx.y;
  for (int j = 0; j < 64; j += 4) tile[ty + j][tx] = in[(top + ty + j) * n + left + tx];
  __syncthreads();
  for (int j = 0; j < 64; j += 4) out[(left + ty + j) * n + n - 64 - top + tx] = tile[63 - tx][ty + j];
}
