//! The memory of a real program, whose sizes and history are known.

use std::cell::RefCell;
use std::fmt;

use crate::heap::HeapPieces;
use crate::races::part_of;

pub trait Allocations: fmt::Debug + Send + Sync {
    /// The allocation that an access there was meant for, if any is near.
    fn near(&self, address: u64) -> Option<Allocation>;

    /// Whether all of these bytes of one allocation had been written before the run.
    fn is_written(&self, address: u64, bytes: u32) -> bool;

    /// What kernels had allocated and freed before the run.
    fn heap_pieces(&self) -> &HeapPieces;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Allocation {
    pub start: u64,
    /// 0 once it is freed.
    pub bytes: u64,
    /// The first and the last of the addresses that are nearer to it than to any other.
    pub surroundings: [u64; 2],
    pub is_all_written: bool,
    /// Whether `malloc` hands it out in pieces.
    pub is_heap: bool,
}

const REMEMBERED: usize = 32;

/// Remembers the allocations that a run keeps coming back to.
pub(crate) struct Nearby<'a> {
    pub all: &'a dyn Allocations,
    recent: RefCell<[Allocation; REMEMBERED]>,
}

impl<'a> Nearby<'a> {
    pub fn new(all: &'a dyn Allocations) -> Self {
        Self { all, recent: RefCell::default() }
    }

    #[inline]
    pub fn of(&self, address: u64) -> Option<Allocation> {
        let recent = &mut self.recent.borrow_mut()[part_of(address) as usize % REMEMBERED];
        let [first, last] = recent.surroundings;
        if first == 0 || !(first..=last).contains(&address) {
            *recent = self.all.near(address)?;
        }
        Some(*recent)
    }
}
