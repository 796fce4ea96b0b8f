//! What is known of each SSA value of a function.

use index_vec::{IndexVec, index_vec};
use ssa::ValueId;

use crate::lanes::Lanes;

ptx_parser::define_id! {
    struct Slot;
}

/// Most values are never evaluated, so only the others take room.
#[derive(Default)]
pub struct Values {
    slots: IndexVec<ValueId, Option<Slot>>,
    lanes: IndexVec<Slot, Option<Lanes>>,
}

impl Values {
    /// For `count` values, of which about `expected` will be set.
    pub fn new(count: usize, expected: usize) -> Self {
        Self { slots: index_vec![None; count], lanes: IndexVec::with_capacity(expected) }
    }

    /// `None` for a value that is undefined, or not yet reached, or that nothing of interest needs.
    #[inline]
    pub fn get(&self, value: ValueId) -> Option<&Lanes> {
        self.lanes[(*self.slots.get(value)?)?].as_ref()
    }

    /// Returns whether that changed anything.
    #[inline]
    pub fn set(&mut self, value: ValueId, new: Option<&Lanes>) -> bool {
        match self.slots[value] {
            _ if self.get(value) == new => return false,
            Some(slot) => self.lanes[slot] = new.copied(),
            None => self.slots[value] = Some(self.lanes.push(new.copied())),
        }
        true
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<&Lanes>> {
        self.slots.iter().map(|&slot| self.lanes[slot?].as_ref())
    }
}
