//! block 32; n 2
// Row sums through a module-level array that a function reads. `in` holds n tiles of 32 x 32, `out` 32 sums a tile.
__shared__ float staged[32][32];

__device__ __noinline__ float row_sum(unsigned row) {
  float sum = 0;
#pragma unroll 1
  for (int x = 0; x < 32; x++) sum += staged[row][x];
  return sum;
}

extern "C" __global__ void k(float* out, const float* in, int n) {
  if (blockIdx.x >= n) return;
  for (int y = 0; y < 32; y++) staged[y][threadIdx.x] = in[blockIdx.x * 1024 + y * 32 + threadIdx.x];
  __syncthreads();
  out[blockIdx.x * 32 + threadIdx.x] = row_sum(threadIdx.x);
}
