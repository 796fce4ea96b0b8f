//! The most registers that ptxas may use. Each rule here was checked against ptxas 12.9.

use machine::{Arch, MAX_REGISTERS};
use ptx_parser::Tuning;

/// ptxas raises a lower limit to this, which is what the calling convention needs.
pub const FEWEST_REGISTERS: u32 = 24;
/// The block that ptxas aims its occupancy steps at when the kernel declares none.
const ASSUMED_THREADS: u32 = 128;

/// In order of precedence: the first that is present hides the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CapOrigin {
    /// `.maxnreg`.
    Directive,
    /// `.maxntid` or `.reqntid`, with any `.minnctapersm`.
    LaunchBounds,
    /// `--maxrregcount`.
    Option,
    Hardware,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cap {
    pub registers: u32,
    pub origin: CapOrigin,
    /// The author has said how many registers will do, so ptxas spends them freely instead of
    /// aiming for an occupancy step.
    pub is_budget: bool,
    /// The block size whose occupancy steps ptxas aims for.
    pub threads: u32,
}

impl Cap {
    pub fn new(arch: &Arch, tuning: &Tuning, option: Option<u32>) -> Self {
        let declared = tuning.thread_limit().map(|threads| threads.clamp(1, 1024));
        let cap = |registers: u32, origin, is_budget| Self {
            registers: registers.clamp(FEWEST_REGISTERS, MAX_REGISTERS),
            origin,
            is_budget,
            threads: declared.unwrap_or(ASSUMED_THREADS),
        };
        match (tuning.max_registers, declared, option) {
            (Some(registers), ..) => cap(registers, CapOrigin::Directive, true),
            (None, Some(threads), _) => {
                // ptxas ignores a number of blocks that can never be resident.
                let asked = tuning.min_blocks_per_sm.filter(|&blocks| blocks > 0);
                let asked = asked.and_then(|blocks| arch.max_registers(threads, blocks));
                let registers = asked.or_else(|| arch.max_registers(threads, 1));
                cap(registers.unwrap_or(MAX_REGISTERS), CapOrigin::LaunchBounds, asked.is_some())
            }
            (None, None, Some(registers)) => cap(registers, CapOrigin::Option, true),
            (None, None, None) => cap(MAX_REGISTERS, CapOrigin::Hardware, false),
        }
    }
}
