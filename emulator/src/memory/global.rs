//! Global memory: sparse, and filled from a seed wherever nothing has been put.

use std::sync::Arc;

use machine::WARP_SIZE;

use super::contests::Contests;
use super::index::PageIndex;
use super::map::{GLOBALS, GRID_WORKSPACE, PARAMETERS, Region, SURFACES};
use super::overlay::{Overlay, Touches, words};
use super::{Fill, overwrite, value_of};
use crate::host::Host;
use crate::lanes::lanes;
use crate::launch::Launch;
use crate::ops::format::Format;
use crate::registers::{Plane, all_if};

/// Small, because made-up strides scatter the accesses and each page touched must be filled.
pub(super) const PAGE_BYTES: usize = 256;
const PAGE_WORDS: usize = PAGE_BYTES / 4;

/// Who wrote a word last.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Writer {
    pub pc: u32,
    pub thread: u16,
    pub atomic: bool,
}

/// When a word was written. Both numbers wrap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Epoch {
    /// How many blocks started before this one.
    pub block: u16,
    /// How many barriers have opened in it.
    pub barriers: u16,
}

#[derive(Clone)]
pub(super) struct WriteLog {
    /// One bit a byte.
    pub written: [u64; PAGE_BYTES / 64],
    /// The last to write each word.
    pub threads: [u16; PAGE_WORDS],
    /// All about them, which is three times the size of the page. Only a comparison keeps it.
    writers: Option<Box<[(Writer, Epoch); PAGE_WORDS]>>,
}

impl WriteLog {
    #[cold]
    fn new(keeps_writers: bool) -> Box<Self> {
        let writers = keeps_writers.then(|| Box::new([Default::default(); PAGE_WORDS]));
        Box::new(Self { written: [0; PAGE_BYTES / 64], threads: [0; PAGE_WORDS], writers })
    }

    /// Whether any byte of an aligned access has been written.
    #[inline(always)]
    fn has_any(&self, offset: usize, width: usize) -> bool {
        self.written[offset / 64] & byte_bits(offset, width) != 0
    }
}

#[inline(always)]
fn byte_bits(offset: usize, width: usize) -> u64 {
    ((1 << width) - 1) << (offset % 64)
}

/// An aligned part of global memory, as a run left it.
pub struct TouchedPage<'m> {
    pub address: u64,
    pub bytes: &'m [u8; PAGE_BYTES],
    /// One bit for each byte.
    pub written: [u64; PAGE_BYTES / 64],
}

/// The global memory of one run.
pub struct GlobalMemory {
    fill: Fill,
    region_fills: Vec<(Region, Fill)>,
    variables_are_set: bool,
    seed: u64,
    host: Option<Arc<dyn Host>>,
    /// What the host's memory holds where nothing has been put.
    unwritten: u8,
    pub(super) has_faulted: bool,
    /// The most pages that the run may touch.
    pub(super) most_pages: usize,
    pub(super) index: PageIndex,
    /// Of each page, in one piece so that a number can say where a lane's bytes are.
    pub(super) contents: Vec<[u8; PAGE_BYTES]>,
    /// Of each page, the bytes that the host has allocated.
    limits: Vec<u16>,
    /// Of each page, once it is written.
    pub(super) logs: Vec<Option<Box<WriteLog>>>,
    /// The number and index of the page that one lane used last. The next mostly shares it.
    recent: Option<(u64, usize)>,
    pub(super) overlay: Option<Overlay>,
    /// Whether a thread has stored over what another stored.
    pub(crate) overwritten: bool,
    pub(crate) epoch: Epoch,
    /// Kept only for a comparison.
    pub(crate) contests: Option<Contests>,
}

/// Whether the emulator has that memory itself, even with a host.
fn is_own(address: u64) -> bool {
    PARAMETERS.contains(&address) || GRID_WORKSPACE.contains(&address)
}

fn split(address: u64) -> (u64, usize) {
    (address / PAGE_BYTES as u64, address as usize % PAGE_BYTES)
}

/// The parts of some bytes that lie in each page: its number, their offset and their length.
fn pieces(mut address: u64, mut left: usize) -> impl Iterator<Item = (u64, usize, usize)> {
    std::iter::from_fn(move || {
        let (number, offset) = split(address);
        let length = left.min(PAGE_BYTES - offset);
        (address, left) = (address.wrapping_add(length as u64), left - length);
        (length > 0).then_some((number, offset, length))
    })
}

