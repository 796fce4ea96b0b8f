//! block 16,16; n 48; grid 128,128; timing-n 2048
// C = A * B with 16 x 16 tiles. `in` holds A then B, `out` holds C, all n x n and row-major.
constexpr int TILE = 16;

extern "C" __global__ void k(float* out, const float* in, int n) {
  __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
  const float *a = in, *b = in + n * n;
  int tx = threadIdx.x, ty = threadIdx.y;
  int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
  float sum = 0;
  for (int k0 = 0; k0 < n; k0 += TILE) {
    a_tile[ty][tx] = row < n && k0 + tx < n ? a[row * n + k0 + tx] : 0;
    b_tile[ty][tx] = col < n && k0 + ty < n ? b[(k0 + ty) * n + col] : 0;
    __syncthreads();
    for (int i = 0; i < TILE; i++) sum += a_tile[ty][i] * b_tile[i][tx];
    __syncthreads();
  }
  if (row < n && col < n) out[row * n + col] = sum;
}
