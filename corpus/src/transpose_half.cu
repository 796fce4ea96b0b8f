//! block 64,4; n 192; twin transpose_half_padded; grid 128,128; timing-n 8192
// Transposes a matrix of halves in 64 x 64 tiles. `in` and `out` are n x n; n is a multiple of 64.
#include <cuda_fp16.h>
#ifndef PAD
#define PAD 0
#endif

extern "C" __global__ void k(half* out, const half* in, int n) {
  __shared__ half tile[64][64 + PAD];
  int x = blockIdx.x * 64 + threadIdx.x, y = blockIdx.y * 64 + threadIdx.y;
  for (int j = 0; j < 64; j += 4) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * n + x];
  __syncthreads();
  x = blockIdx.y * 64 + threadIdx.x, y = blockIdx.x * 64 + threadIdx.y;
  for (int j = 0; j < 64; j += 4) out[(y + j) * n + x] = tile[threadIdx.x][threadIdx.y + j];
}
