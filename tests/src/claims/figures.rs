//! Claims about accesses, branches and loops.

use cfg::{BlockId, LoopId};
use emulator::lanes;
use machine::Cost;
use ptx_parser::{FuncId, Inst, InstId, Op, Space};
use rustc_hash::{FxHashMap, FxHashSet};
use simt::{AccessFacts, AccessKey, Facts, Misalignment, Trips, Uniformity};
use ssa::Context;

use super::{Claim, Findings, Moment};

/// The extremes of a run.
#[derive(Default)]
pub struct Seen {
    costs: FxHashMap<(FuncId, InstId, Space), u32>,
    /// How many lanes jumped and how many did not.
    splits: FxHashSet<(FuncId, InstId, [u32; 2])>,
    trips: FxHashMap<(FuncId, LoopId), u64>,
    /// Each warp's visits to blocks, by their points.
    visits: FxHashSet<(u32, u64)>,
    /// For each block that ran, whether a warp's lanes always came to it together. They need not
    /// where paths join before their post-dominator, and then a figure is only a limit.
    together: FxHashMap<(FuncId, BlockId), bool>,
}

fn accesses_of(facts: &Facts, inst: InstId) -> impl Iterator<Item = (&AccessKey, &AccessFacts)> {
    let first = AccessKey { inst, operand: 0, space: None };
    facts.accesses.range(first..).take_while(move |(key, _)| key.inst == inst)
}

impl Moment<'_> {
    pub(super) fn judge_figures(&mut self, seen: &mut Seen) {
        let (context, facts, step) = (self.subject.context, self.subject.facts, self.step);
        let (flow, inst) = (context.flow(), context.inst(step.site.inst));
        let block = flow.cfg.block_of(inst.id);
        if self.frame.entered {
            let is_expected = facts.frequency.get(block).is_some_and(|&often| often > 0.0);
            self.findings.check(Claim::Unreachable, step.site.line, is_expected, || {
                format!("lanes {:#x} of warp {} are here", step.active, step.warp)
            });
            let point = self.frame.point(step.active.trailing_zeros() as usize, step.site);
            *seen.together.entry((context.id(), block)).or_insert(true) &=
                seen.visits.insert((step.warp, point));
            flow.loops.headed_by(block).into_iter().for_each(|id| self.judge_trips(id, seen));
        }
        for (space, cost) in [(Space::Shared, step.wavefronts), (Space::Global, step.sectors)] {
            cost.into_iter().for_each(|cost| self.judge_cost(inst, space, cost, seen));
        }
        let of_branch = facts.branches.get(&inst.id).map(|branch| branch.uniformity);
        if let Some(level) = of_branch.or(facts.syncs.get(&inst.id).map(|sync| sync.guard))
            && !step.returned
        {
            self.judge_branch(inst, level);
            let sides = [step.executed, step.active & !step.executed].map(u32::count_ones);
            seen.splits.insert((context.id(), inst.id, sides));
        }
    }

    fn judge_trips(&mut self, id: LoopId, seen: &mut Seen) {
        let Some(&Trips::Known(limit)) = self.subject.facts.trips.get(&id) else { return };
        let counts = lanes(self.step.active).map(|lane| self.frame.iterations[id.index()][lane]);
        let most = seen.trips.entry((self.step.site.function, id)).or_default();
        *most = counts.fold(*most, u64::max);
        self.findings.check(Claim::Trips, self.step.site.line, *most <= limit, || {
            format!("{most} iterations, not {limit}")
        });
    }

    fn judge_cost(&mut self, inst: Inst<'_>, space: Space, cost: Cost, seen: &mut Seen) {
        let (site, entries) = (self.step.site, || accesses_of(self.subject.facts, inst.id));
        let most = seen.costs.entry((site.function, inst.id, space)).or_default();
        *most = cost.actual.max(*most);
        let is_untraced = entries().any(|(key, _)| key.space.is_none());
        // Parameters and constants are in the emulator's global memory, but have no sectors.
        let is_uncounted = |space| matches!(space, Some(Space::Param | Space::Const));
        if is_untraced
            || inst.access().is_none_or(|access| is_uncounted(access.space))
            || entries().any(|(key, _)| is_uncounted(key.space))
        {
            return;
        }
        let costs = entries().find(|(key, _)| key.space == Some(space)).map(|(_, it)| &it.costs);
        if costs.is_none_or(|costs| !costs.unbounded) {
            let limit = costs.map_or(0, |costs| costs.most.actual);
            self.findings.check(Claim::CostLimit, site.line, cost.actual <= limit, || {
                format!("{space:?} costs {} in warp {}, over {limit}", cost.actual, self.step.warp)
            });
        }
    }

    fn judge_branch(&mut self, inst: Inst<'_>, level: Uniformity) {
        let (frame, step) = (&*self.frame, self.step);
        let is_defined = |(reg, readers): (ptx_parser::Reg, u32)| {
            readers & !frame.registers[reg.index()].defined == 0
        };
        let cfg = &self.subject.context.flow().cfg;
        let targets: Vec<_> = cfg.jump_targets(inst).collect();
        if level == Uniformity::Divergent || !step.reads().all(is_defined) {
            return;
        }
        let way = |lane: usize| match inst.operand(0).as_reg() {
            _ if step.executed >> lane & 1 == 0 => u64::MAX,
            Some(index) if inst.op() == Op::BrxIdx => {
                targets[step.register(index)[lane] as usize].index() as u64
            }
            _ => 0,
        };
        let point = |lane| frame.point(lane, (step.site, "branch"));
        let holds = !step.split && self.agreement.holds(level, step.active, point, way);
        self.findings.check(Claim::UniformBranch, step.site.line, holds, || {
            let (warp, active, executed) = (step.warp, step.active, step.executed);
            format!("{level:?}, but of lanes {active:#x} in warp {warp}, {executed:#x} take it")
        });
    }
}

