//! Device memory: the program's allocations, far apart, so that an overrun of one meets no other.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::ops::Range;
use std::sync::atomic::AtomicU8;

use emulator::TouchedPage;
use memmap2::MmapMut;

use super::error::Refusal;
use super::written::Written;

/// Linux puts nothing of a process here, so that shared memory can have one address on both sides.
pub const ADDRESSES: Range<u64> = cuda_shim::protocol::DEVICE_ADDRESSES;
/// So far outside an allocation a GPU does not fault, as its pages have 2 MiB.
const MARGIN_BYTES: u64 = 1 << 20;
/// The least that lies between two allocations.
const GAP_BYTES: u64 = 2 * MARGIN_BYTES;
/// An access further than this from every allocation was meant for none. It is 2^32 elements of 16 bytes.
const REACH_BYTES: u64 = 1 << 36;
/// The first 256 buffers lie so far apart that no index of 32 bits leads from one to another.
const WIDE: Tier = Tier { slot_bytes: 2 * REACH_BYTES, end: ADDRESSES.start + (1 << 45) };
/// The sanitizer skips reads of 4 GiB while nothing there is written, so the next ones get that much each.
const APART: Tier = Tier { slot_bytes: 1 << 32, end: WIDE.end + (1 << 44) };
/// A use after free is told from a wild pointer for so many of the latest.
const MOST_FREED: usize = 1 << 16;

struct Tier {
    slot_bytes: u64,
    end: u64,
}

#[derive(Debug)]
pub struct Memory {
    /// By address, with those that are freed.
    allocations: BTreeMap<u64, Allocation>,
    freed: VecDeque<u64>,
    next: u64,
    made: u64,
    pub limit_bytes: u64,
    pub used_bytes: u64,
}

#[derive(Debug)]
pub struct Allocation {
    pub bytes: u64,
    pub purpose: Purpose,
    storage: Storage,
    written: Written,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The program asked for it, and should free it. They are counted from 1.
    Buffer(u64),
    /// By its symbol.
    Variable(String),
    /// For the `malloc` of kernels.
    Heap,
}

#[derive(Debug)]
enum Storage {
    Own(Vec<u8>),
    /// The program has it mapped too.
    Shared(MmapMut),
    Freed,
}

impl Allocation {
    pub fn is_freed(&self) -> bool {
        matches!(self.storage, Storage::Freed)
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.storage, Storage::Shared(_))
    }

    fn contents(&self) -> &[u8] {
        match &self.storage {
            Storage::Own(bytes) => bytes,
            Storage::Shared(map) => &map[..self.bytes as usize],
            Storage::Freed => &[],
        }
    }

    fn contents_mut(&mut self) -> &mut [u8] {
        match &mut self.storage {
            Storage::Own(bytes) => bytes,
            Storage::Shared(map) => &mut map[..self.bytes as usize],
            Storage::Freed => &mut [],
        }
    }
}

impl Memory {
    pub fn new(limit_bytes: u64) -> Self {
        let (allocations, freed) = Default::default();
        Self { allocations, freed, next: ADDRESSES.start, made: 0, limit_bytes, used_bytes: 0 }
    }

    /// The program's next buffer.
    pub fn allocate(&mut self, bytes: u64) -> Result<u64, Refusal> {
        self.allocate_for(Purpose::Buffer(self.made + 1), bytes).inspect(|_| self.made += 1)
    }

    /// Only a variable starts as written.
    pub fn allocate_for(&mut self, purpose: Purpose, bytes: u64) -> Result<u64, Refusal> {
        if bytes > self.limit_bytes - self.used_bytes {
            return Err(Refusal::OutOfMemory);
        }
        let tiers = if let Purpose::Buffer(_) = purpose { &[WIDE, APART][..] } else { &[APART] };
        let slot_bytes =
            tiers.iter().find(|it| self.next < it.end).map_or(GAP_BYTES, |it| it.slot_bytes);
        let start = self.find_room(bytes, slot_bytes).ok_or(Refusal::OutOfMemory)?;
        let written = match purpose {
            Purpose::Variable(_) => Written::all(),
            Purpose::Buffer(_) | Purpose::Heap => Written::none_of(bytes as usize),
        };
        let storage = Storage::Own(vec![0; bytes as usize]);
        self.allocations.insert(start, Allocation { bytes, purpose, storage, written });
        (self.next, self.used_bytes) =
            ((start + bytes).next_multiple_of(slot_bytes), self.used_bytes + bytes);
        Ok(start)
    }

