//! The shape of a thread block.

use std::fmt;

/// Threads of a block along x, y and z. Always a shape that a GPU can launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockShape([u32; 3]);

impl BlockShape {
    /// The most threads that a block can have.
    pub const MAX_THREADS: u32 = 1024;
    /// The most threads along z.
    pub const MAX_Z: u32 = 64;

    /// Returns `None` for a shape that cannot be launched.
    pub fn new(extents: [u32; 3]) -> Option<Self> {
        let threads = extents.iter().try_fold(1u32, |product, &n| product.checked_mul(n))?;
        ((1..=Self::MAX_THREADS).contains(&threads) && extents[2] <= Self::MAX_Z)
            .then_some(Self(extents))
    }

    pub fn extents(self) -> [u32; 3] {
        self.0
    }

    pub fn threads(self) -> u32 {
        self.0.iter().product()
    }

    /// Warps in the block. The last one may be partial.
    pub fn warps(self) -> u32 {
        self.threads().div_ceil(crate::WARP_SIZE as u32)
    }

    /// The `%tid` of the block's `thread`th thread. Warps are filled in this order, x fastest.
    pub fn thread_id(self, thread: u32) -> [u32; 3] {
        let [x, y, _] = self.0;
        [thread % x, thread / x % y, thread / (x * y)]
    }
}

impl fmt::Display for BlockShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [x, 1, 1] => write!(f, "{x}"),
            [x, y, 1] => write!(f, "{x}x{y}"),
            [x, y, z] => write!(f, "{x}x{y}x{z}"),
        }
    }
}
