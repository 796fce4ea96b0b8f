//! Everything that follows from a function's graph alone.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::BitOr;

use index_vec::IndexVec;
use ptx_parser::Body;

use crate::frontiers::frontiers;
use crate::search::{Edges, Search};
use crate::{Adjacency, BlockId, Cfg, Dominators, LoopId, LoopShape, Loops};

/// Inside more loops than this, frontiers are shortened as `frontiers` describes. Real code has
/// less than half as many.
const DEEP_NEST: u32 = 16;

/// A function's graph with its dominators, post-dominators and loops.
#[derive(Debug)]
pub struct Flow {
    pub cfg: Cfg,
    pub dominators: Dominators,
    /// Of the reachable code. An endless loop counts as leaving from its last latch.
    pub post_dominators: Dominators,
    pub loops: Loops,
    frontiers: Adjacency<BlockId, BlockId>,
    controllers: Adjacency<BlockId, BlockId>,
    controlled: Adjacency<BlockId, BlockId>,
}

impl Flow {
    pub fn new(body: &Body<'_>) -> Self {
        Self::within(body, usize::MAX).expect("there is no limit")
    }

    /// `None` if the dominance frontiers or the control dependences number more than `most`. They
    /// can grow with the square of the blocks where branches overlap, or enter a nest sideways.
    pub fn within(body: &Body<'_>, most: usize) -> Option<Self> {
        let cfg = Cfg::new(body);
        let (count, edges) = (cfg.block_count(), &cfg.edges);
        let search = Search::new(count, Cfg::ENTRY, &edges.forward);
        let dominators = Dominators::new(edges, &search);
        let loops = Loops::new(edges, &search);
        let is_deep = |block| loops.depth(block) > DEEP_NEST;
        let is_natural = |id| loops[id].shape != LoopShape::Irreducible;
        let forward = frontiers(edges, &search, &dominators, most, |header, _| {
            is_deep(header) && loops.headed_by(header).is_some_and(is_natural)
        })?;

        let mut pairs = Vec::with_capacity(2 * count);
        for from in cfg.blocks().filter(|&from| loops.is_reachable(from)) {
            pairs.extend(cfg.successors(from).map(|to| (to, from)));
        }
        let endless = loops.iter().filter(|(_, found)| found.exits.is_empty());
        pairs.extend(endless.filter_map(|(_, found)| Some((cfg.exit(), *found.latches.last()?))));
        let reversed = Edges::new(count, &pairs);
        let search = Search::new(count, cfg.exit(), &reversed.forward);
        let post_dominators = Dominators::new(&reversed, &search);
        let controllers =
            frontiers(&reversed, &search, &post_dominators, most, |branch, cycles| {
                is_deep(branch) || cycles > 4 * DEEP_NEST
            })?;

        pairs.clear();
        for &block in loops.order() {
            pairs.extend(controllers[block].iter().map(|&by| (by, block)));
        }
        let controlled = Adjacency::new(count, &pairs);
        Some(Self {
            cfg,
            dominators,
            post_dominators,
            loops,
            frontiers: forward,
            controllers,
            controlled,
        })
    }

    /// The dominance frontier: the first blocks after `block` that it does not strictly dominate.
    /// Those outside a deeply nested loop around `block` may be missing.
    pub fn near_frontier(&self, block: BlockId) -> &[BlockId] {
        &self.frontiers[block]
    }

    /// The dominance frontier with nothing missing. In a deep nest that costs as much as its depth.
    pub fn whole_frontier(&self, block: BlockId) -> Cow<'_, [BlockId]> {
        if self.loops.depth(block) <= DEEP_NEST {
            return self.near_frontier(block).into();
        }
        let dominates = |above, below| self.dominators.dominates(above, below);
        let (mut found, mut seen, mut headers) = (Vec::new(), BTreeSet::new(), vec![block]);
        while let Some(header) = headers.pop() {
            for &join in self.near_frontier(header).iter().filter(|&&join| seen.insert(join)) {
                headers.extend(dominates(join, block).then_some(join));
                let is_own = header == block
                    || self.cfg.predecessors(join).any(|from| dominates(block, from));
                found.extend(is_own.then_some(join));
            }
        }
        found.into()
    }

    /// The blocks whose branch decides directly whether `block` runs: its control dependences. In a
    /// deep nest, some are listed only for one of the others.
    pub fn controllers(&self, block: BlockId) -> &[BlockId] {
        &self.controllers[block]
    }

    /// The blocks that have `branch` among their [`controllers`](Self::controllers).
    pub fn controlled(&self, branch: BlockId) -> &[BlockId] {
        &self.controlled[branch]
    }

    /// For each block, the union of what `of_branch` says of the blocks that decide whether it runs,
    /// directly or not.
    pub fn deciding<T>(&self, of_branch: impl Fn(BlockId) -> T) -> IndexVec<BlockId, T>
    where
        T: Copy + Default + PartialEq + BitOr<Output = T>,
    {
        let mut found: IndexVec<BlockId, T> = self.cfg.blocks().map(|_| T::default()).collect();
        let mut pending: Vec<_> = self.loops.order().iter().rev().copied().collect();
        while let Some(branch) = pending.pop() {
            if self.controlled(branch).is_empty() {
                continue;
            }
            let passed_on = found[branch] | of_branch(branch);
            for &block in self.controlled(branch) {
                let all = found[block] | passed_on;
                if std::mem::replace(&mut found[block], all) != all {
                    pending.push(block);
                }
            }
        }
        found
    }

    /// The first block that every path from `block` reaches; at worst the exit.
    pub fn reconvergence(&self, block: BlockId) -> BlockId {
        self.post_dominators.immediate(block).unwrap_or(self.cfg.exit())
    }

    /// For each loop, the first block outside it that every path from it reaches.
    pub fn reconvergence_of_loops(&self) -> IndexVec<LoopId, BlockId> {
        let mut found: IndexVec<LoopId, _> = self.loops.iter().map(|_| None).collect();
        // It is the same from all of the loop's blocks, so any that leads straight there will do.
        for &block in self.loops.order() {
            let meeting = self.reconvergence(block);
            let left = self.loops.around(block).take_while(|&id| !self.loops.contains(id, meeting));
            left.take_while(|&id| found[id].replace(meeting).is_none()).for_each(drop);
        }
        found.into_iter().map(|meeting| meeting.unwrap_or(self.cfg.exit())).collect()
    }

    /// The blocks that can run after `branch` and before its paths meet, nearest first. Stops
    /// after `most` of them.
    pub fn region(&self, branch: BlockId, most: usize) -> Vec<BlockId> {
        let meeting = self.reconvergence(branch);
        let mut seen = BTreeSet::from([meeting]);
        let mut region: Vec<_> =
            self.cfg.successors(branch).filter(|&to| seen.insert(to)).collect();
        let mut next = 0;
        while next < region.len() && region.len() < most {
            let from = region[next];
            region.extend(self.cfg.successors(from).filter(|&to| seen.insert(to)));
            next += 1;
        }
        region.truncate(most);
        region
    }
}
