//! block 64; n 128; min-sm 80; twin gemv_pipeline_padded; grid 64,1; timing-n 4096
// y = A * x through a double-buffered cp.async pipeline. `in` holds A (n x n) then x, `out` holds y; n is a multiple of 64.
#include <cuda_pipeline.h>
#ifndef PAD
#define PAD 0
#endif
constexpr int ROWS = 64, COLS = 32;

extern "C" __global__ void k(float* out, const float* in, int n) {
  __shared__ __align__(16) float tile[2][ROWS][COLS + PAD];
  const float *a = in + blockIdx.x * ROWS * n, *x = in + n * n;
  unsigned t = threadIdx.x;
  auto fetch = [&](int stage, int k0) {
    for (int j = 0; j < ROWS; j += 8)
      __pipeline_memcpy_async(&tile[stage][t / 8 + j][t % 8 * 4], a + (t / 8 + j) * n + k0 + t % 8 * 4, 16);
  };
  fetch(0, 0);
  __pipeline_commit();
  float sum = 0;
  for (int k0 = 0, stage = 0; k0 < n; k0 += COLS, stage ^= 1) {
    if (k0 + COLS < n) fetch(stage ^ 1, k0 + COLS);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    __syncthreads();
    for (int i = 0; i < COLS; i += 4) {
      float4 u = *reinterpret_cast<const float4*>(&tile[stage][t][i]);
      float4 v = *reinterpret_cast<const float4*>(x + k0 + i);
      sum += u.x * v.x + u.y * v.y + u.z * v.z + u.w * v.w;
    }
    __syncthreads();
  }
  out[blockIdx.x * ROWS + t] = sum;
}