    /// Those bytes count as never written.
    pub fn forget(&mut self, address: u64, bytes: u64) -> Result<(), Refusal> {
        let (start, range) = self.locate(address, bytes)?;
        let allocation = self.allocations.get_mut(&start).expect("it has just been located");
        allocation.written.remove(range, allocation.bytes as usize);
        Ok(())
    }

    /// Addresses only go up, until they run out and begin again.
    fn find_room(&mut self, bytes: u64, slot_bytes: u64) -> Option<u64> {
        // So that an index which has wrapped does not find the same element of another buffer.
        let stagger = (self.made * 37 % 499 * GAP_BYTES) % slot_bytes;
        let middle = (slot_bytes / 2).next_multiple_of(GAP_BYTES);
        let mut start = self.next.next_multiple_of(slot_bytes) + middle + stagger;
        let mut has_begun_again = false;
        loop {
            if start + bytes + GAP_BYTES > ADDRESSES.end {
                if std::mem::replace(&mut has_begun_again, true) {
                    return None;
                }
                self.freed.drain(..).for_each(|start| _ = self.allocations.remove(&start));
                start = ADDRESSES.start + GAP_BYTES;
            }
            let last = self.allocations.range(..start + bytes + GAP_BYTES).next_back();
            match last.map(|(at, it)| (at + it.bytes).next_multiple_of(GAP_BYTES) + GAP_BYTES) {
                Some(after) if after > start => start = after,
                _ => return Some(start),
            }
        }
    }

    /// From now on its bytes are those of `file`, which is made long enough. They all count as written.
    pub fn share(&mut self, start: u64, file: &File) -> Result<(), Refusal> {
        let allocation = self.allocations.get_mut(&start).filter(|it| !it.is_freed());
        let allocation = allocation.ok_or(Refusal::InvalidValue)?;
        file.set_len(allocation.bytes.max(1)).map_err(|_| Refusal::OutOfMemory)?;
        // SAFETY: the other process may write these plain bytes at any time, as it may on a GPU. Nothing
        // here relies on their staying the same, and only this process sets the file's length.
        #[allow(unsafe_code)]
        let mut map = unsafe { MmapMut::map_mut(file) }.map_err(|_| Refusal::OutOfMemory)?;
        if allocation.written.is_all() {
            map[..allocation.bytes as usize].copy_from_slice(allocation.contents());
        }
        (allocation.storage, allocation.written) = (Storage::Shared(map), Written::all());
        Ok(())
    }

    /// The rest of the allocation that has the address, if the program has it mapped too.
    pub fn shared_from(&mut self, address: u64) -> &[AtomicU8] {
        let last = self.allocations.range_mut(..=address).next_back();
        let Some((&start, allocation)) = last.filter(|(_, it)| it.is_shared()) else { return &[] };
        let rest = allocation.contents_mut().get_mut((address - start) as usize..);
        // SAFETY: an `AtomicU8` has the layout of a byte, and nothing else in this process has these.
        #[allow(unsafe_code)]
        unsafe {
            &*(std::ptr::from_mut(rest.unwrap_or_default()) as *const [AtomicU8])
        }
    }

    pub fn free(&mut self, start: u64) -> Result<(), Refusal> {
        let allocation = self.allocations.get_mut(&start).filter(|it| !it.is_freed());
        let allocation = allocation.ok_or(Refusal::InvalidValue)?;
        (allocation.storage, allocation.written) = (Storage::Freed, Written::all());
        self.used_bytes -= allocation.bytes;
        self.freed.push_back(start);
        if self.freed.len() > MOST_FREED {
            self.freed.pop_front().map(|oldest| self.allocations.remove(&oldest));
        }
        Ok(())
    }

    pub fn get(&self, start: u64) -> Option<&Allocation> {
        self.allocations.get(&start)
    }

