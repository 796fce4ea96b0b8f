//! block 64; n 128; min-sm 80; grid 64,1; timing-n 4096
// gemv_pipeline.cu padded in the source: rows are 16 bytes longer.
#define PAD 4
#include "gemv_pipeline.cu"
