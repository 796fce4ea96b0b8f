//! block 64,4; n 192; grid 128,128; timing-n 8192
// transpose_half.cu padded in the source: rows are one word longer.
#define PAD 2
#include "transpose_half.cu"
