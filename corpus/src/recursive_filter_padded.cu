//! block 32; n 96; grid 256,256; timing-n 8192
// recursive_filter.cu padded in the source: rows are one float longer.
#define PAD 1
#include "recursive_filter.cu"
