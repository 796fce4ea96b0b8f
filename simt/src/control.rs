//! Where a branch that threads disagree on makes values disagree.
//!
//! Threads that part at a branch can meet again having come by different edges, which makes the
//! phis there differ; and they can leave a loop in different iterations, which makes every value
//! that leaves it differ. Being *inside* a divergent region does neither.
//!
//! Meeting points are found by giving each successor a label and pushing labels forwards: a block
//! that gets two is one (Rosemann, Moll and Hack, "An Abstract Interpretation for SPMD Divergence on
//! Reducible Control Flow Graphs", 2021). A label skips straight to its block's dominance frontier,
//! since no other can enter what the block dominates; that keeps a chain of early exits linear.
//!
//! The hard case is a cycle in which threads can be in different iterations at the same block: an
//! irreducible one, or a loop where some go round while others wait further down. There, every phi
//! and everything read from memory or other lanes is taken to differ. We call that *out of step*.

use std::collections::BTreeMap;

use cfg::{BlockId, Flow, LoopId, LoopShape};
use index_vec::{IndexVec, index_vec};
use ssa::{Context, Phi, ValueId};

use crate::Uniformity;

/// Labels that may be moved for each block of a function, and besides. Branches that overlap
/// without nesting can each send labels through all the others.
const STEPS_PER_BLOCK: usize = 64;
const BASE_STEPS: usize = 1 << 17;

/// All levels start at `Block` and only rise.
pub struct Control {
    branch: IndexVec<BlockId, Uniformity>,
    /// Whether threads agree on reaching the block.
    reached: IndexVec<BlockId, Uniformity>,
    join: IndexVec<BlockId, Uniformity>,
    /// Whether threads leave the loop together.
    leaving: IndexVec<LoopId, Uniformity>,
    out_of_step: IndexVec<LoopId, Uniformity>,
    /// Where the paths from each loop's exits meet.
    after_loops: IndexVec<LoopId, BlockId>,
    steps_left: usize,
    /// The level to which everything was raised, once the steps had run out.
    given_up: Uniformity,
    /// Blocks whose phis must be evaluated again.
    pub stale_phis: Vec<BlockId>,
    /// Blocks whose loads, shuffles and calls must be evaluated again.
    pub stale_effects: Vec<BlockId>,
}

fn raise(level: &mut Uniformity, to: Uniformity) -> bool {
    let raised = *level < to;
    *level = to.max(*level);
    raised
}

impl Control {
    /// `entry` says whether threads agree on calling the function.
    pub fn new(flow: &Flow, entry: Uniformity) -> Self {
        let (blocks, loops) = (flow.cfg.block_count(), flow.loops.iter().len());
        Self {
            branch: index_vec![Uniformity::Block; blocks],
            reached: index_vec![entry; blocks],
            join: index_vec![Uniformity::Block; blocks],
            leaving: index_vec![Uniformity::Block; loops],
            out_of_step: index_vec![Uniformity::Block; loops],
            after_loops: flow.reconvergence_of_loops(),
            steps_left: BASE_STEPS + STEPS_PER_BLOCK * blocks,
            given_up: Uniformity::Block,
            stale_phis: Vec::new(),
            stale_effects: Vec::new(),
        }
    }

    pub fn branch(&self, block: BlockId) -> Uniformity {
        self.branch[block]
    }

    pub fn reached(&self, block: BlockId) -> Uniformity {
        self.reached[block]
    }

    /// Whether threads that are at this block together are in the same iteration.
    pub fn in_step(&self, flow: &Flow, block: BlockId) -> Uniformity {
        flow.loops.innermost(block).map_or(Uniformity::Block, |id| self.out_of_step[id])
    }

    /// Whether threads that arrive at the phi together came by edges with the same input.
    pub fn choice(&self, flow: &Flow, block: BlockId, phi: &Phi) -> Uniformity {
        let by_edge = if phi.is_choice { self.join[block] } else { Uniformity::Block };
        by_edge.max(self.in_step(flow, block))
    }

    /// Whether threads that bring `input` to `block` took it from the same iteration.
    pub fn timing(&self, context: &Context<'_>, block: BlockId, input: ValueId) -> Uniformity {
        let loops = &context.flow().loops;
        let left =
            loops.around(context.ssa()[input].block).take_while(|&id| !loops.contains(id, block));
        left.map(|id| self.leaving[id]).max().unwrap_or(Uniformity::Block)
    }

    /// Records that threads agree only so far on the branch that ends `block`.
    pub fn split(&mut self, flow: &Flow, block: BlockId, level: Uniformity) {
        if flow.cfg.successors(block).nth(1).is_none() || !raise(&mut self.branch[block], level) {
            return;
        }
        let mut pending = vec![block];
        while let Some(by) = pending.pop() {
            for &controlled in flow.controlled(by) {
                if raise(&mut self.reached[controlled], level) {
                    self.stale_effects.push(controlled);
                    pending.push(controlled);
                }
            }
        }
        let mut splits = vec![Split {
            origin: block,
            scope: flow.loops.innermost(block),
            targets: flow.cfg.successors(block).collect(),
        }];
        while let Some(split) = splits.pop() {
            if self.steps_left == 0 {
                return self.give_up(flow, level);
            }
            self.follow(flow, split, level, &mut splits);
        }
    }

    pub fn has_given_up(&self) -> bool {
        self.given_up > Uniformity::Block
    }

