//! block 128; n 300
// Softmax of one row a block. `in` and `out` have rows of n elements.
template <typename Op>
__device__ float block_reduce(float value, float identity, Op op) {
  __shared__ float partial[32];
  for (int distance = 16; distance > 0; distance /= 2) value = op(value, __shfl_xor_sync(~0u, value, distance));
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
  __syncthreads();
  value = threadIdx.x % 32 < blockDim.x / 32 ? partial[threadIdx.x % 32] : identity;
  for (int distance = 16; distance > 0; distance /= 2) value = op(value, __shfl_xor_sync(~0u, value, distance));
  return value;
}

extern "C" __global__ void k(float* out, const float* in, int n) {
  in += blockIdx.x * n, out += blockIdx.x * n;
  float peak = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) peak = fmaxf(peak, in[i]);
  peak = block_reduce(peak, -INFINITY, [](float a, float b) { return fmaxf(a, b); });
  for (int i = threadIdx.x; i < n; i += blockDim.x) sum += __expf(in[i] - peak);
  sum = block_reduce(sum, 0, [](float a, float b) { return a + b; });
  for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = __expf(in[i] - peak) / sum;
}
