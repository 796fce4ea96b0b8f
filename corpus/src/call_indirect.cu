//! block 64; n 120
// Applies an activation chosen through a table of function pointers. `in` and `out` hold n elements.
__device__ float relu(float x) { return fmaxf(x, 0); }
__device__ float leaky_relu(float x) { return x > 0 ? x : 0.01f * x; }
__device__ float softsign(float x) { return x / (1 + fabsf(x)); }
__device__ float (*activations[3])(float) = {relu, leaky_relu, softsign};

extern "C" __global__ void k(float* out, const float* in, int n) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = activations[i % 3](in[i]);
}
