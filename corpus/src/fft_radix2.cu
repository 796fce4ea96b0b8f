//! block 128; n 2; grid 32768,1; timing-n 32768
// A 256-point complex FFT a block. `in` and `out` hold n transforms of 256 (real, imaginary) pairs.
constexpr unsigned LOG_SIZE = 8, SIZE = 1 << LOG_SIZE;

extern "C" __global__ void k(float2* out, const float2* in, int n) {
  __shared__ float2 points[SIZE];
  if (blockIdx.x >= n) return;
  unsigned t = threadIdx.x, base = blockIdx.x * SIZE;
  for (unsigned j = 0; j < SIZE; j += SIZE / 2) points[__brev(t + j) >> (32 - LOG_SIZE)] = in[base + t + j];
  for (unsigned half = 1; half < SIZE; half *= 2) {
    __syncthreads();
    unsigned phase = t % half, at = 2 * (t - phase) + phase;
    float sine, cosine;
    __sincosf(-3.14159265f * phase / half, &sine, &cosine);
    float2 even = points[at], odd = points[at + half];
    float2 turned = {odd.x * cosine - odd.y * sine, odd.x * sine + odd.y * cosine};
    points[at] = make_float2(even.x + turned.x, even.y + turned.y);
    points[at + half] = make_float2(even.x - turned.x, even.y - turned.y);
  }
  __syncthreads();
  for (unsigned j = 0; j < SIZE; j += SIZE / 2) out[base + t + j] = points[t + j];
}
