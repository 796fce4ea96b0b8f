//! What a layout costs apart from its wavefronts, put in wavefronts.

use std::collections::{BTreeMap, VecDeque};

use machine::Arch;
use ptx_parser::{InstId, Op, Space};
use rustc_hash::{FxHashMap, FxHashSet};
use simt::{AccessFacts, Site};
use ssa::{Context, Def};

use super::Layout;
use super::functions::Functions;
use super::group::Group;
use super::offset::Offsets;
use super::plan::{End, Mapping, plan};
use super::room::Room;
use super::workload::INSTRUCTION_WAVEFRONTS;

/// What a change is taken to add to each execution of an access whose addresses are unknown but
/// regular. Most lose nothing, but a stride of 31 words loses 31 to the padding that cures 32.
const REGULAR_WAVEFRONTS: f64 = 2.5;
/// Likewise where the data alone picks the addresses, which one layout suits as well as another.
const SCATTERED_WAVEFRONTS: f64 = 0.5;
/// What doubling an array costs besides occupancy, as a share of its wavefronts: it breaks ties.
const GROWTH_SHARE: f64 = 0.01;

/// How often a group's accesses run under the guessed launches.
#[derive(Default)]
pub struct Frequencies {
    executions: FxHashMap<Site, f64>,
    /// For the accesses that cannot be replayed, what any change may cost them.
    pub risks: BTreeMap<Site, f64>,
}

impl Frequencies {
    pub fn record(&mut self, functions: &Functions<'_>, site: Site, access: &AccessFacts) {
        let executions = access.costs.totals.executions;
        *self.executions.entry(site).or_default() += executions;
        let unsampled = executions - access.samples().map(|sample| sample.weight).sum::<f64>();
        if unsampled > 1e-6 * executions {
            let each = if is_regular(functions, site, access) {
                REGULAR_WAVEFRONTS
            } else {
                SCATTERED_WAVEFRONTS
            };
            *self.risks.entry(site).or_default() += unsampled * each;
        }
    }
}

/// Whether the lanes' addresses follow a pattern: each keeps to its own banks, or a parameter gives
/// the stride.
fn is_regular(functions: &Functions<'_>, at: Site, access: &AccessFacts) -> bool {
    !access.costs.unbounded
        || access.blocked_by.is_none_or(|site| {
            let inst = functions.get(site.function).inst(site.inst);
            matches!(inst.op(), Op::Mul | Op::Mad | Op::Shl | Op::Mov)
                || inst.spelling().space() == Some(Space::Param)
        }) && !is_searched(functions.get(at.function), at.inst, access.access.operand)
}

/// Whether comparisons of shared data steer the address, as in a search or a merge. The analysis
/// names only the first unknown in an address, and there that is often a bound from a parameter.
fn is_searched(context: &Context<'_>, access: InstId, operand: usize) -> bool {
    const MOST_STEPS: usize = 1024;
    let ssa = context.ssa();
    let start = ssa.address(context.inst(access), operand).map(|value| (value, false));
    let (mut pending, mut seen) = (VecDeque::from_iter(start), FxHashSet::default());
    while let Some((value, is_compared)) = pending.pop_front().filter(|_| seen.len() < MOST_STEPS) {
        if !seen.insert((value, is_compared)) {
            continue;
        }
        match ssa[value].def {
            Def::Phi(id) => {
                pending.extend(ssa[id].inputs.iter().map(|&(_, input)| (input, is_compared)));
            }
            Def::Inst(id) => {
                let inst = context.inst(id);
                if is_compared
                    && inst.op() == Op::Ld
                    && inst.spelling().space() == Some(Space::Shared)
                {
                    return true;
                }
                let is_compared = is_compared || inst.op() == Op::Setp;
                pending.extend(ssa.uses(inst).iter().map(|&used| (used, is_compared)));
            }
            Def::Entry => {}
        }
    }
    false
}

pub struct Pricer<'p> {
    pub arch: &'p Arch,
    pub group: &'p Group<'p>,
    /// By root.
    pub rooms: &'p BTreeMap<usize, Room<'p>>,
    pub functions: &'p [Offsets<'p>],
    pub frequencies: &'p Frequencies,
}

impl Pricer<'_> {
    /// The members' sizes; none for dynamic memory.
    pub fn sizes(&self) -> impl Iterator<Item = u64> {
        self.group
            .members
            .iter()
            .filter_map(|member| member.array.variable.bytes)
            .map(|bytes| bytes.min(1 << 30))
    }

    /// `None` if there is no room for the layout.
    pub fn mapping(&self, layout: Layout) -> Option<Mapping> {
        let allows = |root| self.rooms[root].allows(self.group, &|bytes| layout.size_for(bytes));
        let end = match (layout, self.sizes().min()) {
            (Layout::Swizzle { .. }, None) => End::AtDynamicSize,
            (_, Some(_)) if self.group.roots.iter().all(allows) => End::Nowhere,
            (Layout::Swizzle { .. }, Some(bytes)) => End::AtSize(bytes as u32),
            (Layout::Pad { .. }, _) => return None,
        };
        Some(Mapping { layout, end })
    }

    /// For each root that is a kernel, the warps on an SM before and after.
    pub fn occupancies(&self, mapping: Mapping) -> impl Iterator<Item = (usize, [u32; 2])> {
        self.group.roots.iter().filter_map(move |&root| {
            let warps = |resize: &dyn Fn(u64) -> u64| {
                self.rooms[&root].warps_per_sm(self.arch, self.group, resize)
            };
            Some((root, [warps(&|bytes| bytes)?, warps(&|bytes| mapping.size_for(bytes))?]))
        })
    }

    /// What any change costs.
    pub fn fixed_price(&self) -> f64 {
        self.frequencies.risks.values().sum()
    }

    /// Losing a share of the warps costs that share of `cost_before`.
    pub fn price(&self, layout: Layout, cost_before: f64) -> Option<f64> {
        let mapping = self.mapping(layout)?;
        let mut instructions = 0.0;
        for offsets in self.functions {
            for (spot, step) in offsets.spots.iter().zip(plan(offsets, mapping)) {
                let runs = self
                    .frequencies
                    .executions
                    .get(&Site { function: offsets.context.id(), inst: spot.inst });
                instructions +=
                    runs.map_or(0.0, |runs| runs * step.machine_instructions(spot, mapping));
            }
        }
        let lost = |(_, [before, after]): (usize, [u32; 2])| {
            f64::from(before.saturating_sub(after)) / f64::from(before.max(1))
        };
        let lost_warps = self.occupancies(mapping).map(lost).fold(0.0, f64::max);
        let growth = |bytes: u64| (mapping.size_for(bytes) - bytes) as f64 / bytes.max(1) as f64;
        let growth = self.sizes().max().map_or(0.0, growth);
        Some(
            INSTRUCTION_WAVEFRONTS * instructions
                + cost_before * (lost_warps + GROWTH_SHARE * growth),
        )
    }
}
