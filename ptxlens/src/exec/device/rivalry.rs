//! Notices when the program writes bytes that a running kernel has written too.
//!
//! A run works on its own copy of memory, so one of the two updates is lost. Only a kernel with atomics
//! at the scope of the system may share bytes in that way, and only then is anything kept.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use emulator::{Program, TouchedPage};
use rustc_hash::FxHashMap;

use super::memory::Memory;

const WORD_BYTES: usize = 4;

pub type Pages = FxHashMap<u64, Box<[u8]>>;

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

    /// The pages of the run that has ended. The next starts afresh.
    pub fn take_first_seen(&self) -> Pages {
        std::mem::take(&mut *self.pages())
    }

    fn pages(&self) -> MutexGuard<'_, Pages> {
        self.first_seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Stores the words that a run has changed from `before`. False if the program has changed one of them too.
pub fn commit_alone(page: &TouchedPage<'_>, before: &[u8], memory: &mut Memory) -> bool {
    let (shared, mut is_alone) = (memory.shared_from(page.address), true);
    let is_written = |&byte: &usize| page.written[byte / 64] >> (byte % 64) & 1 != 0;
    for start in (0..before.len()).step_by(WORD_BYTES) {
        let written = (start..shared.len().min(start + WORD_BYTES)).filter(is_written);
        if written.clone().any(|byte| page.bytes[byte] != before[byte]) {
            for byte in written {
                is_alone &= shared[byte].swap(page.bytes[byte], Ordering::Relaxed) == before[byte];
            }
        }
    }
    is_alone
}
