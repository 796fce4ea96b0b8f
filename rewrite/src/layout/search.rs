//! Finds the layout that saves most, counting what it costs.

use std::collections::BTreeSet;

use machine::{BANK_BYTES, BANKS};

use super::Layout;
use super::workload::{Score, Workload};
use crate::{Options, Pass, Reason};

/// All the banks, side by side.
const LINE_BYTES: u32 = BANKS * BANK_BYTES;
/// The longest row that is padded. `emit`'s division is exact up to here.
pub const LONGEST_PITCH_BYTES: u32 = 1 << 14;
const PADDINGS_BYTES: [u32; 8] = [4, 8, 12, 16, 24, 32, 48, 64];
/// How many of the lanes' strides are tried as pitches.
const STRIDES: usize = 4;
/// Every candidate is scored on a small sample, and the best of each kind on a large one.
const SMALL_SAMPLE: usize = 16;
const LARGE_SAMPLE: usize = 256;
const FINALISTS: usize = 6;
/// A swizzle must beat a padding by this factor, since a padding is easier to carry to the source.
const SWIZZLE_HANDICAP: f64 = 1.02;
/// A change must save this share of the array's cost, to outweigh the model's errors.
const LEAST_GAIN: f64 = 0.05;

pub struct Search<'s> {
    pub workload: &'s Workload,
    pub options: &'s Options<'s>,
    /// The widest access.
    pub widest_bytes: u32,
    /// `None` for dynamic memory.
    pub size_bytes: Option<u64>,
    /// What any change costs, in wavefronts.
    pub fixed_price: f64,
    /// What else a layout costs, given the cost before. `None` if the array has no room for it.
    pub price: &'s dyn Fn(Layout, f64) -> Option<f64>,
}

pub struct Choice {
    pub layout: Layout,
    pub before: Score,
    pub after: Score,
}

impl Search<'_> {
    pub fn best(&self) -> Result<Choice, Reason> {
        let large = self.workload.sample(LARGE_SAMPLE);
        let small = large.sample(SMALL_SAMPLE);
        let size_bytes = self.size_bytes.unwrap_or_else(|| large.extent_bytes().min(1 << 18));
        let pads = if self.options.runs(Pass::Pad) && self.size_bytes.is_some() {
            self.pads(&large, size_bytes)
        } else {
            Vec::new()
        };
        let swizzles =
            if self.options.runs(Pass::Swizzle) { self.swizzles(size_bytes) } else { Vec::new() };

        let (before, roughly_before) = (large.score(None), small.score(None));
        let mut reason = if self.options.runs(Pass::Swizzle) || !pads.is_empty() {
            Reason::NoBetterLayout
        } else {
            Reason::CannotGrow
        };
        let mut finalists = Vec::new();
        for (candidates, handicap) in [(pads, 1.0), (swizzles, SWIZZLE_HANDICAP)] {
            let scored = candidates.into_iter().map(|layout| (small.score(Some(layout)), layout));
            let better =
                scored.filter(|(score, _)| score.machine.actual < roughly_before.machine.actual);
            let mut better: Vec<_> = better.map(|(score, layout)| (score.cost(), layout)).collect();
            better.sort_by(|a, b| a.0.total_cmp(&b.0));
            let priced = self.cheapest(&better, before.cost());
            if priced.is_empty() && !better.is_empty() && !self.options.runs(Pass::Swizzle) {
                reason = Reason::CannotGrow;
            }
            for Priced { layout, price, .. } in priced {
                let score = large.score(Some(layout));
                finalists.push(((score.cost() + price) * handicap, layout, price, score));
            }
        }
        finalists.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, layout, price, score) in finalists {
            if score.machine.actual < before.machine.actual {
                reason = Reason::NoGain;
            }
            if self.gains(before, score, price) {
                let [before, after] =
                    [None, Some(layout)].map(|layout| self.workload.score(layout));
                if self.gains(before, after, price) {
                    return Ok(Choice { layout, before, after });
                }
            }
        }
        Err(reason)
    }

    /// The candidates with the least cost and price together. They come in order of cost, so that
    /// those that cannot catch up are never priced.
    fn cheapest(&self, by_cost: &[(f64, Layout)], cost_before: f64) -> Vec<Priced> {
        let mut kept: Vec<Priced> = Vec::new();
        for &(cost, layout) in by_cost {
            if kept.get(FINALISTS - 1).is_some_and(|last| last.total <= cost) {
                break;
            }
            let Some(price) = (self.price)(layout, cost_before) else { continue };
            let total = cost + price;
            kept.insert(
                kept.partition_point(|other| other.total <= total),
                Priced { layout, price, total },
            );
            kept.truncate(FINALISTS);
        }
        kept
    }

    fn gains(&self, before: Score, after: Score, price: f64) -> bool {
        after.as_written.excess() <= before.as_written.excess()
            && after.machine_cost() + price + self.fixed_price
                < (1.0 - LEAST_GAIN) * before.machine_cost()
    }

    fn granule_bytes(&self) -> u32 {
        self.widest_bytes.max(BANK_BYTES)
    }

    fn pads(&self, workload: &Workload, size_bytes: u64) -> Vec<Layout> {
        let mut pitches: BTreeSet<u32> =
            (5..=LONGEST_PITCH_BYTES.ilog2()).map(|log| 1 << log).collect();
        for stride in workload
            .lane_strides()
            .into_iter()
            .filter(|&stride| stride <= LONGEST_PITCH_BYTES)
            .take(STRIDES)
        {
            // The second is the distance after which such rows meet the same banks again.
            pitches.extend([
                stride,
                stride << LINE_BYTES.ilog2().saturating_sub(stride.trailing_zeros()),
            ]);
        }
        pitches.retain(|&pitch| pitch <= LONGEST_PITCH_BYTES && u64::from(pitch) < size_bytes);
        let with_paddings = |pitch_bytes: u32| {
            let paddings =
                PADDINGS_BYTES.into_iter().filter(move |&padding| 2 * padding <= pitch_bytes);
            paddings.map(move |padding_bytes| Layout::Pad { pitch_bytes, padding_bytes })
        };
        pitches
            .into_iter()
            .flat_map(with_paddings)
            .filter(|layout| layout.granule_bytes() >= self.granule_bytes())
            .collect()
    }

    /// Only the bits that pick the bank are worth changing, and only by bits above those.
    fn swizzles(&self, size_bytes: u64) -> Vec<Layout> {
        let (line, top) = (LINE_BYTES.ilog2(), size_bytes.min(1 << 18).next_power_of_two().ilog2());
        let mut found = Vec::new();
        for bits in 1..=line {
            for low in self.granule_bytes().ilog2()..=line - bits {
                let shifts = (line..top).filter(|shift| shift + bits <= top);
                found.extend(shifts.map(|shift| Layout::Swizzle { shift, bits, low }));
            }
        }
        found
    }
}

struct Priced {
    layout: Layout,
    price: f64,
    total: f64,
}
