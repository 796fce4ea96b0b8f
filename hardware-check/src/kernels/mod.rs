//! Whole kernels on the GPU: what they write, how many wavefronts they take, and how long.

pub mod outputs;
mod reference;
mod subject;
pub mod timing;
pub mod wavefronts;

/// The entry point of every kernel here. It is `k(out, in)` or `k(out, in, n)`.
const ENTRY: &str = "k";
