//! block 128; n 96; grid 64,64; timing-n 2048
// C = A * B in half precision with wmma. `in` holds A then B, `out` holds C, all n x n; n is a multiple of 32.
#include <mma.h>
using namespace nvcuda;

extern "C" __global__ void k(float* out, const float* in, int n) {
  __shared__ __align__(32) half a_tile[32][32], b_tile[32][32];
  const float *a = in + blockIdx.y * 32 * n, *b = in + n * n + blockIdx.x * 32;
  unsigned warp = threadIdx.x / 32, lane = threadIdx.x % 32, row = warp / 2 * 16, col = warp % 2 * 16;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a_part;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> b_part;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> acc;
  wmma::fill_fragment(acc, 0.0f);
  for (int k0 = 0; k0 < n; k0 += 32) {
    for (int j = 0; j < 32; j += 4) {
      a_tile[warp + j][lane] = __float2half(a[(warp + j) * n + k0 + lane]);
      b_tile[warp + j][lane] = __float2half(b[(k0 + warp + j) * n + lane]);
    }
    __syncthreads();
    for (int d = 0; d < 32; d += 16) {
      wmma::load_matrix_sync(a_part, &a_tile[row][d], 32);
      wmma::load_matrix_sync(b_part, &b_tile[d][col], 32);
      wmma::mma_sync(acc, a_part, b_part, acc);
    }
    __syncthreads();
  }
  wmma::store_matrix_sync(out + (blockIdx.y * 32 + row) * n + blockIdx.x * 32 + col, acc, n, wmma::mem_row_major);
}
