//! Live ranges: where in the text each register is live, with its holes.

use cfg::{Adjacency, Flow};
use index_vec::{IndexVec, index_vec};
use ptx_parser::{Body, InstId, Reg};

use crate::Liveness;
use crate::in_flight::held_registers;
use crate::sets::killed;

/// The register is live just before each instruction from `first` to `last`, in text order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    pub first: InstId,
    pub last: InstId,
}

#[derive(Debug)]
pub struct LiveRanges {
    segments: Adjacency<Reg, Segment>,
}

impl LiveRanges {
    pub fn new(body: &Body<'_>, flow: &Flow, liveness: &Liveness) -> Self {
        let mut pieces = Vec::new();
        // Going backwards through a block: the last instruction of each open segment.
        let mut open: IndexVec<Reg, Option<InstId>> = index_vec![None; body.registers.len()];
        for &block in flow.loops.order() {
            let Some(first) = flow.cfg.insts(block).next() else { continue };
            let last = flow.cfg.insts(block).next_back();
            flow.cfg
                .successors(block)
                .flat_map(|to| liveness.live_in(to))
                .for_each(|reg| open[reg] = last);
            for inst in flow.cfg.insts(block).rev().map(|id| body.inst(id)) {
                for &reg in killed(inst) {
                    let last = open[reg].take().filter(|&last| last > inst.id);
                    pieces.extend(last.map(|last| (reg, Segment { first: inst.id + 1, last })));
                }
                inst.uses().iter().for_each(|&reg| _ = open[reg].get_or_insert(inst.id));
            }
            for reg in liveness.live_in(block) {
                pieces.extend(open[reg].take().map(|last| (reg, Segment { first, last })));
            }
        }
        for (inst, registers) in held_registers(body, flow) {
            pieces.extend(
                registers.into_iter().map(|reg| (reg, Segment { first: inst, last: inst })),
            );
        }
        pieces.sort_unstable();
        pieces.dedup_by(|(reg, next), (kept_reg, kept)| {
            let touches = reg == kept_reg && next.first <= kept.last + 1;
            if touches {
                kept.last = kept.last.max(next.last);
            }
            touches
        });
        Self { segments: Adjacency::new(body.registers.len(), &pieces) }
    }

    /// In order, and never touching.
    pub fn segments(&self, reg: Reg) -> &[Segment] {
        &self.segments[reg]
    }

    pub fn is_live_before(&self, inst: InstId, reg: Reg) -> bool {
        let segments = self.segments(reg);
        let at = segments.partition_point(|segment| segment.last < inst);
        segments.get(at).is_some_and(|segment| segment.first <= inst)
    }
}
