//! block 32,8; n 64; grid 1024,1; timing-n 8192
// attention.cu padded in the source: the K tile's rows are one float longer.
#define PAD 1
#include "attention.cu"
