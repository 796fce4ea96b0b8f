//! Host memory that the program registers.
//!
//! It is already at an address that the device does not have, so kernels get a mirror of it, which is
//! brought up to date around each launch. Registrations that touch share a mirror. A host pointer among a
//! kernel's arguments is changed to the mirror's if the kernel follows it, and is otherwise just a number.

use std::collections::{BTreeMap, BTreeSet};

use super::{Handle, Kind, Process};
use crate::foreign::HostMemory;
use crate::protocol::{DEVICE_ADDRESSES, Error, PointerUse, Request, Span, Word};
use crate::{Result, require, system};

/// A mirror is as well aligned as its original, up to this.
const ALIGNMENT_BYTES: u64 = 256;
/// What it stored would be the mirror's address.
pub const STORED_POINTER: &str = "a kernel that both follows and stores a host pointer to registered \
    memory; give it the pointer from `cudaHostGetDevicePointer`";

#[derive(Clone, Copy)]
pub struct Registered {
    pub span: Span,
    pub flags: u32,
    pub context: Handle,
    mirror: Option<Mirror>,
}

#[derive(Clone, Copy)]
struct Mirror {
    allocation: Span,
    /// Of the registration's first byte.
    address: u64,
    /// The program knows the address, so it cannot change, and any kernel may use it.
    is_told: bool,
}

/// A mirror's allocation as a launch found it.
pub struct Snapshot {
    pub allocation: Span,
    pub is_told: bool,
    bytes: Vec<u8>,
}

impl Registered {
    fn is_told(&self) -> bool {
        self.mirror.is_some_and(|it| it.is_told)
    }

    /// The original's address for a byte of the mirror.
    fn original(&self, address: u64) -> Option<u64> {
        let mirror = Span { address: self.mirror?.address, ..self.span };
        mirror.has(address).then(|| self.span.address + (address - mirror.address))
    }
}

impl Process {
    pub(super) fn registration(&self, address: u64) -> Option<&Registered> {
        let (_, last) = self.registered.range(..=address).next_back()?;
        last.span.has(address).then_some(last)
    }

    pub fn register(&mut self, address: u64, bytes: u64, flags: u32) -> Result {
        let end = address.checked_add(bytes).ok_or(Error::InvalidValue)?;
        require(address != 0 && bytes != 0 && flags < 16 && !DEVICE_ADDRESSES.contains(&address))?;
        if self.registered.range(..end).next_back().is_some_and(|(_, it)| it.span.end() > address) {
            return Err(Error::AlreadyRegistered);
        }
        let (span, context) = (Span { address, bytes }, self.current());
        self.registered.insert(address, Registered { span, flags, context, mirror: None });
        // Its neighbours are to share a new mirror with it.
        let run = self.run(span, |it| !it.is_told());
        let parts = self.registered.range_mut(run.address..run.end());
        let outgrown = Vec::from_iter(parts.filter_map(|(_, it)| it.mirror.take()));
        outgrown.into_iter().try_for_each(|mirror| self.release_unused(mirror))
    }

    pub fn unregister(&mut self, address: u64) -> Result {
        let registered = self.registered.remove(&address).ok_or(Error::NotRegistered)?;
        registered.mirror.map_or(Ok(()), |mirror| self.release_unused(mirror))
    }

    pub(super) fn unregister_all_of(&mut self, context: Handle) -> Result {
        let own = self.registered.values().filter(|it| it.context == context);
        let own = Vec::from_iter(own.map(|it| it.span.address));
        own.into_iter().try_for_each(|address| self.unregister(address))
    }

    fn release_unused(&mut self, Mirror { allocation, .. }: Mirror) -> Result {
        let is_used = self.sharing(allocation).next().is_some();
        if is_used || !self.allocations.contains_key(&allocation.address) {
            return Ok(());
        }
        self.release(allocation.address)
    }

    fn sharing(&self, allocation: Span) -> impl Iterator<Item = (&Registered, Mirror)> {
        let mirrored = self.registered.values().filter_map(|it| Some((it, it.mirror?)));
        mirrored.filter(move |(_, mirror)| mirror.allocation == allocation)
    }

    /// The span with as many registrations as touch it, or each other, and may `join`.
    fn run(&self, span: Span, may_join: fn(&Registered) -> bool) -> Span {
        let joining = |address| self.registration(address).filter(|it| may_join(it));
        let (mut address, mut end) = (span.address, span.end());
        while let Some(before) = joining(address - 1) {
            address = before.span.address;
        }
        while let Some(after) = joining(end) {
            end = after.span.end();
        }
        Span { address, bytes: end - address }
    }

    /// Makes it if need be. Its `address` is of this byte.
    fn mirror(&mut self, address: u64) -> Result<Mirror> {
        let Registered { span, flags, mirror, .. } =
            *self.registration(address).ok_or(Error::NotRegistered)?;
        if let Some(mirror) = mirror {
            return Ok(Mirror { address: mirror.address + (address - span.address), ..mirror });
        }
        let run = self.run(span, |it| it.mirror.is_none());
        let first = run.address - run.address % ALIGNMENT_BYTES;
        let allocation = self.allocate_for(0, run.end() - first, Kind::Pinned { flags })?;
        for (start, part) in self.registered.range_mut(run.address..run.end()) {
            let address = allocation.address + (start - first);
            part.mirror = Some(Mirror { allocation, address, is_told: false });
        }
        self.mirror(address)
    }

