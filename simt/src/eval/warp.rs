//! Instructions through which the lanes of a warp exchange values.

use machine::WARP_SIZE;
use ptx_parser::{Flag, Inst, Op, Operand};

use super::{Evaluator, Results};
use crate::Uniformity;
use crate::lanes::{Known, Lanes, Spread, Unknown};

impl Evaluator<'_> {
    /// `None` where the results can differ in every lane.
    pub(super) fn collective(&mut self, inst: Inst<'_>) -> Option<Results> {
        let per_warp = self.origin(inst, Uniformity::Warp);
        let divergent = self.origin(inst, Uniformity::Divergent);
        // Under a divergent branch a warp may come in several parts, which meet again later.
        let by_presence = if self.control < Uniformity::Divergent { per_warp } else { divergent };
        // Lanes with different masks take part in different operations.
        let by_mask = |this: &mut Self| match inst.spelling().has(Flag::Sync) {
            true => {
                let mask = this.operand(inst, inst.operands().len() - 1);
                let of_mask = this.tables.spread(&mask);
                this.tables.combine(per_warp, of_mask)
            }
            false => by_presence,
        };
        let (first, second) = match inst.op() {
            Op::Activemask => (by_presence, divergent),
            Op::BarRed if inst.operands().len() == 3 => {
                (self.origin(inst, Uniformity::Block), divergent)
            }
            Op::BarRed => (per_warp, divergent),
            Op::Vote | Op::Redux | Op::MatchAll => (by_mask(self), by_mask(self)),
            Op::Elect => (by_mask(self), divergent),
            Op::MatchAny if self.control < Uniformity::Divergent => {
                let of_inputs = self.inputs(inst);
                (self.tables.combine(per_warp, of_inputs), divergent)
            }
            Op::Shfl => {
                let of_mask = by_mask(self);
                let value = self.shuffle(inst, of_mask)?;
                return Some(
                    std::iter::once(value)
                        .chain(inst.defs().iter().skip(1).map(|&reg| self.opaque(reg, divergent)))
                        .collect(),
                );
            }
            _ => return None,
        };
        let written = inst.elements(0).iter().zip([first, second]);
        Some(written.filter_map(|(to, spread)| Some(self.opaque(to.as_reg()?, spread))).collect())
    }

    fn shuffle(&mut self, inst: Inst<'_>, of_mask: Spread) -> Option<Lanes> {
        if inst.elements(0).first() == Some(&Operand::Sink) {
            return None;
        }
        let [value, lane, limits] = [1, 2, 3].map(|index| self.operand(inst, index));
        let is_indexed = inst.spelling().has_word("idx");
        // Under a divergent branch the other lanes may be at another shuffle, offering other values.
        let offered_here = self.control < Uniformity::Divergent
            && inst.guard().is_none()
            && of_mask.uniformity() < Uniformity::Divergent;
        if offered_here && self.tables.uniformity(&value) < Uniformity::Divergent {
            return Some(value);
        }
        let whole_warps = self.tables.threads().is_multiple_of(WARP_SIZE);
        if let (Some(lane), Some(limits), true) =
            (lane.as_exact(), limits.as_constant(), whole_warps)
        {
            let mode = ["up", "down", "bfly", "idx"]
                .into_iter()
                .position(|mode| inst.spelling().has_word(mode))?;
            let sources = self.tables.tabulate(32, |tables, t| {
                source_lane(mode, t % WARP_SIZE, tables.at(lane, t), limits)
            });
            let of_sources = self.tables.spread_of_known(sources);
            let spread = self.tables.combine(of_mask, of_sources);
            if !offered_here {
                return Some(Lanes::opaque(spread));
            }
            let from = |tables: &crate::lanes::Tables, t: usize| {
                tables.at(value.known, t - t % WARP_SIZE + tables.at(sources, t) as usize)
            };
            let known: Known = self.tables.tabulate(32, from);
            let moved = Unknown::new(
                Spread { source: value.unknown.source, ..spread },
                value.unknown.varying_zeros,
            );
            let staying = Unknown {
                per_warp: value.unknown.per_warp,
                ..Unknown::new(
                    Spread { source: value.unknown.source, ..Spread::NONE },
                    value.unknown.uniform_zeros,
                )
            };
            return Some(Lanes { known, unknown: self.tables.plus(moved, staying), ..value });
        }
        let whole_segment = limits.as_constant().is_some_and(|limits| limits & 0x1f1f == 0x1f);
        (is_indexed && whole_segment).then(|| {
            let of_lane = self.tables.spread(&lane);
            Lanes::opaque(self.tables.combine(of_mask, of_lane))
        })
    }
}

/// The lane that `lane` reads from. `mode` counts up, down, butterfly, indexed.
fn source_lane(mode: usize, lane: usize, operand: i64, limits: i64) -> i64 {
    let (lane, operand) = (lane as i64, operand & 31);
    let segment = limits >> 8 & 31;
    let limit = lane & segment | limits & 31 & !segment;
    let source =
        [lane - operand, lane + operand, lane ^ operand, lane & segment | operand & !segment][mode];
    let in_range = if mode == 0 { source >= limit } else { source <= limit };
    if in_range { source } else { lane }
}