    /// Takes threads to meet from different ways everywhere.
    fn give_up(&mut self, flow: &Flow, level: Uniformity) {
        if raise(&mut self.given_up, level) {
            let levels = self.leaving.iter_mut().chain(&mut self.out_of_step).chain(&mut self.join);
            levels.for_each(|old| _ = raise(old, level));
            self.stale_phis.extend(flow.loops.order());
            self.stale_effects.extend(flow.loops.order());
        }
    }

    fn spend(&mut self, steps: usize) {
        self.steps_left = self.steps_left.saturating_sub(steps);
    }

    /// Marks what one split does within its loop, and queues the splits that it causes further out.
    fn follow(&mut self, flow: &Flow, split: Split, level: Uniformity, more: &mut Vec<Split>) {
        let loops = &flow.loops;
        let inside = |block| split.scope.is_none_or(|id| loops.contains(id, block));
        let depth = split.scope.map_or(0, |id| loops[id].depth);
        let outermost_in_scope = |block| loops.outermost_where(block, |found| found.depth > depth);
        // A split made by an inner loop ends where the paths from all of its exits meet.
        let inner = outermost_in_scope(split.origin);
        let meeting = inner.map_or(flow.reconvergence(split.origin), |id| self.after_loops[id]);
        if let Some(id) = split.scope {
            if loops[id].shape == LoopShape::Irreducible {
                self.put_out_of_step(flow, id, level, more);
            }
            if !inside(meeting) {
                self.leave_apart(flow, id, level, more);
            }
        }

        let mut labels: BTreeMap<Option<usize>, (BlockId, BlockId)> = BTreeMap::new();
        let mut arrivals: Vec<_> = split.targets.iter().map(|&target| (target, target)).collect();
        let mut went_round = false;
        loop {
            self.spend(arrivals.len());
            for (block, label) in arrivals.drain(..) {
                if !inside(block) {
                    // These threads come back in by an outer loop, while the others wait.
                    let left = inside(meeting).then(|| {
                        loops.outermost_where(meeting, |found| !found.holds(loops.position(block)))
                    });
                    if let Some(outer) = left.flatten().and_then(|id| loops[id].parent) {
                        self.put_out_of_step(flow, outer, level, more);
                    }
                    continue;
                }
                if split.scope.is_some_and(|id| loops[id].header == block) {
                    went_round = true;
                    self.join_at(block, level);
                    continue;
                }
                let (_, held) = labels.entry(loops.position(block)).or_insert((block, label));
                if *held != label {
                    *held = block;
                    self.join_at(block, level);
                }
            }
            let Some((_, (block, label))) = labels.pop_first() else { break };
            // Labels that are left can get back to the meeting point only by way of a cycle.
            if block == meeting && labels.is_empty() {
                break;
            }
            let entered = outermost_in_scope(block);
            match entered.filter(|&id| loops[id].shape == LoopShape::Irreducible) {
                Some(cycle) => {
                    self.put_out_of_step(flow, cycle, level, more);
                    let exits = loops[cycle].exits.iter().map(|exit| (exit.to, exit.to));
                    arrivals.extend(exits.filter(|_| !loops.contains(cycle, meeting)));
                }
                None if block == meeting => {}
                // One label alone meets nothing more, unless it can still go round.
                None if labels.is_empty() && split.scope.is_none() => break,
                None if labels.is_empty() && !inside(meeting) => {
                    arrivals.extend(split.scope.map(|id| (loops[id].header, label)))
                }
                None => {
                    // What lies outside the loop matters only while some threads wait inside it.
                    let frontier = match inside(meeting) {
                        true => {
                            self.spend(depth as usize);
                            flow.whole_frontier(block)
                        }
                        false => flow.near_frontier(block).into(),
                    };
                    arrivals
                        .extend(frontier.iter().filter(|&&to| to != block).map(|&to| (to, label)));
                }
            }
        }
        if let Some(id) =
            split.scope.filter(|&id| went_round && inside(meeting) && meeting != loops[id].header)
        {
            self.put_out_of_step(flow, id, level, more);
        }
    }

    fn join_at(&mut self, block: BlockId, level: Uniformity) {
        if raise(&mut self.join[block], level) {
            self.stale_phis.push(block);
        }
    }

    fn leave_apart(&mut self, flow: &Flow, id: LoopId, level: Uniformity, more: &mut Vec<Split>) {
        if raise(&mut self.leaving[id], level) {
            let found = &flow.loops[id];
            let mut targets: Vec<_> = found.exits.iter().map(|exit| exit.to).collect();
            targets.sort_unstable();
            targets.dedup();
            for &target in &targets {
                self.join_at(target, level);
                self.stale_phis.push(target);
            }
            more.push(Split { origin: found.header, scope: found.parent, targets });
        }
    }

    fn put_out_of_step(
        &mut self,
        flow: &Flow,
        id: LoopId,
        level: Uniformity,
        more: &mut Vec<Split>,
    ) {
        if self.out_of_step[id] >= level {
            return;
        }
        self.spend(flow.loops.blocks(id).len());
        for &block in flow.loops.blocks(id) {
            if let Some(inner) = flow.loops.headed_by(block) {
                raise(&mut self.out_of_step[inner], level);
            }
            self.stale_phis.push(block);
            self.stale_effects.push(block);
        }
        self.leave_apart(flow, id, level, more);
    }
}

/// Threads go different ways: from a branch, or from the exits of a loop whose header is `origin`.
struct Split {
    origin: BlockId,
    /// The loop within which their paths are followed.
    scope: Option<LoopId>,
    targets: Vec<BlockId>,
}