    /// The address by which kernels know a byte, for the program to keep.
    pub fn device_address(&mut self, address: u64) -> Result<u64> {
        if self.registration(address).is_none() {
            return Ok(address);
        }
        let told = self.mirror(address)?;
        let mirrors = self.registered.values_mut().filter_map(|it| it.mirror.as_mut());
        mirrors.filter(|it| it.allocation == told.allocation).for_each(|it| it.is_told = true);
        Ok(told.address)
    }

    /// The original's address for a byte of a mirror, and otherwise the same.
    pub fn host_address(&self, address: u64) -> u64 {
        self.registered.values().find_map(|it| it.original(address)).unwrap_or(address)
    }

    /// The words that point into registered memory or just past it, by the last byte of its run.
    fn host_pointers(&self, arguments: &[Vec<u8>]) -> BTreeMap<u64, Vec<(Word, u64)>> {
        let mut runs = BTreeMap::<_, Vec<_>>::new();
        for (parameter, bytes) in (0..).zip(arguments) {
            for (offset, word) in (0..).step_by(8).zip(bytes.as_chunks().0) {
                let address = u64::from_ne_bytes(*word);
                let before = || self.registration(address.wrapping_sub(1));
                let Some(own) = self.registration(address).or_else(before) else { continue };
                let last = self.run(own.span, |_| true).end() - 1;
                runs.entry(last).or_default().push((Word { parameter, offset }, address));
            }
        }
        runs
    }

    fn pointer_use(&mut self, kernel: u32, words: Vec<Word>) -> Result<PointerUse> {
        let question = (kernel, words.clone());
        if let Some(&known) = self.pointer_uses.get(&question) {
            return Ok(known);
        }
        let answer = self.ask(Request::PointerUse { kernel, words })?;
        Ok(*self.pointer_uses.entry(question).or_insert(answer))
    }

    /// Gives the addresses of the mirrors' allocations that the arguments now point into.
    fn translate(&mut self, kernel: u32, arguments: &mut [Vec<u8>]) -> Result<BTreeSet<u64>> {
        let mut used = BTreeSet::new();
        for (last, pointers) in self.host_pointers(arguments) {
            let usage = self.pointer_use(kernel, pointers.iter().map(|it| it.0).collect())?;
            if !usage.is_followed {
                continue;
            }
            if usage.is_stored {
                return self.unsupported(STORED_POINTER);
            }
            let mut shared = None;
            for (Word { parameter, offset }, address) in pointers {
                let inner = address.min(last);
                if !system::is_mapped(Span { address: inner, bytes: 1 }) {
                    return self.unsupported("a pointer to registered memory that has been freed");
                }
                let mirror = self.mirror(inner)?;
                if *shared.get_or_insert(mirror.allocation) != mirror.allocation {
                    return self.unsupported(
                        "host pointers into registrations that touch; \
                         register both before asking for a device pointer to either",
                    );
                }
                let moved = (mirror.address + (address - inner)).to_ne_bytes();
                arguments[parameter as usize][offset as usize..][..8].copy_from_slice(&moved);
                used.insert(mirror.allocation.address);
            }
        }
        Ok(used)
    }

    /// Points a launch's arguments at the mirrors, and fills those that it can reach.
    pub(super) fn fill_mirrors(
        &mut self,
        kernel: u32,
        arguments: &mut [Vec<u8>],
    ) -> Result<Vec<Snapshot>> {
        let used = self.translate(kernel, arguments)?;
        let mut filled = BTreeMap::new();
        for Registered { span, mirror, .. } in self.registered.values() {
            let is_reached = |it: &Mirror| it.is_told || used.contains(&it.allocation.address);
            let Some(mirror) = mirror.filter(is_reached) else { continue };
            filled.insert(mirror.allocation.address, mirror);
            // A GPU holds on to pages that the program frees, and sees all of each.
            if system::is_mapped(*span) {
                let lead = span.address % ALIGNMENT_BYTES;
                let bytes = HostMemory(span.address - lead).read(lead + span.bytes);
                HostMemory(mirror.address - lead).write(0, &bytes);
            }
        }
        let snapshot = |Mirror { allocation, is_told, .. }| Snapshot {
            allocation,
            is_told,
            bytes: HostMemory(allocation.address).read(allocation.bytes),
        };
        Ok(filled.into_values().map(snapshot).collect())
    }

    /// Only what a kernel changed is copied back, since other threads may be writing the rest.
    pub(super) fn copy_back(
        &mut self,
        Snapshot { allocation, bytes: before, .. }: Snapshot,
    ) -> Result {
        let mut after = HostMemory(allocation.address).read(allocation.bytes);
        let mut has_clashed = false;
        for (registered, mirror) in self.sharing(allocation) {
            let start = (mirror.address - allocation.address) as usize;
            let part = start..start + registered.span.bytes as usize;
            let (new, old) = (&mut after[part.clone()], &before[part]);
            if new != old && system::is_mapped(registered.span) {
                let changed = (0..).zip(new.iter().zip(old)).filter(|(_, (new, old))| new != old);
                let original = HostMemory(registered.span.address);
                changed.for_each(|(at, (&new, &old))| has_clashed |= original.swap(at, new) != old);
                new.copy_from_slice(old);
            }
        }
        if has_clashed {
            return self.unsupported(
                "a host thread's write to registered memory that a running kernel writes too",
            );
        }
        if after == before {
            return Ok(());
        }
        self.unsupported(
            "a kernel's store to host memory that is next to a registered range, or has been freed",
        )
    }
}
