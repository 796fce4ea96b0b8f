//! block 32; n 64
// Binomial coefficients by Pascal's rule, recursively. `in` and `out` hold n elements.
__device__ __noinline__ unsigned choose(unsigned total, unsigned taken) {
  if (taken > total) return 0;
  if (taken == 0 || taken == total) return 1;
  return choose(total - 1, taken - 1) + choose(total - 1, taken);
}

extern "C" __global__ void k(unsigned* out, const unsigned* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = choose(in[i] & 7, in[i] >> 3 & 3);
}
