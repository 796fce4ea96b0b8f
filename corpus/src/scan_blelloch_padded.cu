//! block 256; n 1024; grid 32768,1; timing-n 16777216
// scan_blelloch.cu padded in the source: one word is skipped after every 32.
#define PAD 1
#include "scan_blelloch.cu"
