//! Which registers hold a value that may still be read. Internal to ptxlens.
//!
//! Errs towards live: every path counts, and a guarded write does not end a range.

mod in_flight;
mod pressure;
mod sets;
mod solve;

pub use pressure::{Class, PressureCurve};
pub use sets::{Gaps, Liveness, Subset};
