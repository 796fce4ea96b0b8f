//! block 128; n 500
// Sorts each run of 256 keys. `in` and `out` hold n keys.
constexpr unsigned SIZE = 256;

extern "C" __global__ void k(unsigned* out, const unsigned* in, int n) {
  __shared__ unsigned keys[SIZE];
  unsigned t = threadIdx.x, base = blockIdx.x * SIZE;
  for (unsigned j = 0; j < SIZE; j += SIZE / 2) keys[t + j] = base + t + j < n ? in[base + t + j] : ~0u;
  for (unsigned run = 2; run <= SIZE; run *= 2) {
    bool ascending = (t & run / 2) == 0;
    for (unsigned stride = run / 2; stride > 0; stride /= 2) {
      __syncthreads();
      unsigned at = 2 * t - (t & (stride - 1)), low = keys[at], high = keys[at + stride];
      if ((low > high) == ascending) keys[at] = high, keys[at + stride] = low;
    }
  }
  __syncthreads();
  for (unsigned j = 0; j < SIZE; j += SIZE / 2)
    if (base + t + j < n) out[base + t + j] = keys[t + j];
}
