//! block 128; n 250
// Keeps each block's odd keys, in order, using ballots. `in` holds n keys; `out` has room for a block's keys and then their count.
extern "C" __global__ void k(unsigned* out, const unsigned* in, int n) {
  __shared__ unsigned counts[32];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32, key = i < n ? in[i] : 0;
  unsigned kept = __ballot_sync(~0u, key & 1);
  if (lane == 0) counts[warp] = __popc(kept);
  __syncthreads();
  unsigned at = __popc(kept & ((1u << lane) - 1));
  for (unsigned w = 0; w < warp; w++) at += counts[w];
  out += blockIdx.x * (blockDim.x + 1);
  if (key & 1) out[at] = key;
  if (threadIdx.x == blockDim.x - 1) out[blockDim.x] = at + (key & 1);
}
