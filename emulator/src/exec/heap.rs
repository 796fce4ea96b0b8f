//! `malloc` and `free` in a kernel.
//!
//! All their state lies in the [`Heap`] itself, so a run that is made again allocates the same. A launch
//! never gets an address twice, since its two owners would seem to race.

use super::warp::{Path, Warp};
use super::{Executor, Stop};
use crate::events::Event;
use crate::host::Heap;
use crate::memory::{Location, value_of};
use crate::outcome::Trap;

/// With its address, it tells a live allocation from any other pointer.
const SEAL: u64 = 0x5ea1_ed00_a110_ca7e;

impl Executor<'_, '_> {
    fn heap(&self, warp: &Warp, only: Path) -> Result<Heap, Stop> {
        let heap = self.host().and_then(|host| host.heap());
        heap.ok_or_else(|| self.unsupported(warp, only, "the device has no room for a heap"))
    }

    fn heap_word(&mut self, address: u64) -> u64 {
        value_of(self.memory.global.load(address & !7, 8))
    }

    fn set_heap_words(&mut self, warp: &Warp, only: Path, words: &[(u64, u64)]) {
        let by = Self::accessor(warp, only, only.lanes.trailing_zeros() as usize, true);
        for &(address, value) in words {
            let stored =
                self.memory.replace(Location::Global(address & !7), &value.to_le_bytes(), by);
            stored.expect("an access to global memory does not trap");
        }
    }

    /// Null if the heap's limit does not allow it.
    pub(super) fn allocate(&mut self, warp: &Warp, only: Path, asked: u64) -> Result<u64, Stop> {
        let heap = self.heap(warp, only)?;
        let (live, spent) = (self.heap_word(heap.live_at()), self.heap_word(heap.spent_at()));
        let bytes = Heap::room_for(asked);
        if live.saturating_add(bytes) > heap.limit_bytes {
            return Ok(0);
        }
        let note = spent.saturating_add(Heap::HEADER_BYTES);
        if note.saturating_add(Heap::GAP_BYTES).saturating_add(bytes) > heap.room_bytes {
            let why = "`malloc` has used up its addresses, which it reuses only if all are free between launches";
            return Err(self.unsupported(warp, only, why));
        }
        let (note, address) = (heap.address + note, heap.address + note + Heap::GAP_BYTES);
        let counts =
            [(heap.live_at(), live + bytes), (heap.spent_at(), spent + Heap::GAP_BYTES + bytes)];
        self.set_heap_words(warp, only, &counts);
        self.set_heap_words(warp, only, &[(note, bytes), (note + 8, SEAL ^ address)]);
        self.tell(Event::Allocated { address, bytes: asked });
        Ok(address)
    }

    pub(super) fn release(&mut self, warp: &Warp, only: Path, address: u64) -> Result<(), Stop> {
        if address == 0 {
            return Ok(());
        }
        let heap = self.heap(warp, only)?;
        let offset = address.wrapping_sub(heap.address);
        let is_live = (Heap::HEADER_BYTES + Heap::GAP_BYTES..heap.room_bytes).contains(&offset)
            && self.heap_word(address - 8) == SEAL ^ address;
        if !is_live {
            return Err(self.trap(Trap::BadFree { address }, warp, only));
        }
        let (live, bytes) =
            (self.heap_word(heap.live_at()), self.heap_word(address - Heap::GAP_BYTES));
        let words = [(heap.live_at(), live.saturating_sub(bytes)), (address - 8, 0)];
        self.set_heap_words(warp, only, &words);
        self.tell(Event::Freed { address });
        Ok(())
    }
}
