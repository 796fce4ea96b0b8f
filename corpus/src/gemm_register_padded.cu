//! block 256; n 192; grid 32,32; timing-n 2048
// gemm_register.cu padded in the source: the A tile's rows are four floats longer, which keeps 16-byte loads.
#define PAD 4
#include "gemm_register.cu"