impl GlobalMemory {
    pub(crate) fn new(launch: &Launch) -> Self {
        Self {
            fill: launch.fill,
            region_fills: launch.region_fills.clone(),
            variables_are_set: launch.variables_are_set,
            seed: launch.seed,
            host: launch.hosted.as_ref().map(|hosted| hosted.host.clone()),
            unwritten: launch.unwritten_shared,
            has_faulted: false,
            // A host limits its own memory.
            most_pages: if launch.hosted.is_some() {
                usize::MAX / 2
            } else {
                launch.memory_budget as usize / PAGE_BYTES
            },
            index: PageIndex::default(),
            contents: Vec::new(),
            limits: Vec::new(),
            logs: Vec::new(),
            recent: None,
            overlay: None,
            overwritten: false,
            epoch: Epoch::default(),
            contests: None,
        }
    }

    /// Memory with the same made-up data, and nothing else.
    pub(crate) fn untouched(&self) -> Self {
        Self {
            region_fills: self.region_fills.clone(),
            host: self.host.clone(),
            index: PageIndex::default(),
            contents: Vec::new(),
            limits: Vec::new(),
            logs: Vec::new(),
            recent: None,
            overlay: None,
            overwritten: false,
            contests: None,
            ..*self
        }
    }

    /// What a page holds that has not been touched here. `None` if a GPU would fault on it.
    fn initial(&self, page: u64) -> Option<[u8; PAGE_BYTES]> {
        if let Some(overlay) = &self.overlay {
            return overlay.beneath.mapped_contents(page);
        }
        let start = page * PAGE_BYTES as u64;
        if let Some(host) = &self.host {
            let mut bytes = [0; PAGE_BYTES];
            return (is_own(start) || host.read(start, &mut bytes, self.unwritten))
                .then_some(bytes);
        }
        let own =
            self.region_fills.iter().find(|(region, _)| Region::holding(start) == Some(*region));
        let fill = match own {
            Some(&(_, fill)) => fill,
            None if GLOBALS.contains(&start) && !self.variables_are_set => Fill::Zeros,
            None if GRID_WORKSPACE.contains(&start) => Fill::Zeros,
            None if SURFACES.contains(&start) => Fill::Floats,
            None => self.fill,
        };
        Some(fill.page(self.seed, start))
    }

    #[inline(always)]
    fn index_of(&mut self, number: u64) -> usize {
        match self.index.get(number) {
            Some(at) => at,
            None => self.add_initial(number),
        }
    }

    /// For one lane's aligned access: the index of its page, and its offset there.
    #[inline(always)]
    fn touch(&mut self, address: u64, width: usize) -> (usize, usize) {
        let (number, offset) = split(address);
        let at = match self.recent {
            Some((recent, at)) if recent == number => at,
            _ => self.index_of(number),
        };
        self.recent = Some((number, at));
        if offset + width > self.limits[at].into() {
            self.note_stray();
        }
        if let Some(overlay) = &mut self.overlay {
            overlay.touches[at].touched |= words(offset, width);
        }
        (at, offset)
    }

    /// The bytes of a page that the host has allocated.
    fn limit(&self, number: u64) -> usize {
        let start = number * PAGE_BYTES as u64;
        self.host
            .as_ref()
            .filter(|_| !is_own(start))
            .map_or(PAGE_BYTES, |it| it.allocated(start, PAGE_BYTES))
    }

    #[cold]
    fn note_stray(&self) {
        self.host.iter().for_each(|host| host.note_stray());
    }

    /// For bytes that are accessed without [`touch`](Self::touch).
    fn check_range(&self, address: u64, length: usize) {
        if self.host.is_some()
            && pieces(address, length)
                .any(|(number, offset, length)| offset + length > self.limit(number))
        {
            self.note_stray();
        }
    }

    #[inline(never)]
    fn add_initial(&mut self, number: u64) -> usize {
        let contents = self.initial(number).unwrap_or_else(|| {
            // The run looks at this after each access anyway.
            (self.has_faulted, self.most_pages) = (true, 0);
            [0; PAGE_BYTES]
        });
        self.add(number, &contents)
    }

    pub(super) fn add(&mut self, number: u64, contents: &[u8; PAGE_BYTES]) -> usize {
        self.contents.push(*contents);
        self.limits.push(self.limit(number) as u16);
        self.logs.push(None);
        if let Some(overlay) = &mut self.overlay {
            overlay.touches.push(Touches::default());
        }
        self.index.add(number)
    }

    /// In whole pages, with those that were put in place.
    pub fn bytes_touched(&self) -> u64 {
        (self.contents.len() * PAGE_BYTES) as u64
    }

    pub(crate) fn pages_touched(&self) -> usize {
        self.contents.len()
    }

