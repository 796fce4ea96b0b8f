//! Which threads leave a block by which edge.

use cfg::BlockId;
use ptx_parser::{Compare, Op};

use super::Walker;
use crate::Uniformity;
use crate::facts::{BranchFacts, LaneSplit};
use crate::lanes::{Binary, IntType, Known, Lanes, Mask, UNDECIDED, Unknown};
use crate::sorted::Absorb;

/// What the verdict on a branch depends on.
#[derive(PartialEq, Eq, Hash)]
pub struct Judged {
    value: Lanes,
    is_predicate: bool,
    threads: Mask,
}

impl Walker<'_, '_> {
    pub(super) fn leave(&mut self, block: BlockId, threads: Mask, weight: f64) {
        let cfg = &self.context.flow().cfg;
        let Some(branch) = cfg.terminator(&self.context.body, block) else {
            return cfg.successors(block).for_each(|to| self.send(block, to, threads));
        };
        let mut evaluator = self.evaluator(block);
        let (guard, index) = (
            evaluator.guard(branch),
            (branch.op() == Op::BrxIdx).then(|| evaluator.operand(branch, 0)),
        );
        let mut jumping = threads;
        let mut facts = None;
        if let Some(guard) = guard {
            let staying = self.restrict(threads, &guard, false);
            jumping = self.restrict(threads, &guard, true);
            self.send(block, block + 1, staying);
            facts = Some(self.judge(&guard, true, threads, weight));
        }
        if let Some(index) = index {
            let by_index = self.judge(&index, false, jumping, weight);
            facts
                .get_or_insert(by_index)
                .absorb(&mut BranchFacts { splitting_executions: 0.0, ..by_index });
        }
        for (to, position) in cfg.jump_targets(branch).zip(0..) {
            let tables = &mut self.engine.tables;
            let chosen = index.and_then(|index| index.as_exact()).map_or(Mask::ALL, |index| {
                Mask(tables.apply(
                    Binary::Compare(Compare::Eq),
                    IntType::unsigned(32),
                    index,
                    Known::constant(position),
                ))
            });
            let going = tables.intersection(jumping, chosen);
            self.send(block, to, going);
        }
        if let Some(mut facts) = facts {
            // The summary may know that threads agree where a refined value has forgotten it.
            if cfg.successors(block).nth(1).is_some() {
                facts.uniformity = facts.uniformity.min(self.summary.control.branch(block));
            }
            self.log.branches.push((branch.id, facts));
        }
    }

    /// The threads for which the predicate can be `truth`.
    pub(super) fn restrict(&mut self, threads: Mask, predicate: &Lanes, truth: bool) -> Mask {
        // What is undecided only because a loop is taken as a whole may be decided in each iteration.
        let is_open = !predicate.unknown.is_none() && predicate.unknown.source.is_none();
        self.doubts +=
            usize::from(is_open && self.engine.tables.uniformity(predicate) > Uniformity::Block);
        let allowed = self.engine.tables.may_be(predicate, truth);
        self.engine.tables.intersection(threads, allowed)
    }

    /// How far the active threads agree on a predicate or a table index.
    pub(super) fn judge(
        &mut self,
        value: &Lanes,
        is_predicate: bool,
        threads: Mask,
        weight: f64,
    ) -> BranchFacts {
        // Unrolled code asks the same question many times, of values that differ only in origin.
        let value = Lanes { unknown: Unknown { source: None, ..value.unknown }, ..*value };
        let question = Judged { value, is_predicate, threads };
        let once = match self.engine.judged.get(&question) {
            Some(&known) => known,
            None => {
                let facts = self.judge_once(&value, is_predicate, threads);
                *self.engine.judged.entry(question).or_insert(facts)
            }
        };
        let split = once.split.filter(|_| !self.engine.is_flat);
        BranchFacts { split, splitting_executions: weight * once.splitting_executions, ..once }
    }

    fn judge_once(&self, value: &Lanes, is_predicate: bool, threads: Mask) -> BranchFacts {
        let tables = &self.engine.tables;
        let decided = value.as_exact().is_some();
        let mut facts = BranchFacts {
            uniformity: Uniformity::Block,
            decided,
            split: None,
            splitting_executions: 0.0,
        };
        if tables.uniformity(value) == Uniformity::Block {
            return facts;
        }
        let mut first_seen = None;
        for warp in 0..tables.shape.warps() as usize {
            let active = tables.lanes(threads.0, warp);
            if active == 0 {
                continue;
            }
            let numbers = tables.warp(value.known, warp);
            let number = numbers[active.trailing_zeros() as usize];
            let agreeing = (0..32)
                .filter(|&lane| numbers[lane] == number)
                .fold(0, |bits, lane| bits | 1 << lane)
                & active;
            let is_open = !decided && (!is_predicate || number == UNDECIDED);
            let splits = agreeing != active
                || is_open
                    && value.unknown.varies()
                    && tables.groups(value.unknown.classes, warp, active).nth(1).is_some();
            if splits {
                facts.uniformity = Uniformity::Divergent;
                facts.splitting_executions += 1.0;
                let taken = (tables.lanes(value.known, warp) & active).count_ones();
                let split = LaneSplit { taken, not_taken: active.count_ones() - taken };
                facts.split = facts.split.or((decided && is_predicate).then_some(split));
            } else if first_seen
                .replace(number)
                .is_some_and(|earlier| earlier != number || is_open && value.unknown.per_warp)
            {
                facts.uniformity = facts.uniformity.max(Uniformity::Warp);
            }
        }
        facts
    }
}
