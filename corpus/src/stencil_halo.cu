//! block 16,16; n 44; grid 256,256; timing-n 4096
// One Jacobi step of the 5-point Laplacian, with clamped edges. `in` and `out` are n x n.
constexpr int TILE = 16;

extern "C" __global__ void k(float* out, const float* in, int n) {
  __shared__ float tile[TILE + 2][TILE + 2];
  int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
  int tx = threadIdx.x + 1, ty = threadIdx.y + 1;
  auto at = [&](int row, int col) { return in[min(max(row, 0), n - 1) * n + min(max(col, 0), n - 1)]; };
  tile[ty][tx] = at(y, x);
  if (threadIdx.x == 0) {
    tile[ty][0] = at(y, x - 1);
    tile[ty][TILE + 1] = at(y, x + TILE);
  }
  if (threadIdx.y == 0) {
    tile[0][tx] = at(y - 1, x);
    tile[TILE + 1][tx] = at(y + TILE, x);
  }
  __syncthreads();
  if (x < n && y < n)
    out[y * n + x] = 0.25f * (tile[ty - 1][tx] + tile[ty + 1][tx] + tile[ty][tx - 1] + tile[ty][tx + 1]);
}
