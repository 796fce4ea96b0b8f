//! block 32,8; n 128
// Tile transpose for clang without the CUDA headers. `in` and `out` are n x n; n is a multiple of 32.
#include <__clang_cuda_builtin_vars.h>

extern "C" __attribute__((global)) void k(float* out, const float* in, int n) {
  __attribute__((shared)) float tile[32][32];
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * n + x];
  __syncthreads();
  x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) out[(y + j) * n + x] = tile[threadIdx.x][threadIdx.y + j];
}
