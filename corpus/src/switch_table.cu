//! block 64; n 12
// A bytecode interpreter whose switch becomes a jump table. `in` holds n words a thread, interleaved; `out` one result a thread.
extern "C" __global__ void k(unsigned* out, const unsigned* in, int n) {
  unsigned acc = threadIdx.x;
#pragma unroll 1
  for (int step = 0; step < n; step++) {
    unsigned word = in[(blockIdx.x * n + step) * blockDim.x + threadIdx.x], operand = word >> 3;
    switch (word & 7) {
      case 0: acc += operand; break;
      case 1: acc -= operand; break;
      case 2: acc *= operand | 1; break;
      case 3: acc ^= operand; break;
      case 4: acc = __funnelshift_l(acc, acc, operand); break;
      case 5: acc = __brev(acc); break;
      case 6: acc += __popc(operand); break;
      default: acc = ~acc;
    }
  }
  out[blockIdx.x * blockDim.x + threadIdx.x] = acc;
}
