//! block 64; n 120
// Integer division through a function that returns a struct. `in` holds n (dividend, divisor) pairs, `out` n results.
struct Division {
  unsigned quotient, remainder;
};

__device__ __noinline__ Division divide(unsigned dividend, unsigned divisor) {
  if (divisor == 0) return {0, dividend};
  return {dividend / divisor, dividend % divisor};
}

extern "C" __global__ void k(unsigned* out, const unsigned* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Division first = divide(in[2 * i], in[2 * i + 1] & 0xff);
  out[i] = first.remainder + divide(first.quotient, 10).remainder;
}
