//! What one access costs, beside what it could cost.

/// The cost of one warp-wide access, in wavefronts (shared memory) or sectors (global memory).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cost {
    pub actual: u32,
    /// What the same access would cost with its data laid out in the best way.
    pub ideal: u32,
}

impl Cost {
    /// The part of the cost that a better layout could remove.
    pub fn excess(self) -> u32 {
        self.actual.saturating_sub(self.ideal)
    }
}
