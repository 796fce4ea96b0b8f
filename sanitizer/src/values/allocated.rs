//! Follows which bytes of a real program's global memory are written.

use std::ops::Range;

use emulator::events::{Access, Direction};
use emulator::lanes;

use super::doubt::Cause;
use super::memory::MOST_ELEMENTS;
use super::{Surroundings, Values};
use crate::allocations::Nearby;
use crate::code::Flow;
use crate::fault::Holder;
use crate::reach::Reach;
use crate::tables::{PAGE_BYTES, Pages};

/// The bytes that this run has written or found written, of the allocations that were not all written before it.
#[derive(Default)]
pub(super) struct Filled(Pages<u128>);

/// In the page of an aligned access.
fn bits(address: u64, bytes: u32) -> u128 {
    ((1 << bytes) - 1) << (address % PAGE_BYTES)
}

impl Filled {
    pub fn add_range(&mut self, addresses: Range<u64>) {
        addresses.step_by(4).for_each(|address| *self.0.at(address) |= bits(address, 4));
    }

    fn is_defined(&mut self, before: &Nearby<'_>, address: u64, bytes: u32) -> bool {
        let missing = bits(address, bytes) & !*self.0.at(address);
        let is_byte_written =
            |byte: u64| missing & bits(byte, 1) == 0 || before.all.is_written(byte, 1);
        let is_defined = missing == 0
            || before.all.is_written(address, bytes)
            || (address..address + u64::from(bytes)).all(is_byte_written);
        if is_defined && missing != 0 {
            *self.0.at(address) |= missing;
        }
        is_defined
    }
}

impl Values {
    /// For an access to global or constant memory, all of whose lanes are inside their objects.
    #[inline]
    pub(super) fn access_allocated(
        &mut self,
        access: &Access<'_>,
        reach: Reach,
        around: &mut Surroundings<'_>,
    ) {
        let Some(nearby) = &around.bounds.allocations else { return };
        let has_gaps = nearby
            .of(reach.lowest)
            .is_some_and(|it| !it.is_all_written || reach.highest > it.surroundings[1]);
        if !has_gaps {
            return;
        }
        if access.direction != Direction::Write {
            self.load_unwritten(access, nearby, around);
        }
        if access.direction != Direction::Read {
            for address in lanes(access.lanes).map(|lane| access.addresses[lane]) {
                *self.filled.0.at(address) |= bits(address, access.bytes);
            }
        }
    }

    fn load_unwritten(
        &mut self,
        access: &Access<'_>,
        nearby: &Nearby<'_>,
        around: &mut Surroundings<'_>,
    ) {
        let at = access.at;
        let element_bytes = match around.code.meanings[at.pc as usize].flow {
            Flow::Elements { bytes } => bytes,
            _ => access.bytes,
        };
        // Other atomics leave a value that rests on what was there.
        let is_built_upon = access.direction == Direction::Update
            && !["exch", "cas"].iter().any(|word| around.code.has_word(at.pc, word));
        for lane in lanes(access.lanes) {
            let address = access.addresses[lane];
            if self.filled.is_defined(nearby, address, access.bytes) {
                continue;
            }
            for (element, index) in (0..access.bytes / element_bytes).zip(0..MOST_ELEMENTS) {
                let start = address + u64::from(element * element_bytes);
                if self.filled.is_defined(nearby, start, element_bytes) {
                    continue;
                }
                let place = around.bounds.place(access.memory, start, element_bytes);
                let cause = Cause::Unwritten(place);
                let origin =
                    self.origins.add(cause, around.ledger.act(at, 1 << lane), around.ledger.path);
                let doubt = self.origins.doubt(origin, 1 << lane);
                self.loaded.elements[index] |= doubt;
                self.loaded.is_doubtful = true;
                let mut all = address..address + u64::from(access.bytes);
                // Objects and containers are copied whole, however much of them is in use.
                let is_object = matches!(place.holder, Holder::Heap { .. });
                if !is_object && !all.any(|byte| self.filled.is_defined(nearby, byte, 1)) {
                    self.origins.rule_out_padding(origin);
                }
                if is_built_upon {
                    self.origins.reach_whole(doubt, at, around.ledger);
                }
            }
        }
    }
}
