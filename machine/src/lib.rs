//! Facts about NVIDIA GPUs. Internal to ptxlens; knows nothing of PTX.

mod block;

pub use block::BlockShape;

/// Lanes in a warp.
pub const WARP_SIZE: usize = 32;
