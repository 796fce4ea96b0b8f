//! block 32,8; n 64; twin attention_padded; grid 1024,1; timing-n 8192
// Attention with an online softmax, one query a warp. `in` holds Q, K and V, `out` the result, all n x 32; n is a multiple of 32.
#ifndef PAD
#define PAD 0
#endif
constexpr int DIM = 32, KEYS = 32, QUERIES = 8;

extern "C" __global__ void k(float* out, const float* in, int n) {
  __shared__ float q_tile[QUERIES][DIM], k_tile[KEYS][DIM + PAD], v_tile[KEYS][DIM];
  const float *keys = in + n * DIM, *values = in + 2 * n * DIM;
  int lane = threadIdx.x, warp = threadIdx.y, query = blockIdx.x * QUERIES + warp;
  q_tile[warp][lane] = in[query * DIM + lane] * 0.17677669f;  // 1 / sqrt(DIM)
  float peak = -INFINITY, total = 0, acc = 0;
  for (int first = 0; first < n; first += KEYS) {
    for (int j = 0; j < KEYS; j += QUERIES) {
      k_tile[warp + j][lane] = keys[(first + warp + j) * DIM + lane];
      v_tile[warp + j][lane] = values[(first + warp + j) * DIM + lane];
    }
    __syncthreads();
    float score = 0;
    for (int d = 0; d < DIM; d++) score += q_tile[warp][d] * k_tile[lane][d];
    float next_peak = fmaxf(peak, score);
    for (int distance = 16; distance > 0; distance /= 2)
      next_peak = fmaxf(next_peak, __shfl_xor_sync(~0u, next_peak, distance));
    float weight = __expf(score - next_peak), decay = __expf(peak - next_peak);
    peak = next_peak, total *= decay, acc *= decay;
    for (int j = 0; j < KEYS; j++) {
      float w = __shfl_sync(~0u, weight, j);
      total += w, acc += w * v_tile[j][lane];
    }
    __syncthreads();
  }
  out[query * DIM + lane] = acc / total;
}
