//! block 256; n 192; twin gemm_register_padded; grid 32,32; timing-n 2048
// C = A * B, 4 x 4 results a thread. `in` holds A then B, `out` holds C, all n x n; n is a multiple of 64.
#ifndef PAD
#define PAD 0
#endif
constexpr int BM = 64, BN = 64, BK = 16, TM = 4, TN = 4, THREADS = 256;

extern "C" __global__ void __launch_bounds__(THREADS) k(float* out, const float* in, int n) {
  __shared__ float a_tile[BK][BM + PAD];  // transposed, so that a thread's rows are adjacent
  __shared__ float b_tile[BK][BN];
  const float *a = in + blockIdx.y * BM * n, *b = in + n * n + blockIdx.x * BN;
  unsigned t = threadIdx.x, row = t / (BN / TN) * TM, col = t % (BN / TN) * TN;
  float acc[TM][TN] = {};
  for (int k0 = 0; k0 < n; k0 += BK) {
#pragma unroll
    for (int j = 0; j < BM * BK / THREADS; j++) {
      unsigned m = t / BK + j * (THREADS / BK), d = t / BN + j * (THREADS / BN);
      a_tile[t % BK][m] = a[m * n + k0 + t % BK];
      b_tile[d][t % BN] = b[(k0 + d) * n + t % BN];
    }
    __syncthreads();
#pragma unroll
    for (int d = 0; d < BK; d++) {
      float a_part[TM], b_part[TN];
      for (int y = 0; y < TM; y++) a_part[y] = a_tile[d][row + y];
      for (int x = 0; x < TN; x++) b_part[x] = b_tile[d][col + x];
      for (int y = 0; y < TM; y++)
        for (int x = 0; x < TN; x++) acc[y][x] += a_part[y] * b_part[x];
    }
    __syncthreads();
  }
  float* c = out + blockIdx.y * BM * n + blockIdx.x * BN;
  for (int y = 0; y < TM; y++)
    for (int x = 0; x < TN; x++) c[(row + y) * n + col + x] = acc[y][x];
}
