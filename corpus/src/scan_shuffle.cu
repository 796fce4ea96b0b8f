//! block 256; n 500
// Inclusive sum of each block's elements with warp shuffles. `in` and `out` hold n elements.
__device__ inline unsigned warp_scan(unsigned value, unsigned lane) {
  for (unsigned distance = 1; distance < 32; distance *= 2) {
    unsigned below = __shfl_up_sync(~0u, value, distance);
    if (lane >= distance) value += below;
  }
  return value;
}

extern "C" __global__ void k(unsigned* out, const unsigned* in, int n) {
  __shared__ unsigned totals[32];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  unsigned value = warp_scan(i < n ? in[i] : 0, lane);
  if (lane == 31) totals[warp] = value;
  __syncthreads();
  if (warp == 0) totals[lane] = warp_scan(lane < blockDim.x / 32 ? totals[lane] : 0, lane);
  __syncthreads();
  if (warp > 0) value += totals[warp - 1];
  if (i < n) out[i] = value;
}
