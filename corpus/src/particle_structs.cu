//! block 128; n 4; twin particle_structs_padded; grid 16384,1; timing-n 8
// n steps of a chain of springs, one ring of 128 particles a block. `in` and `out` hold 8 floats a particle.
#ifndef PAD
#define PAD 0
#endif

struct Particle {
  float position[3], velocity[3], mass, drag;
#if PAD
  float unused[PAD];
#endif
};

extern "C" __global__ void k(float* out, const float* in, int n) {
  __shared__ Particle ring[128];
  unsigned t = threadIdx.x, base = blockIdx.x * 128 * 8;
  for (int j = 0; j < 8; j++) reinterpret_cast<float*>(&ring[t / 8 + 16 * j])[t % 8] = in[base + 128 * j + t];
  __syncthreads();
  Particle &me = ring[t], &left = ring[(t + 127) % 128], &right = ring[(t + 1) % 128];
#pragma unroll 1
  for (int step = 0; step < n; step++) {
    for (int d = 0; d < 3; d++) {
      float force = left.position[d] + right.position[d] - 2 * me.position[d] - me.drag * me.velocity[d];
      me.velocity[d] += 0.01f * force * me.mass;
    }
    __syncthreads();
    for (int d = 0; d < 3; d++) me.position[d] += 0.01f * me.velocity[d];
    __syncthreads();
  }
  for (int j = 0; j < 8; j++) out[base + 128 * j + t] = reinterpret_cast<float*>(&ring[t / 8 + 16 * j])[t % 8];
}