    /// Whether the kernel has touched too much, beyond the bytes that it was given.
    #[inline]
    pub(crate) fn is_exhausted(&self) -> bool {
        self.contents.len() > self.most_pages
    }

    /// Puts bytes in place before the run. They do not count as written, or against the budget.
    pub(crate) fn preload(&mut self, mut address: u64, mut bytes: &[u8]) {
        let pages_before = self.contents.len();
        while !bytes.is_empty() {
            let (number, offset) = split(address);
            let (part, rest) = bytes.split_at(bytes.len().min(PAGE_BYTES - offset));
            if let (Ok(whole), None) = (part.try_into(), self.index.get(number)) {
                self.add(number, whole);
            } else {
                let at = self.index_of(number);
                self.contents[at][offset..][..part.len()].copy_from_slice(part);
            }
            (address, bytes) = (address.wrapping_add(part.len() as u64), rest);
        }
        if !self.has_faulted {
            self.most_pages += self.contents.len() - pages_before;
        }
    }

    /// The access is aligned and at most 32 bytes wide, so it lies in one page.
    #[inline]
    pub(crate) fn load(&mut self, address: u64, width: usize) -> &[u8] {
        let (at, offset) = self.touch(address, width);
        &self.contents[at][offset..offset + width]
    }

    /// As [`read`](Self::read), by the kernel.
    pub(crate) fn load_range(&mut self, address: u64, length: usize) -> Vec<u8> {
        self.check_range(address, length);
        if let Some(overlay) = &mut self.overlay {
            let glance = |(number, offset, length)| (number, words(offset, length));
            overlay.glances.extend(pieces(address, length).map(glance));
        }
        self.read(address, length)
    }

    /// As [`load`](Self::load).
    pub(crate) fn store(&mut self, address: u64, width: usize, writer: Writer) -> &mut [u8] {
        let (at, offset) = self.touch(address, width);
        self.note_store(at * PAGE_BYTES + offset, width, writer);
        &mut self.contents[at][offset..offset + width]
    }

    /// Where in [`located_bytes`](Self::located_bytes) each lane has its aligned access, which is
    /// its distance above `lowest`. The other lanes get that of the lowest. `None` if that may not fit a plane.
    #[inline(always)]
    pub(crate) fn locate(
        &mut self,
        lowest: u64,
        distances: &Plane,
        mut left: u32,
        width: usize,
    ) -> Option<Plane> {
        const MOST_PAGES: usize = (1 << 31) / PAGE_BYTES;
        let page_bytes = PAGE_BYTES as u32;
        let lead = lowest as u32 % page_bytes;
        let is_far = distances.0.iter().fold(0, |all, distance| all | distance) >> 31 != 0;
        if is_far || self.contents.len() > MOST_PAGES {
            return None;
        }
        let offsets = Plane::from_fn(|lane| distances.0[lane].wrapping_add(lead));
        let (mut starts, all) = (Plane::default(), left);
        while left != 0 {
            let page = offsets.0[left.trailing_zeros() as usize % WARP_SIZE] & !(page_bytes - 1);
            let same = Plane::from_fn(|lane| all_if(offsets.0[lane] ^ page < page_bytes));
            let (number, _) = split(lowest.wrapping_add(page.into()));
            let at = self.index_of(number);
            let (change, limit) = ((at * PAGE_BYTES) as u32 ^ page, usize::from(self.limits[at]));
            let strays = |lane: usize| (offsets.0[lane] ^ page) as usize + width > limit;
            if limit < PAGE_BYTES && lanes(same.lanes() & all).any(strays) {
                self.note_stray();
            }
            starts =
                Plane::from_fn(|lane| starts.0[lane] | (offsets.0[lane] ^ change) & same.0[lane]);
            left &= !same.lanes();
        }
        if let Some(overlay) = &mut self.overlay {
            overlay.touch(&starts, all, width);
        }
        Some(starts)
    }

    /// The caller must [note](Self::note_store) any store.
    #[inline(always)]
    pub(crate) fn located_bytes(&mut self) -> &mut [u8] {
        self.contents.as_flattened_mut()
    }

    /// Whether any lane's bytes at these located starts have been written.
    #[inline]
    pub(crate) fn has_written(&self, starts: &Plane, among: u32, width: usize) -> bool {
        lanes(among).map(|lane| starts.0[lane] as usize).any(|start| {
            let log = self.logs[start / PAGE_BYTES].as_ref();
            log.is_some_and(|log| log.has_any(start % PAGE_BYTES, width))
        })
    }

