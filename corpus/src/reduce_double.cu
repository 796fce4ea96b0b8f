//! block 256; n 1000
// Sums 512 doubles a block: a tree in shared memory, then shuffles. `in` holds n elements, `out` one sum a block.
extern "C" __global__ void k(double* out, const double* in, int n) {
  __shared__ double sums[256];
  unsigned t = threadIdx.x, i = blockIdx.x * 512 + t;
  double sum = (i < n ? in[i] : 0) + (i + 256 < n ? in[i + 256] : 0);
  sums[t] = sum;
  __syncthreads();
  for (unsigned half = 128; half >= 32; half /= 2) {
    if (t < half) sums[t] = sum += sums[t + half];
    __syncthreads();
  }
  if (t < 32) {
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    if (t == 0) out[blockIdx.x] = sum;
  }
}
