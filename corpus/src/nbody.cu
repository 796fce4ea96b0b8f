//! block 64; n 128; dynamic 1024
// All-pairs gravity. `in` holds n bodies (x, y, z, mass), `out` their accelerations; n is a multiple of the block.
extern "C" __global__ void k(float4* out, const float4* in, int n) {
  extern __shared__ float4 bodies[];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 me = in[i], pull = {0, 0, 0, 0};
  for (int first = 0; first < n; first += blockDim.x) {
    bodies[threadIdx.x] = in[first + threadIdx.x];
    __syncthreads();
#pragma unroll 4
    for (unsigned j = 0; j < blockDim.x; j++) {
      float4 other = bodies[j];
      float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
      float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
      float force = other.w * inverse * inverse * inverse;
      pull.x += dx * force, pull.y += dy * force, pull.z += dz * force;
    }
    __syncthreads();
  }
  out[i] = pull;
}
