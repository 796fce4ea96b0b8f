//! block 32,8; n 96; grid 64,64; timing-n 2048
// gemm_nt.cu padded in the source: B's rows are one float longer.
#define PAD 1
#include "gemm_nt.cu"
