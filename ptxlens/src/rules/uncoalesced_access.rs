pub const PAGE: &str = "\
A warp fetches 32-byte sectors of global memory and uses little of them.

## Why it matters

A request costs one sector for each aligned 32 bytes that any lane touches. When neighbouring lanes
are far apart, most of what moves through the caches is thrown away.

## Example

    out[threadIdx.x] = in[threadIdx.x * 32];   // 32 sectors where 4 would do

Let neighbouring lanes touch neighbouring addresses: swap the indices, use a structure of arrays, or
go through shared memory.

## Severity

A warning if at least half of what is fetched goes unused, also when the neighbouring instructions
are counted. If they use the rest of the same sectors, the cache hides most of the loss, and a note
suggests the vector access that would do it in one request. A stride that is only known at run time
is a note too. Pointer parameters are taken to be aligned to 256 bytes.
";

use std::collections::{BTreeMap, BTreeSet};

use machine::{BlockShape, Cost, SECTOR_BYTES, WARP_SIZE};
use ptx_parser::{Inst, Space};
use rustc_hash::FxHashMap;
use simt::{AccessFacts, Certainty, WarpAddresses};
use ssa::{Bits, KnownBits, LinearForms};

use super::draft::{Group, Groups};
use super::{Rule, Subject};
use crate::analysis::{accesses, pattern};
use crate::report::{Finding, Severity};

/// A warning needs this many times the ideal sectors.
const WASTEFUL_RATIO: u32 = 2;
const WIDEST_VECTOR_BYTES: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Verdict {
    Wasteful,
    /// Neighbours use the rest, and could be one access of this many bytes.
    Vector(u32),
}

pub fn check(subject: &Subject<'_, '_>) -> Vec<Finding> {
    let function = subject.function;
    let global = || {
        let found = function.facts.accesses.iter().filter(|(key, _)| key.space == Some(Space::Global));
        found.map(|(key, facts)| (function.context.inst(key.inst), facts))
    };
    let mut strided = Groups::new();
    for (inst, facts) in global().filter(|(_, facts)| facts.costs.certainty() == Certainty::Unknown) {
        if let Some(culprit) = function.culprit(inst, facts).filter(|culprit| culprit.is_stride) {
            strided.add((), inst, facts.costs.totals.executions, culprit);
        }
    }
    let mut findings = strided.findings(|group| {
        let (culprit, message) = (group.detail, "the stride between lanes is only known at run time".to_owned());
        let give = culprit.parameter.map_or_else(String::new, |index| format!("; `--param {index}=VALUE` gives the figure"));
        subject
            .finding(Rule::UncoalescedAccess, Severity::Note, group.inst, message)
            .label(format!("it depends on {} (line {})", culprit.description(), culprit.inst.line()))
            .resting_on_shape(subject)
            .help(format!("unless the stride is one element, let neighbouring lanes use neighbouring addresses{give}"))
    });

    let mut suspects = global().filter(|(_, facts)| is_suspect(facts)).peekable();
    if suspects.peek().is_some() {
        let neighbours = Neighbours::new(subject, global());
        let mut groups = Groups::new();
        for (inst, facts) in suspects {
            if let Some(verdict) = neighbours.judge(inst, facts) {
                let alike = (verdict, facts.access.kind, facts.access.width_bytes, facts.costs.worst.actual);
                groups.add(alike, inst, facts.costs.totals.excess(), (facts, verdict));
            }
        }
        findings.extend(groups.findings(|group| finding(subject, group)));
    }
    findings
}

/// A handful of lanes waste too little to matter, however they are spread.
fn is_suspect(facts: &AccessFacts) -> bool {
    let Cost { actual, ideal } = facts.costs.worst;
    let totals = facts.costs.totals;
    actual >= WASTEFUL_RATIO * ideal
        && actual >= ideal + 4
        && totals.actual >= f64::from(WASTEFUL_RATIO) * totals.ideal * 0.9
}

/// The accesses of one direction whose addresses differ by constants.
struct Neighbours {
    /// For each access, its family and its constant.
    places: FxHashMap<ptx_parser::InstId, (usize, i32)>,
    /// For each family, the widest access at each constant.
    families: Vec<BTreeMap<i32, u32>>,
}

