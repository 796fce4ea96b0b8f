//! Sets memory aside for the `malloc` of kernels, when one first needs it.

use std::mem::swap;
use std::sync::Arc;

use emulator::Heap;
use sanitizer::HeapPieces;

use super::Device;
use super::error::Refusal;
use super::memory::Purpose;

/// The default of `cudaLimitMallocHeapSize`.
const DEFAULT_LIMIT_BYTES: u64 = 8 << 20;
/// Room for what is freed, since the emulator does not use it again at once. Untouched, it costs nothing.
const SPARE_BYTES: u64 = 256 << 20;
/// Addresses begin again only when this part of that room is spent, so that a stale pointer meets no new owner.
const QUARANTINE_SHARE: u64 = 32;

/// Each context has its own.
#[derive(Debug)]
pub struct ContextHeap {
    pub(super) room: Option<Heap>,
    pub(super) pieces: HeapPieces,
    limit_bytes: u64,
}

impl Default for ContextHeap {
    fn default() -> Self {
        Self { room: None, pieces: HeapPieces::default(), limit_bytes: DEFAULT_LIMIT_BYTES }
    }
}

impl Device {
    /// It is the device's heap for so long.
    pub fn with_heap<T>(&mut self, own: &mut ContextHeap, work: impl FnOnce(&mut Self) -> T) -> T {
        self.swap_heap(own);
        let result = work(self);
        self.swap_heap(own);
        result
    }

    /// No memory changes, so launches that were idle stay so.
    fn swap_heap(&mut self, other: &mut ContextHeap) {
        let state = Arc::get_mut(&mut self.state).expect("no run outlives its launch");
        swap(&mut state.heap, other);
    }

    pub fn free_heap(&mut self, own: ContextHeap) -> Result<(), Refusal> {
        own.room.map_or(Ok(()), |heap| self.memory_mut().free(heap.address))
    }

    /// It is refused while anything is allocated there.
    pub fn set_heap_limit(&mut self, bytes: u64) -> Result<(), Refusal> {
        if let Some(heap) = self.state.heap.room {
            if !self.is_empty(heap)? {
                return Err(Refusal::InvalidValue);
            }
            self.memory_mut().free(heap.address)?;
        }
        self.swap_heap(&mut ContextHeap { limit_bytes: bytes, ..ContextHeap::default() });
        Ok(())
    }

    pub(super) fn prepare_heap(&mut self) -> Result<(), Refusal> {
        let Some(heap) = self.state.heap.room else { return self.make_heap() };
        let spent = self.count_at(heap.spent_at())?.min(heap.room_bytes - Heap::HEADER_BYTES);
        let spare_bytes = heap.room_bytes - heap.limit_bytes;
        if spent > spare_bytes / QUARANTINE_SHARE && self.is_empty(heap)? {
            self.memory_mut().forget(heap.address + Heap::HEADER_BYTES, spent)?;
            self.write(heap.spent_at(), &[0; 8])?;
        }
        Ok(())
    }

    fn is_empty(&self, heap: Heap) -> Result<bool, Refusal> {
        Ok(self.count_at(heap.live_at())? == 0)
    }

    fn count_at(&self, address: u64) -> Result<u64, Refusal> {
        let bytes = self.memory().read(address, 8)?;
        Ok(u64::from_le_bytes(bytes.try_into().expect("eight bytes were read")))
    }

    fn make_heap(&mut self) -> Result<(), Refusal> {
        let (limit_bytes, memory) = (self.state.heap.limit_bytes, self.memory_mut());
        let left = (memory.limit_bytes - memory.used_bytes).saturating_sub(limit_bytes);
        let room_bytes =
            limit_bytes.saturating_add(SPARE_BYTES.min(left / 4)).max(Heap::HEADER_BYTES);
        let address = memory.allocate_for(Purpose::Heap, room_bytes)?;
        self.state_mut().heap.room = Some(Heap { address, room_bytes, limit_bytes });
        self.write(address, &[0; Heap::HEADER_BYTES as usize])
    }
}