    #[cold]
    fn start_log(&mut self, at: usize) {
        let beneath = self.overlay.as_ref().and_then(|it| it.beneath.log(self.index.numbers[at]));
        let new = || WriteLog::new(self.contests.is_some());
        self.logs[at] = Some(beneath.map_or_else(new, |log| Box::new(log.clone())));
    }

    /// For a store of these bytes of a page.
    #[inline(always)]
    fn log_for(&mut self, at: usize, offset: usize, length: usize) -> &mut WriteLog {
        if self.logs[at].is_none() {
            self.start_log(at);
        }
        if let Some(overlay) = &mut self.overlay {
            overlay.touches[at].written |= words(offset, length);
        }
        self.logs[at].as_mut().expect("it has just been made")
    }

    /// As [`note_store`](Self::note_store) for `N` threads from `first` on, each of the next word and none atomic. Says
    /// whether it did, which it does if the words are aligned together.
    #[inline(always)]
    pub(crate) fn note_word_stores<const N: usize>(&mut self, start: usize, first: Writer) -> bool {
        let (offset, epoch) = (start % PAGE_BYTES, self.epoch);
        if !offset.is_multiple_of(4 * N) {
            return false;
        }
        let log = self.log_for(start / PAGE_BYTES, offset, 4 * N);
        let (earlier, mut overwrites) = (log.written[offset / 64] >> (offset % 64), false);
        log.written[offset / 64] |= byte_bits(offset, 4 * N);
        let thread = |lane: usize| first.thread.wrapping_add(lane as u16);
        let threads = &mut log.threads[offset / 4..][..N];
        for (lane, &own) in threads.iter().enumerate().filter(|_| earlier != 0) {
            overwrites |= (earlier >> (4 * lane) & 0xf != 0) & (own != thread(lane));
        }
        for (lane, own) in threads.iter_mut().enumerate() {
            *own = thread(lane);
        }
        if let Some(writers) = &mut log.writers {
            for (lane, own) in writers[offset / 4..][..N].iter_mut().enumerate() {
                *own = (Writer { thread: thread(lane), ..first }, epoch);
            }
        }
        self.overwritten |= overwrites;
        true
    }

    /// `start` is in [`located_bytes`](Self::located_bytes).
    #[inline(always)]
    pub(crate) fn note_store(&mut self, start: usize, width: usize, writer: Writer) {
        let (offset, epoch) = (start % PAGE_BYTES, self.epoch);
        let log = self.log_for(start / PAGE_BYTES, offset, width);
        let overwrites = log.has_any(offset, width)
            && !writer.atomic
            && log.threads[offset / 4] != writer.thread;
        log.written[offset / 64] |= byte_bits(offset, width);
        let words = offset / 4..(offset + width).div_ceil(4);
        match width {
            ..=4 => log.threads[words.start] = writer.thread,
            _ => log.threads[words.clone()].fill(writer.thread),
        }
        if let Some(writers) = &mut log.writers {
            writers[words].fill((writer, epoch));
        }
        self.overwritten |= overwrites;
    }

    /// A store that is not atomic, or an exchange. It is aligned, and at most 32 bytes wide. Says
    /// whether it changed any.
    pub(crate) fn replace(&mut self, address: u64, bytes: &[u8], writer: Writer) -> bool {
        if self.contests.is_some() {
            for (part, address) in bytes.chunks(4).zip((0..).map(|word| address + 4 * word)) {
                self.note_replacement(address, part, writer);
            }
        }
        overwrite(self.store(address, bytes.len(), writer), bytes)
    }

    fn note_replacement(&mut self, address: u64, bytes: &[u8], writer: Writer) {
        let old = value_of(self.load(address, bytes.len())) as u32;
        let (Some((earlier, then)), Some(contests)) = (self.writer(address), &mut self.contests)
        else {
            return;
        };
        let within_block = then.block == self.epoch.block;
        let is_ordered = within_block && (earlier.thread == writer.thread || then != self.epoch);
        if !is_ordered || contests.collisions.contains_key(&address) {
            contests.collide(
                address,
                bytes.len(),
                [old, value_of(bytes) as u32],
                within_block && !is_ordered,
            );
        }
        if is_ordered && earlier.atomic {
            contests.sums.remove(&address);
        }
    }

    /// An atomic has added `term` to `old`.
    pub(crate) fn note_addition(&mut self, address: u64, format: Format, old: u64, term: u64) {
        if let Some(contests) = &mut self.contests {
            contests.add(address, format, old, term);
        }
    }

    fn mapped_contents(&self, page: u64) -> Option<[u8; PAGE_BYTES]> {
        self.index.get(page).map_or_else(|| self.initial(page), |at| Some(self.contents[at]))
    }

