//! block 32; n 2; min-sm 90
// Reorders mma fragments into rows with stmatrix. `in` holds n tiles of 16 x 64 halves as fragments, `out` row-major.
extern "C" __global__ void k(uint4* out, const uint4* in, int n) {
  __shared__ uint4 tile[16][8];
  if (blockIdx.x >= n) return;
  unsigned lane = threadIdx.x, base = blockIdx.x * 128;
  for (int j = 0; j < 4; j++) {
    uint4 part = in[base + 32 * j + lane];
    unsigned row = __cvta_generic_to_shared(&tile[lane % 16][2 * j + lane / 16]);
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row), "r"(part.x),
                 "r"(part.y), "r"(part.z), "r"(part.w)
                 : "memory");
  }
  __syncwarp();
  for (int j = 0; j < 4; j++) out[base + 32 * j + lane] = tile[4 * j + lane / 8][lane % 8];
}
