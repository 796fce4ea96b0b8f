//! Finds races, overruns and other faults in the events of a run. Internal to ptxlens.
//!
//! It sees what the emulator tells it and nothing else: no analysis, no report and no choice of
//! inputs. [`sanitize`] checks one run. Each [`Fault`] carries the [`Sources`] that it rests on, so
//! that the caller, who knows which inputs were made up, can tell a certain fault from a possible one.
//!
//! | Module | Finds |
//! |---|---|
//! | `races`, with `order` | Accesses that nothing orders |
//! | `bounds` | Accesses outside their object |
//! | `values` | Undefined values that come to matter, and what each value depends on |
//! | `overflow` | Indices and counters that wrap |
//! | `barriers` | Barriers that some threads skip |
//! | `protocol` | Misuse of `wgmma`, clusters and dependent launches |

mod allocations;
mod barriers;
mod bounds;
mod code;
mod fault;
mod heap;
mod ledger;
mod listener;
mod order;
mod overflow;
mod protocol;
mod races;
mod reach;
mod sources;
mod tables;
mod values;

use std::collections::BTreeMap;
use std::sync::Arc;

use emulator::events::Object;
use emulator::{Launch, Region, Run};

pub use self::allocations::{Allocation, Allocations};
pub use self::code::Code;
pub use self::fault::*;
pub use self::heap::HeapPieces;
use self::listener::Sanitizer;
use self::races::Written;
pub use self::sources::Sources;

/// The most blocks that one run may have.
pub const MOST_BLOCKS: usize = 1 << 15;

/// What holds for every run of a kernel.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// Of the buffers behind pointer parameters, in bytes, by the parameter's index.
    sizes: BTreeMap<usize, u64>,
    /// The buffers whose contents are real.
    given_data: Sources,
    /// What earlier runs have learnt. It only saves repeating a run.
    written: Written,
    allocations: Option<Arc<dyn Allocations>>,
}

impl Setup {
    pub fn new(sizes: BTreeMap<usize, u64>, given_data: Sources) -> Self {
        Self { sizes, given_data, ..Self::default() }
    }

    /// For a launch that a real program has made.
    pub fn with_allocations(allocations: Arc<dyn Allocations>) -> Self {
        Self { given_data: Sources::ANY_DATA, allocations: Some(allocations), ..Self::default() }
    }
}

/// What one run showed.
#[derive(Debug)]
pub struct Findings {
    /// In the order in which they were met. Undefined values come last.
    pub faults: Vec<Fault>,
    /// What [`Holder::Object`] indexes.
    pub objects: Vec<Object>,
    /// By instruction.
    pub was_executed: Vec<bool>,
    /// What the branches and guards depended on.
    pub path: Sources,
    /// The same for those that end loops.
    pub loops: Sources,
    /// How many blocks started.
    pub blocks: usize,
    /// The buffers that atomics update or that threads wait on.
    pub counters: Vec<Region>,
    /// Whether the run itself writes the memory that it last waited on.
    pub polls_written_memory: bool,
    /// So much global memory was written that some races there may have been missed.
    pub has_overflowed: bool,
    /// What the run has allocated and freed.
    pub heap_changes: HeapPieces,
    has_missed_reads: bool,
    written: Written,
}

/// Runs at most [`MOST_BLOCKS`] blocks of a launch, and checks all that they do.
pub fn sanitize<'p>(
    code: &Code<'p>,
    launch: &Launch,
    blocks: &[[u32; 3]],
    setup: &mut Setup,
) -> (Run<'p>, Findings) {
    assert!(blocks.len() <= MOST_BLOCKS, "the caller takes a sample of a larger grid");
    loop {
        let mut sanitizer = Sanitizer::new(code, launch, setup);
        let run = code.program.trace(launch, blocks, &mut sanitizer);
        let mut findings = sanitizer.finish(&run.outcome);
        setup.written = std::mem::take(&mut findings.written);
        if !findings.has_missed_reads {
            return (run, findings);
        }
    }
}
