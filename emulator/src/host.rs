//! What only a real program knows: the contents of device memory, and where its variables are.

use std::fmt;
use std::sync::Arc;

use ptx_parser::{FuncId, VarId};

use crate::images::{Image, Texture};
use crate::memory::map::FUNCTIONS;

/// The device of a real program. A run only reads it, so the same run can be made again.
pub trait Host: fmt::Debug + Send + Sync {
    /// Fills `bytes` from device memory, with `unwritten` where nothing has been put. False if a GPU
    /// would fault there, which ends the run: see [`GlobalMemory::has_faulted`](crate::GlobalMemory::has_faulted).
    fn read(&self, address: u64, bytes: &mut [u8], unwritten: u8) -> bool;

    /// How many of these aligned bytes, from the first on, the program has allocated.
    fn allocated(&self, address: u64, bytes: usize) -> usize;

    /// Called for an access to any others, even by a run that is then thrown away.
    fn note_stray(&self);

    /// Whether nobody waits for the run any more. It then ends as if out of budget.
    fn is_abandoned(&self) -> bool;

    fn texture(&self, handle: u64) -> Option<&Texture>;

    fn surface(&self, handle: u64) -> Option<&Image>;

    /// Only a program that [uses it](crate::Program::uses_heap) asks.
    fn heap(&self) -> Option<Heap>;
}

/// Device memory for `malloc` and `free`. Its header starts as zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Heap {
    /// A multiple of 16.
    pub address: u64,
    /// All of it. It should be far more than the limit, since freed addresses are not used again.
    pub room_bytes: u64,
    /// What may be allocated at one time.
    pub limit_bytes: u64,
}

impl Heap {
    /// The two counts, with which it begins.
    pub const HEADER_BYTES: u64 = 16;
    /// What lies before each allocation: its size, and a seal.
    pub const GAP_BYTES: u64 = 16;

    /// What an allocation takes of the limit. CUDA aligns each to 16 bytes.
    pub fn room_for(bytes: u64) -> u64 {
        bytes.max(1).checked_next_multiple_of(16).unwrap_or(u64::MAX)
    }

    /// The address of the 64-bit count of the bytes that are allocated.
    pub fn live_at(self) -> u64 {
        self.address
    }

    /// The same for the room that has been spent. While nothing is allocated, the host may clear it.
    pub fn spent_at(self) -> u64 {
        self.address + 8
    }
}

/// A launch that a real program has made.
#[derive(Clone, Debug)]
pub struct Hosted {
    pub host: Arc<dyn Host>,
    /// Only then does a kernel find the workspace for the grid's barrier.
    pub is_cooperative: bool,
    /// The blocks are dealt out to them in turn.
    pub sm_count: u32,
}

impl PartialEq for Hosted {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.host, &other.host)
            && (self.is_cooperative, self.sm_count) == (other.is_cooperative, other.sm_count)
    }
}

impl Eq for Hosted {}

/// How a kernel is loaded on a device, where all the kernels of its module share variables and the
/// addresses of functions.
#[derive(Clone, Copy)]
pub struct Linked<'l> {
    /// Of the module's `.global` and `.const` variables. The host has initialised them.
    pub address: &'l dyn Fn(VarId) -> Option<u64>,
    /// What the launch asks for, if the kernel does not say.
    pub cluster: Option<[u32; 3]>,
}

/// What a pointer to a function holds in a kernel that is [`Linked`].
pub fn function_address(function: FuncId) -> u64 {
    FUNCTIONS + 16 * function.index() as u64
}