    fn contents(&self, page: u64) -> [u8; PAGE_BYTES] {
        self.mapped_contents(page).unwrap_or([0; PAGE_BYTES])
    }

    /// Whether the run went where its [`Host`] has no memory. It then ends as if out of budget.
    pub fn has_faulted(&self) -> bool {
        self.has_faulted
    }

    /// The pages that the run touched, but those of the parameters and of the driver's workspace. It
    /// lets go of the host, so that they can be written back.
    pub fn touched_pages(&mut self) -> impl Iterator<Item = TouchedPage<'_>> {
        self.host = None;
        let pages = self.index.numbers.iter().zip(&self.contents).zip(&self.logs);
        let pages = pages.map(|((number, bytes), log)| TouchedPage {
            address: number * PAGE_BYTES as u64,
            bytes,
            written: log.as_ref().map_or(Default::default(), |log| log.written),
        });
        pages.filter(|it| !is_own(it.address))
    }

    /// The bytes at any address, touched by the kernel or not.
    pub fn read(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(length);
        for (number, offset, length) in pieces(address, length) {
            bytes.extend_from_slice(&self.contents(number)[offset..offset + length]);
        }
        bytes
    }

    /// Without the driver's workspace, which is no result of the kernel.
    fn logs(&self) -> impl Iterator<Item = (u64, &WriteLog)> {
        let pages = self.index.numbers.iter().zip(&self.logs);
        pages
            .filter(|&(number, _)| !GRID_WORKSPACE.contains(&(number * PAGE_BYTES as u64)))
            .filter_map(|(&number, log)| Some((number, log.as_deref()?)))
    }

    /// How many distinct bytes the kernel wrote.
    pub fn written_bytes(&self) -> u64 {
        self.logs().flat_map(|(_, log)| log.written).map(|bits| u64::from(bits.count_ones())).sum()
    }

    /// The runs of bytes that the kernel wrote, in order.
    pub fn written_ranges(&self) -> Vec<std::ops::RangeInclusive<u64>> {
        let mut logs: Vec<_> = self.logs().collect();
        logs.sort_unstable_by_key(|&(number, _)| number);
        let mut ranges: Vec<std::ops::RangeInclusive<u64>> = Vec::new();
        for (number, log) in logs {
            for offset in (0..PAGE_BYTES).filter(|i| log.written[i / 64] >> (i % 64) & 1 != 0) {
                let address = number * PAGE_BYTES as u64 + offset as u64;
                match ranges.last_mut() {
                    Some(last) if last.end() + 1 == address => *last = *last.start()..=address,
                    _ => ranges.push(address..=address),
                }
            }
        }
        ranges
    }

    fn log(&self, page: u64) -> Option<&WriteLog> {
        let own = self.index.get(page).and_then(|at| self.logs[at].as_deref());
        own.or_else(|| self.overlay.as_ref()?.beneath.log(page))
    }

    /// The log that has this byte as written, and the byte's offset in its page.
    fn log_with(&self, address: u64) -> Option<(&WriteLog, usize)> {
        let (number, offset) = split(address);
        let log = self.log(number)?;
        log.has_any(offset, 1).then_some((log, offset))
    }

    pub(crate) fn is_written(&self, address: u64) -> bool {
        self.log_with(address).is_some()
    }

    /// For a run that keeps the contests.
    pub(crate) fn writer(&self, address: u64) -> Option<(Writer, Epoch)> {
        let (log, offset) = self.log_with(address)?;
        Some(log.writers.as_ref().expect("a comparison keeps the writers")[offset / 4])
    }

    /// The lowest address that either run wrote and at which the two now differ.
    pub fn first_difference(&self, other: &Self) -> Option<u64> {
        self.differences(other).next()
    }

    /// Every such address, in order.
    pub(crate) fn differences<'d>(&'d self, other: &'d Self) -> impl Iterator<Item = u64> + 'd {
        let mut pages: Vec<_> = self.logs().chain(other.logs()).map(|(number, _)| number).collect();
        pages.sort_unstable();
        pages.dedup();
        pages.into_iter().flat_map(move |number| {
            let (ours, theirs) = (self.contents(number), other.contents(number));
            let length = if ours == theirs { 0 } else { PAGE_BYTES };
            (0..length)
                .filter(move |&i| ours[i] != theirs[i])
                .map(move |i| number * PAGE_BYTES as u64 + i as u64)
                .filter(|&byte| self.is_written(byte) || other.is_written(byte))
        })
    }
}
