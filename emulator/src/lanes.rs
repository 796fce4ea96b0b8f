//! One value for each lane of a warp, and sets of lanes as bit masks.

use machine::WARP_SIZE;
pub use machine::lanes;

/// A register of a warp. Values are zero-extended from the register's width.
pub type Row = [u64; WARP_SIZE];

pub(crate) const ALL: u32 = u32::MAX;

pub(crate) fn lanes_where(holds: impl Fn(usize) -> bool) -> u32 {
    (0..WARP_SIZE).fold(0, |mask, lane| mask | u32::from(holds(lane)) << lane)
}

/// The value whose lowest `bits` bits are set.
pub(crate) fn low_bits(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}
