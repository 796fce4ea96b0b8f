//! block 128; n 250
// 2.5 * x + y, with no shared memory. `in` holds x then y, `out` the result, n elements each.
extern "C" __global__ void k(float* __restrict__ out, const float* __restrict__ in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 2.5f * in[i] + in[n + i];
}
