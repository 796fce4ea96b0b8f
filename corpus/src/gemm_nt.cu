//! block 32,8; n 96; twin gemm_nt_padded; grid 64,64; timing-n 2048
// C = A * transpose(B). `in` holds A then B, `out` holds C, all n x n; n is a multiple of 32.
#ifndef PAD
#define PAD 0
#endif

extern "C" __global__ void k(float* out, const float* in, int n) {
  __shared__ float a_tile[32][32], b_tile[32][32 + PAD];
  const float *a = in + blockIdx.y * 32 * n, *b = in + n * n + blockIdx.x * 32 * n;
  int tx = threadIdx.x, ty = threadIdx.y;
  float sum[4] = {};
  for (int k0 = 0; k0 < n; k0 += 32) {
    for (int j = 0; j < 32; j += 8) {
      a_tile[ty + j][tx] = a[(ty + j) * n + k0 + tx];
      b_tile[ty + j][tx] = b[(ty + j) * n + k0 + tx];
    }
    __syncthreads();
    for (int i = 0; i < 32; i++)
      for (int j = 0; j < 4; j++) sum[j] += a_tile[ty + 8 * j][i] * b_tile[tx][i];
    __syncthreads();
  }
  for (int j = 0; j < 4; j++) out[(blockIdx.y * 32 + ty + 8 * j) * n + blockIdx.x * 32 + tx] = sum[j];
}
