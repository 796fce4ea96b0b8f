//! block 64,4; n 192; grid 128,128; timing-n 8192
// rotate_bytes.cu padded in the source: rows are one word longer.
#define PAD 4
#include "rotate_bytes.cu"
