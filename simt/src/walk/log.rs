//! What a walk has seen, in order, so that an attempt at a loop can be undone.

use std::collections::BTreeMap;

use cfg::{BlockId, LoopId};
use ptx_parser::{FuncId, InstId};

use crate::facts::{AccessFacts, AccessKey, BranchFacts, Facts, SyncFacts, Trips};
use crate::sorted::{SortedMap, gather};

pub enum Call {
    Followed(BTreeMap<FuncId, Facts>),
    Unfollowed(FuncId),
    Indirect,
}

#[derive(Default)]
pub struct Log {
    pub accesses: Vec<(AccessKey, AccessFacts)>,
    pub branches: Vec<(InstId, BranchFacts)>,
    pub syncs: Vec<(InstId, SyncFacts)>,
    pub trips: Vec<(LoopId, Trips)>,
    /// Executions by a warp.
    pub runs: Vec<(BlockId, f64)>,
    pub calls: Vec<Call>,
}

/// A moment of the walk: the length of each list.
#[derive(Clone, Copy)]
pub struct Mark {
    accesses: usize,
    pub branches: usize,
    syncs: usize,
    trips: usize,
    runs: usize,
    calls: usize,
}

impl Log {
    pub fn mark(&self) -> Mark {
        Mark {
            accesses: self.accesses.len(),
            branches: self.branches.len(),
            syncs: self.syncs.len(),
            trips: self.trips.len(),
            runs: self.runs.len(),
            calls: self.calls.len(),
        }
    }

    pub fn forget(&mut self, from: Mark, to: Mark) {
        self.accesses.drain(from.accesses..to.accesses);
        self.branches.drain(from.branches..to.branches);
        self.syncs.drain(from.syncs..to.syncs);
        self.trips.drain(from.trips..to.trips);
        self.runs.drain(from.runs..to.runs);
        self.calls.drain(from.calls..to.calls);
    }

    /// Leaves one entry for each instruction seen since `start`.
    pub fn condense(&mut self, start: Mark) {
        gather(&mut self.accesses, start.accesses);
        gather(&mut self.branches, start.branches);
        gather(&mut self.syncs, start.syncs);
    }

    /// What was seen of the function itself, and its calls.
    pub fn finish(self, blocks: usize) -> (Facts, Vec<Call>) {
        let mut facts = Facts {
            accesses: SortedMap::new(self.accesses),
            branches: SortedMap::new(self.branches),
            syncs: SortedMap::new(self.syncs),
            trips: SortedMap::new(self.trips),
            frequency: index_vec::index_vec![0.0; blocks],
            ..Facts::default()
        };
        self.runs.into_iter().for_each(|(block, runs)| facts.frequency[block] += runs);
        (facts, self.calls)
    }
}
