//! block 64; n 16; dynamic 4096
// The squared length of one vector a thread, staged with a stride known only at run time. `in` has rows of n, `out` one sum a row.
extern "C" __global__ void k(float* out, const float* in, int n) {
  extern __shared__ float rows[];
  for (int i = threadIdx.x; i < blockDim.x * n; i += blockDim.x) rows[i] = in[blockIdx.x * blockDim.x * n + i];
  __syncthreads();
  float sum = 0;
  for (int d = 0; d < n; d++) sum += rows[threadIdx.x * n + d] * rows[threadIdx.x * n + d];
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}