impl Neighbours {
    fn new<'a>(subject: &Subject<'_, '_>, all: impl Iterator<Item = (Inst<'a>, &'a AccessFacts)>) -> Self {
        let context = subject.function.context;
        let bits = KnownBits::new(context, [BlockShape::MAX_THREADS; 3], &|_| Bits::ANY);
        let mut forms = LinearForms::new(context, &bits);
        let mut index = FxHashMap::default();
        let mut found = Self { places: FxHashMap::default(), families: Vec::new() };
        for (inst, facts) in all {
            let Some(form) = forms.of_operand(inst, facts.access.operand) else { continue };
            // The order of the terms means nothing.
            let terms = form.terms.iter().map(|term| std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, term));
            let key = (terms.collect::<BTreeSet<_>>(), facts.access.kind.writes());
            let family = *index.entry(key).or_insert(found.families.len());
            found.families.resize_with(found.families.len().max(family + 1), BTreeMap::new);
            let width = found.families[family].entry(form.constant).or_default();
            *width = facts.access.width_bytes.max(*width);
            found.places.insert(inst.id, (family, form.constant));
        }
        found
    }

    /// `None` if the neighbours use the rest of the sectors, and no vector could do better.
    fn judge(&self, inst: Inst<'_>, facts: &AccessFacts) -> Option<Verdict> {
        let (Some(&(family, own)), Some(warp)) = (self.places.get(&inst.id), facts.example.as_deref()) else {
            return Some(Verdict::Wasteful);
        };
        let reach = SECTOR_BYTES as i32;
        let near = self.families[family].range(own.saturating_sub(reach)..=own.saturating_add(reach));
        let near: Vec<_> = near.map(|(&at, &width)| (i64::from(at - own), width)).collect();
        let (fetched, used) = sector_use(warp, &near);
        if fetched >= WASTEFUL_RATIO * used {
            return Some(Verdict::Wasteful);
        }
        let width = facts.access.width_bytes;
        let is_adjacent = near.iter().any(|&(at, _)| at.unsigned_abs() == width.into());
        let stride = pattern::stride_bytes(warp)?.unsigned_abs();
        let vector = WIDEST_VECTOR_BYTES.min(1 << stride.trailing_zeros().min(8));
        (is_adjacent && vector > width).then_some(Verdict::Vector(vector))
    }
}

/// The bytes in the sectors that a warp's access touches, and how many of them it and its
/// neighbours use. A neighbour is a distance and a width.
fn sector_use(warp: &WarpAddresses, neighbours: &[(i64, u32)]) -> (u32, u32) {
    let size = i64::from(SECTOR_BYTES);
    let offsets = || (0..WARP_SIZE).filter(|lane| warp.active >> lane & 1 != 0).map(|lane| warp.offsets[lane]);
    let mut used: BTreeMap<_, u64> = offsets().map(|at| (at.div_euclid(size), 0)).collect();
    for (offset, &(distance, width)) in offsets().flat_map(|at| neighbours.iter().map(move |near| (at, near))) {
        let at = offset.wrapping_add(distance);
        if let Some(bytes) = used.get_mut(&at.div_euclid(size)) {
            *bytes |= ((1 << width) - 1) << at.rem_euclid(size);
        }
    }
    (used.len() as u32 * SECTOR_BYTES, used.values().map(|&bytes| (bytes as u32).count_ones()).sum())
}

fn finding(subject: &Subject<'_, '_>, group: &Group<'_, (&AccessFacts, Verdict)>) -> Finding {
    let (facts, verdict) = group.detail;
    let Cost { actual, ideal } = facts.costs.worst;
    let kind = accesses::kind(facts.access).description();
    let at_least = if facts.costs.certainty() == Certainty::Exact { "" } else { "at least " };
    let stride = facts.example.as_deref().filter(|_| !facts.data_dependent).and_then(pattern::stride_bytes);
    let stride = stride.filter(|stride| stride.unsigned_abs() > facts.access.width_bytes.into());
    let (severity, message, help) = match verdict {
        Verdict::Wasteful => (
            Severity::Warning,
            format!("a global {kind} uses {}% of the sectors that it touches", 100 * ideal / actual),
            "let neighbouring lanes use neighbouring addresses, or go through shared memory".to_owned(),
        ),
        Verdict::Vector(bytes) => (
            Severity::Note,
            format!("adjacent global accesses could be one {bytes}-byte {kind}"),
            format!("use a {bytes}-byte vector type such as `float{}`, if the pointer is aligned to it", bytes.div_ceil(4)),
        ),
    };
    subject
        .finding(Rule::UncoalescedAccess, severity, group.inst, message)
        .label(format!("{at_least}{actual} sectors where {ideal} would do"))
        .note(stride.map(|stride| format!("lanes are {stride} bytes apart, and each uses {}", facts.access.width_bytes)))
        .resting_on_shape(subject)
        .help(help)
}
