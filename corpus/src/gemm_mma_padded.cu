//! block 128; n 192; min-sm 80; grid 32,32; timing-n 2048
// gemm_mma.cu padded in the source: rows are 16 bytes longer.
#define PAD 8
#include "gemm_mma.cu"
