//! block 128; n 192; min-sm 80; twin gemm_mma_padded; grid 32,32; timing-n 2048
// C = A * B in half precision with ldmatrix and mma. `in` holds A then B, `out` holds C, all n x n; n is a multiple of 64.
#include <cuda_fp16.h>
#ifndef PAD
#define PAD 0
#endif

__device__ inline void stage(half* to, const float* from) {
  float4 v = *reinterpret_cast<const float4*>(from);
  reinterpret_cast<half2*>(to)[0] = __floats2half2_rn(v.x, v.y);
  reinterpret_cast<half2*>(to)[1] = __floats2half2_rn(v.z, v.w);
}

__device__ inline void load_a(unsigned (&r)[4], const half* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(unsigned(__cvta_generic_to_shared(row)))
               : "memory");
}

__device__ inline void load_b(unsigned (&r)[2], const half* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
               : "=r"(r[0]), "=r"(r[1])
               : "r"(unsigned(__cvta_generic_to_shared(row)))
               : "memory");
}

__device__ inline void mma(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

extern "C" __global__ void k(float* out, const float* in, int n) {
  __shared__ __align__(16) half a_tile[64][64 + PAD], b_tile[64][64 + PAD];
  const float *a = in + blockIdx.y * 64 * n, *b = in + n * n + blockIdx.x * 64;
  unsigned t = threadIdx.x, lane = t % 32, row = t / 32 * 16;
  float acc[8][4] = {};
  for (int k0 = 0; k0 < n; k0 += 64) {
#pragma unroll
    for (int j = 0; j < 64; j += 8) {
      unsigned y = t / 16 + j, x = t % 16 * 4;
      stage(&a_tile[y][x], a + y * n + k0 + x);
      stage(&b_tile[y][x], b + (k0 + y) * n + x);
    }
    __syncthreads();
#pragma unroll
    for (int d = 0; d < 64; d += 16) {
      unsigned a_part[4], b_part[2];
      load_a(a_part, &a_tile[row + lane % 16][d + lane / 16 * 8]);
#pragma unroll
      for (int j = 0; j < 8; j++) {
        load_b(b_part, &b_tile[d + lane % 16][8 * j]);
        mma(acc[j], a_part, b_part);
      }
    }
    __syncthreads();
  }
  float* c = out + (blockIdx.y * 64 + row + lane / 4) * n + blockIdx.x * 64 + lane % 4 * 2;
#pragma unroll
  for (int j = 0; j < 8; j++) {
    *reinterpret_cast<float2*>(c + 8 * j) = make_float2(acc[j][0], acc[j][1]);
    *reinterpret_cast<float2*>(c + 8 * n + 8 * j) = make_float2(acc[j][2], acc[j][3]);
  }
}
