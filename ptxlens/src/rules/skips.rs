//! Finds the branch at which some threads pass an instruction by, and carry on without it.
//!
//! Barriers and warp-level operations do not wait for threads that have exited, so an early return
//! is harmless. The compiler often copies the code after an `if` into both of its sides, which makes
//! "carries on" a matter of what the other side does: it counts if it synchronises or reads shared
//! memory, or if anything is left to do once the sides have met.

use cfg::BlockId;
use index_vec::{IndexVec, index_vec};
use ptx_parser::{Effects, Inst, Op, Space};
use rustc_hash::FxHashSet;
use simt::{BranchFacts, Uniformity};

use crate::analysis::Examined;

/// Blocks that may be searched for each block of the function, and besides.
const STEPS_PER_BLOCK: usize = 64;
const BASE_STEPS: usize = 4096;

/// What threads may still do from the start of a block on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Ahead {
    works: bool,
    cooperates: bool,
}

pub struct Skip<'a> {
    pub branch: Inst<'a>,
    pub facts: BranchFacts,
    /// Before the sides meet, the other one has an instruction of the same kind.
    pub has_counterpart: bool,
}

pub struct Skips<'s, 'a> {
    function: &'s Examined<'a>,
    ahead: IndexVec<BlockId, Ahead>,
    steps_left: usize,
}

impl<'s, 'a> Skips<'s, 'a> {
    pub fn new(function: &'s Examined<'a>) -> Self {
        let (context, flow) = (function.context, function.context.flow());
        let mut ahead: IndexVec<BlockId, _> = index_vec![Ahead::default(); flow.cfg.block_count()];
        for inst in context.reachable_insts() {
            let own = &mut ahead[flow.cfg.block_of(inst.id)];
            let effects = inst.op().effects();
            own.cooperates |= effects.contains(Effects::COLLECTIVE) && inst.op() != Op::Call
                || inst.op() == Op::Ld && inst.spelling().space() == Some(Space::Shared);
            // A device function's caller goes on after it.
            own.works |= own.cooperates
                || effects.contains(Effects::WRITES)
                || inst.op() == Op::Ret && !function.is_kernel();
        }
        let mut pending = flow.loops.order().to_vec();
        while let Some(block) = pending.pop() {
            let Ahead { works, cooperates } = ahead[block];
            for from in flow.cfg.predecessors(block) {
                let old = ahead[from];
                ahead[from] =
                    Ahead { works: old.works | works, cooperates: old.cooperates | cooperates };
                pending.extend((ahead[from] != old).then_some(from));
            }
        }
        Self { function, ahead, steps_left: BASE_STEPS + STEPS_PER_BLOCK * flow.cfg.block_count() }
    }

    /// The nearest branch, at least as divergent as `level`, at which threads skip `inst` and carry
    /// on. Gives up, with `None`, once the function's budget is spent.
    pub fn find(&mut self, inst: Inst<'_>, level: Uniformity) -> Option<Skip<'a>> {
        let (context, flow) = (self.function.context, self.function.context.flow());
        let target = flow.cfg.block_of(inst.id);
        let mut controllers = flow.controllers(target).to_vec();
        let mut seen: FxHashSet<_> = controllers.iter().copied().collect();
        let mut next = 0;
        while let Some(&block) = controllers.get(next) {
            next += 1;
            self.steps_left = self.steps_left.checked_sub(1)?;
            controllers.extend(flow.controllers(block).iter().filter(|&&by| seen.insert(by)));
            let Some(branch) = flow.cfg.terminator(&context.body, block) else { continue };
            let facts = self.function.facts.branches.get(&branch.id);
            let Some(&facts) = facts.filter(|facts| facts.uniformity >= level) else { continue };
            let meeting = flow.reconvergence(block);
            let returns = branch.op() == Op::Ret && !self.function.is_kernel();
            for side in flow.cfg.successors(block) {
                let Ahead { works, cooperates } = self.ahead[side];
                let carries_on = cooperates
                    || works && (self.ahead[meeting].works || !self.function.is_kernel())
                    || returns && side == flow.cfg.exit();
                if carries_on && let Some(passed) = self.side_without(target, block, side) {
                    let same = |other: Inst<'_>| other.spelling().text == inst.spelling().text;
                    let has_counterpart =
                        passed.iter().any(|&block| context.insts(block).any(same));
                    return Some(Skip { branch, facts, has_counterpart });
                }
            }
        }
        None
    }

    /// The blocks of one side of a branch, unless `target` is among them.
    fn side_without(
        &mut self,
        target: BlockId,
        branch: BlockId,
        side: BlockId,
    ) -> Option<Vec<BlockId>> {
        let flow = self.function.context.flow();
        let mut seen = FxHashSet::from_iter([flow.reconvergence(branch)]);
        let mut blocks = Vec::from_iter(seen.insert(side).then_some(side));
        let mut next = 0;
        while let Some(&block) = blocks.get(next) {
            next += 1;
            self.steps_left = self.steps_left.checked_sub(1)?;
            if block == target {
                return None;
            }
            // Beyond the branch itself lies another iteration.
            if block != branch {
                blocks.extend(flow.cfg.successors(block).filter(|&to| seen.insert(to)));
            }
        }
        Some(blocks)
    }
}
