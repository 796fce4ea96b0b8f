//! Notices when the program writes bytes that a running kernel has written too.
//!
//! A run works on its own copy of memory, so one of the two updates is lost. Only a kernel with atomics
//! at the scope of the system may share bytes in that way, and only then is anything kept.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use emulator::{Program, TouchedPage};
use rustc_hash::FxHashMap;

use super::memory::Memory;

type Pages = FxHashMap<u64, Box<[u8]>>;

#[derive(Debug, Default)]
pub struct Rivalry {
    is_watching: AtomicBool,
    /// Those that the program has mapped too, as a run first read them.
    first_seen: Mutex<Pages>,
}

impl Rivalry {
    pub fn begin_launch(&self, program: &Program) {
        self.is_watching.store(program.has_system_atomics(), Ordering::Relaxed);
    }

    pub fn note_read(&self, address: u64, page: &[u8]) {
        if self.is_watching.load(Ordering::Relaxed) {
            self.pages().entry(address).or_insert_with(|| page.into());
        }
    }

    /// Whether committing a run's pages would lose an update. The next run starts afresh.
    pub fn has_clashed<'m>(
        &self,
        mut pages: impl Iterator<Item = TouchedPage<'m>>,
        memory: &Memory,
    ) -> bool {
        let first_seen = std::mem::take(&mut *self.pages());
        let clashes = |page: TouchedPage<'_>| {
            first_seen.get(&page.address).is_some_and(|before| {
                let length = memory.bytes_from(page.address).min(before.len());
                let now = memory.read(page.address, length as u64).unwrap_or_default();
                let is_written = |byte: usize| page.written[byte / 64] >> (byte % 64) & 1 != 0;
                (0..now.len()).any(|byte| is_written(byte) && now[byte] != before[byte])
            })
        };
        !first_seen.is_empty() && pages.any(clashes)
    }

    fn pages(&self) -> MutexGuard<'_, Pages> {
        self.first_seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
