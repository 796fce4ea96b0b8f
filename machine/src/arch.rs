//! The limits of each GPU architecture.
//!
//! Sources: the compute capability tables of the CUDA C++ Programming Guide, and
//! `cuda_occupancy.h` of CUDA 12.9.

use std::fmt;

const KIB: u64 = 1024;

/// The most 32-bit registers that a thread can have.
pub const MAX_REGISTERS: u32 = 255;
/// The most bytes of static shared memory that a kernel can declare on every target.
pub const STATIC_SHARED_LIMIT: u64 = 48 * KIB;

/// What one streaming multiprocessor (SM) of an architecture can hold.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Arch {
    /// The number in the target's name: 80 for `sm_80`.
    pub sm: u32,
    pub warps_per_sm: u32,
    pub blocks_per_sm: u32,
    /// 32-bit registers.
    pub registers_per_sm: u32,
    /// With the largest carve-out, which the driver picks when a kernel needs it.
    pub shared_bytes_per_sm: u64,
    /// The most that a kernel can opt in to, static and dynamic together.
    pub shared_bytes_per_block: u64,
    /// What the driver adds to every block's shared memory.
    pub reserved_shared_bytes: u64,
    /// A block's shared memory is rounded up to a multiple of this.
    pub shared_unit_bytes: u64,
    /// Named barriers, where their number limits occupancy.
    pub barriers_per_sm: Option<u32>,
}

static ARCHS: [Arch; 10] = [
    Arch::new(70, 64, 32, 96, None),
    Arch::new(72, 64, 32, 96, None),
    Arch::new(75, 32, 16, 64, None),
    Arch::new(80, 64, 32, 164, None),
    Arch::new(86, 48, 16, 100, None),
    Arch::new(87, 48, 16, 164, None),
    Arch::new(89, 48, 24, 100, None),
    Arch::new(90, 64, 32, 228, Some(64)),
    Arch::new(100, 64, 32, 228, Some(64)),
    Arch::new(120, 48, 24, 100, Some(24)),
];

impl Arch {
    const fn new(
        sm: u32,
        warps_per_sm: u32,
        blocks_per_sm: u32,
        shared_kib: u64,
        barriers_per_sm: Option<u32>,
    ) -> Self {
        let (reserved_shared_bytes, shared_unit_bytes) =
            if sm < 80 { (0, 256) } else { (KIB, 128) };
        Self {
            sm,
            warps_per_sm,
            blocks_per_sm,
            registers_per_sm: 65_536,
            shared_bytes_per_sm: shared_kib * KIB,
            shared_bytes_per_block: shared_kib * KIB - reserved_shared_bytes,
            reserved_shared_bytes,
            shared_unit_bytes,
            barriers_per_sm,
        }
    }

    /// Every architecture with a table, oldest first.
    pub fn all() -> &'static [Arch] {
        &ARCHS
    }

    /// The table for exactly this target, if there is one.
    pub fn exact(sm: u32) -> Option<&'static Arch> {
        ARCHS.iter().find(|arch| arch.sm == sm)
    }

    /// The table that stands in for a target: the newest that is not newer than it, or the oldest
    /// of all for a target before that.
    pub fn nearest(sm: u32) -> &'static Arch {
        ARCHS.iter().rfind(|arch| arch.sm <= sm).unwrap_or(&ARCHS[0])
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.sm)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn target_without_a_table_gets_its_closest_relative() {
        for (target, stand_in) in [(52, 70), (80, 80), (88, 87), (103, 100), (121, 120)] {
            assert_eq!(Arch::nearest(target).to_string(), format!("sm_{stand_in}"));
            assert_eq!(Arch::exact(target).is_some(), target == stand_in);
        }
    }
}