    /// Those that are not freed, by address.
    pub fn live(&self) -> impl Iterator<Item = (u64, &Allocation)> {
        self.allocations.iter().filter(|(_, it)| !it.is_freed()).map(|(&start, it)| (start, it))
    }

    /// The start of the allocation, freed or not, that has the address or ends at it.
    pub fn holding(&self, address: u64) -> Option<(u64, &Allocation)> {
        let (&start, allocation) = self.allocations.range(..=address).next_back()?;
        (address - start <= allocation.bytes).then_some((start, allocation))
    }

    /// The start of the live allocation that has all these bytes, and where they are in it.
    fn locate(&self, address: u64, bytes: u64) -> Result<(u64, Range<usize>), Refusal> {
        let fits = |(start, it): &(u64, &Allocation)| {
            !it.is_freed() && bytes <= it.bytes - (address - start)
        };
        let (start, _) = self.holding(address).filter(fits).ok_or(Refusal::InvalidValue)?;
        let offset = (address - start) as usize;
        Ok((start, offset..offset + bytes as usize))
    }

    pub fn read(&self, address: u64, bytes: u64) -> Result<&[u8], Refusal> {
        let (start, range) = self.locate(address, bytes)?;
        Ok(&self.allocations[&start].contents()[range])
    }

    /// The caller is to fill them, and they count as written.
    pub fn bytes_to_write(&mut self, address: u64, bytes: u64) -> Result<&mut [u8], Refusal> {
        let (start, range) = self.locate(address, bytes)?;
        let allocation = self.allocations.get_mut(&start).expect("it has just been located");
        allocation.written.add(range.clone());
        Ok(&mut allocation.contents_mut()[range])
    }

    /// What was never written stays so.
    pub fn copy(&mut self, to: u64, from: u64, bytes: u64) -> Result<(), Refusal> {
        let ((source, within), (target, range)) =
            (self.locate(from, bytes)?, self.locate(to, bytes)?);
        let source = &self.allocations[&source];
        let contents = source.contents()[within.clone()].to_vec();
        let is_written = (!source.written.has(within.clone()))
            .then(|| Vec::from_iter(within.map(|byte| source.written.has(byte..byte + 1))));
        let target = self.allocations.get_mut(&target).expect("it has just been located");
        target.contents_mut()[range.clone()].copy_from_slice(&contents);
        match is_written {
            None => target.written.add(range),
            Some(_) if target.is_shared() => {}
            Some(flags) => {
                target.written.remove(range.clone(), target.bytes as usize);
                range
                    .zip(flags)
                    .filter(|it| it.1)
                    .for_each(|(byte, _)| target.written.add(byte..byte + 1));
            }
        }
        Ok(())
    }

    /// For the emulator: see [`emulator::Host::read`]. The bytes are aligned together.
    pub fn read_page(&self, address: u64, page: &mut [u8], unwritten: u8) -> bool {
        page.fill(unwritten);
        let last = self.allocations.range(..=address.saturating_add(MARGIN_BYTES)).next_back();
        let Some((&start, allocation)) = last else { return false };
        let rest = address
            .checked_sub(start)
            .and_then(|offset| allocation.contents().get(offset as usize..));
        if let Some(rest) = rest {
            let (offset, length) = ((address - start) as usize, rest.len().min(page.len()));
            page[..length].copy_from_slice(&rest[..length]);
            if unwritten != 0 && !allocation.written.has(offset..offset + length) {
                let gaps = (offset..)
                    .zip(&mut page[..length])
                    .filter(|(at, _)| !allocation.written.has(*at..at + 1));
                gaps.for_each(|(_, byte)| *byte = unwritten);
            }
        }
        address < start + allocation.bytes + MARGIN_BYTES
    }

    /// To the end of the live allocation that has the address.
    pub fn bytes_from(&self, address: u64) -> usize {
        self.holding(address)
            .map_or(0, |(start, it)| it.contents().len().saturating_sub((address - start) as usize))
    }

