//! block 128; n 4; grid 16384,1; timing-n 8
// particle_structs.cu padded in the source: the struct is one float longer.
#define PAD 1
#include "particle_structs.cu"