impl Seen {
    /// After a whole run in which no run-time guard stopped a lane.
    pub fn judge_promises(&self, context: &Context<'_>, facts: &Facts, findings: &mut Findings) {
        let (function, line) = (context.id(), |inst| context.inst(inst).line());
        let is_whole = |inst| {
            let block = context.flow().cfg.block_of(inst);
            self.together.get(&(function, block)) == Some(&true) && !facts.budget_exhausted
        };
        for (key, access) in facts.accesses.iter().filter(|(key, _)| is_whole(key.inst)) {
            let is_sound =
                access.misalignment == Misalignment::NoneSeen && access.wrong_space.is_none();
            findings.check(Claim::Fault, line(key.inst), is_sound, || "it did not trap".into());
            let Some(space @ (Space::Shared | Space::Global)) = key.space else { continue };
            let Some(&most) = self.costs.get(&(function, key.inst, space)) else { continue };
            findings.check(Claim::CostReached, line(key.inst), most >= access.costs.least, || {
                format!("{space:?} costs {most} at most, under {}", access.costs.least)
            });
        }
        for (&inst, branch) in facts.branches.iter().filter(|(inst, _)| is_whole(**inst)) {
            let Some(split) = branch.split else { continue };
            let was_seen = self.splits.contains(&(function, inst, [split.taken, split.not_taken]));
            findings.check(Claim::LaneSplit, line(inst), was_seen, || format!("no {split:?}"));
        }
        for (&id, &trips) in facts.trips.iter() {
            let (Trips::Known(count), Some(&most)) = (trips, self.trips.get(&(function, id)))
            else {
                continue;
            };
            let first = context.insts(context.flow().loops[id].header).next();
            findings.check(Claim::Trips, first.map_or(0, Inst::line), most == count, || {
                format!("{most} iterations, not {count}")
            });
        }
    }
}
