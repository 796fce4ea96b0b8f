//! block 128; n 384
// Layer normalisation of one row a block. `in` holds n gains, n biases, then rows of n; `out` holds the rows.
extern "C" __global__ void k(float* out, const float* in, int n) {
  __shared__ float2 moments[128];
  const float *gain = in, *bias = in + n, *row = in + (2 + blockIdx.x) * n;
  unsigned t = threadIdx.x;
  float2 mine = {0, 0};
  for (int i = t; i < n; i += blockDim.x) mine.x += row[i], mine.y += row[i] * row[i];
  moments[t] = mine;
  __syncthreads();
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    if (t < half) {
      float2 other = moments[t + half];
      moments[t] = mine = make_float2(mine.x + other.x, mine.y + other.y);
    }
    __syncthreads();
  }
  float mean = moments[0].x / n, scale = rsqrtf(fmaxf(moments[0].y / n - mean * mean, 0) + 1e-5f);
  for (int i = t; i < n; i += blockDim.x) out[blockIdx.x * n + i] = (row[i] - mean) * scale * gain[i] + bias[i];
}
