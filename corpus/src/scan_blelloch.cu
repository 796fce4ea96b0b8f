//! block 256; n 1024; twin scan_blelloch_padded; grid 32768,1; timing-n 16777216
// Work-efficient exclusive sum of each run of 512 elements. `in` and `out` hold n elements.
#ifndef PAD
#define PAD 0
#endif
constexpr unsigned SIZE = 512;
__device__ inline unsigned slot(unsigned i) { return i + i / 32 * PAD; }

extern "C" __global__ void k(unsigned* out, const unsigned* in, int n) {
  __shared__ unsigned sums[SIZE + SIZE / 32 * PAD];
  unsigned t = threadIdx.x, base = blockIdx.x * SIZE;
  for (unsigned j = 0; j < SIZE; j += SIZE / 2) sums[slot(t + j)] = base + t + j < n ? in[base + t + j] : 0;
  for (unsigned step = 1; step < SIZE; step *= 2) {
    __syncthreads();
    if (t < SIZE / 2 / step) sums[slot(step * (2 * t + 2) - 1)] += sums[slot(step * (2 * t + 1) - 1)];
  }
  if (t == 0) sums[slot(SIZE - 1)] = 0;
  for (unsigned step = SIZE / 2; step > 0; step /= 2) {
    __syncthreads();
    if (t < SIZE / 2 / step) {
      unsigned left = slot(step * (2 * t + 1) - 1), right = slot(step * (2 * t + 2) - 1);
      unsigned carried = sums[left];
      sums[left] = sums[right];
      sums[right] += carried;
    }
  }
  __syncthreads();
  for (unsigned j = 0; j < SIZE; j += SIZE / 2)
    if (base + t + j < n) out[base + t + j] = sums[slot(t + j)];
}
