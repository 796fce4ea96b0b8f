//! block 32,8; n 64; grid 128,512; timing-n 4096
// A 5 x 5 binomial blur with weights in constant memory and zeros outside. `in` and `out` are n x n.
constexpr int RADIUS = 2, WIDTH = 32 + 2 * RADIUS, HEIGHT = 8 + 2 * RADIUS;
__constant__ float weights[2 * RADIUS + 1] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};

extern "C" __global__ void k(float* out, const float* in, int n) {
  __shared__ float tile[HEIGHT][WIDTH];
  int left = blockIdx.x * 32, top = blockIdx.y * 8;
  for (int i = threadIdx.y * 32 + threadIdx.x; i < HEIGHT * WIDTH; i += 256) {
    int y = top + i / WIDTH - RADIUS, x = left + i % WIDTH - RADIUS;
    tile[i / WIDTH][i % WIDTH] = y >= 0 && y < n && x >= 0 && x < n ? in[y * n + x] : 0;
  }
  __syncthreads();
  float sum = 0;
  for (int dy = 0; dy <= 2 * RADIUS; dy++)
    for (int dx = 0; dx <= 2 * RADIUS; dx++)
      sum += weights[dy] * weights[dx] * tile[threadIdx.y + dy][threadIdx.x + dx];
  int x = left + threadIdx.x, y = top + threadIdx.y;
  if (x < n && y < n) out[y * n + x] = sum;
}