    /// Makes the page's stores, but none outside every live allocation. Says whether that changed anything.
    pub fn commit(&mut self, page: &TouchedPage<'_>) -> bool {
        let Some((&start, allocation)) = self.allocations.range_mut(..=page.address).next_back()
        else {
            return false;
        };
        let (offset, missing) = ((page.address - start) as usize, allocation.written.missing());
        let mut has_changed = false;
        for (word, (&bits, bytes)) in page.written.iter().zip(page.bytes.chunks(64)).enumerate() {
            let rest = allocation.contents_mut().get_mut(offset + 64 * word..);
            let Some(rest) = rest.filter(|it| !it.is_empty() && bits != 0) else { continue };
            let length = rest.len().min(64);
            let bits = bits & u64::MAX >> (64 - length);
            has_changed |= rest[..length] != bytes[..length];
            match bits {
                u64::MAX => rest[..64].copy_from_slice(bytes),
                _ => (0..64)
                    .filter(|byte| bits >> byte & 1 != 0)
                    .for_each(|byte| rest[byte] = bytes[byte]),
            }
            allocation.written.add_word(offset / 64 + word, bits);
        }
        has_changed || allocation.written.missing() != missing
    }

    pub fn near(&self, address: u64) -> Option<sanitizer::Allocation> {
        // Parameters are read all the time.
        (address >= ADDRESSES.start - REACH_BYTES).then_some(())?;
        let span = |(&start, it): (&u64, &Allocation)| start..start + it.bytes;
        let before = |address| self.allocations.range(..address).next_back().map(span);
        let after = |address| self.allocations.range(address..).next().map(span);
        // The gap between two is shared equally.
        let border = |lower: &Range<u64>, upper: &Range<u64>| lower.end.midpoint(upper.start);
        let own = match (before(address.saturating_add(1)), after(address.saturating_add(1))) {
            (Some(lower), Some(upper)) => {
                if address <= border(&lower, &upper) {
                    lower
                } else {
                    upper
                }
            }
            (lower, upper) => lower.or(upper)?,
        };
        let first = before(own.start)
            .map_or(0, |lower| border(&lower, &own) + 1)
            .max(own.start - REACH_BYTES);
        let last = after(own.start + 1)
            .map_or(u64::MAX, |upper| border(&own, &upper))
            .min(own.end + REACH_BYTES);
        let allocation = &self.allocations[&own.start];
        (first..=last).contains(&address).then(|| sanitizer::Allocation {
            start: own.start,
            bytes: allocation.contents().len() as u64,
            surroundings: [first, last],
            is_all_written: allocation.written.is_all(),
            is_heap: allocation.purpose == Purpose::Heap,
        })
    }

    pub fn is_written(&self, address: u64, bytes: u32) -> bool {
        let located = self.locate(address, bytes.into()).ok();
        located.is_none_or(|(start, range)| self.allocations[&start].written.has(range))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_not_used_again_until_they_run_out_and_then_never_overlap() {
        let mut memory = Memory::new(1 << 20);
        let kept = memory.allocate(100).unwrap();
        let freed = memory.allocate(100).unwrap();
        memory.free(freed).unwrap();
        assert!(memory.allocate(100).unwrap() > freed);
        assert_eq!(memory.near(freed + 8).map(|it| (it.start, it.bytes)), Some((freed, 0)));
        assert_eq!(memory.free(freed), Err(Refusal::InvalidValue));

        memory.next = ADDRESSES.end - 1;
        let again = memory.allocate(100).unwrap();
        assert!(again.abs_diff(kept) > MARGIN_BYTES && again < freed);
        assert_eq!(memory.near(again - 1).unwrap().start, again);
        assert_eq!(memory.allocate(1 << 20), Err(Refusal::OutOfMemory));
    }

    #[test]
    fn a_copy_passes_on_which_bytes_were_written() {
        let mut memory = Memory::new(1 << 20);
        let [from, to] = [0; 2].map(|_| memory.allocate(100).unwrap());
        memory.bytes_to_write(from + 10, 4).unwrap().fill(7);
        memory.bytes_to_write(to, 100).unwrap();
        memory.copy(to + 1, from, 99).unwrap();
        assert!(
            memory.is_written(to + 11, 4)
                && !memory.is_written(to + 10, 2)
                && !memory.is_written(to + 15, 1)
        );
        assert_eq!(memory.read(to + 14, 2).unwrap(), [7, 0]);
        assert_eq!(memory.copy(to + 2, from, 99), Err(Refusal::InvalidValue));
    }
}
