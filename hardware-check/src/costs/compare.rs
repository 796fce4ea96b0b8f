//! Judges the model by the measurements.
//!
//! The hardware's counter and the clock are the GPU itself. Nsight Compute's figures for each
//! instruction come from a model of its own, which they contradict for some wide loads. So there,
//! and where its ideal is defined differently, a difference is counted but is no disagreement.

use std::cmp::Ordering;

use machine::{BANK_BYTES, BANKS, SECTOR_BYTES};

use super::class::{Class, Kind, Source};
use super::measure::{Measured, Sample};
use crate::Section;

/// Covers the barriers and the clock reads around the timed loop.
const CLOCK_TOLERANCE_CYCLES: f64 = 0.25;
/// Long accesses have read up to 3% short, since other warps start before the first clock read.
const CLOCK_SHORTFALL: f64 = 0.04;

/// A measurement of each probe that the model is held to.
#[derive(Clone, Copy, Debug)]
enum Judge {
    /// Nsight Compute's wavefronts or sectors.
    Profiler,
    /// Nsight Compute's ideal for them.
    ProfilerIdeal,
    /// A wavefront takes one cycle, but an access takes at least a cycle for each of its phases.
    Clock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Equal,
    /// A difference that `docs/hardware.md` describes.
    Explained,
    Contradicts,
}

impl Verdict {
    fn of(is_equal: bool, is_explained: bool) -> Self {
        match (is_equal, is_explained) {
            (true, _) => Self::Equal,
            (false, true) => Self::Explained,
            (false, false) => Self::Contradicts,
        }
    }

    /// On a count of wavefronts or sectors.
    fn of_count(class: Class, measured: u32, model: u32) -> Self {
        let order = measured.cmp(&model);
        // The model does not see a copy's source, which can only add to the cost.
        let is_scattered = matches!(class.kind, Kind::AsyncCopy { source: Source::Scattered, .. });
        Self::of(order == Ordering::Equal, is_scattered && order == Ordering::Greater)
    }
}

/// `cp.async.cg` does not write through the pipeline that the profiler's figures describe.
fn is_visible(class: Class) -> bool {
    !matches!(class.kind, Kind::AsyncCopy { bypass_l1: true, .. })
}

impl Judge {
    /// `None` where this judge has no measurement.
    fn verdict(self, class: Class, sample: &Sample) -> Option<Verdict> {
        let model = class.model(&sample.pattern);
        let profiled = sample.profiled.filter(|_| is_visible(class));
        Some(match self {
            Self::Profiler if class.kind == Kind::Load && class.width_bytes > BANK_BYTES => {
                Verdict::of(profiled?.actual == model.actual, true)
            }
            Self::Profiler => Verdict::of_count(class, profiled?.actual, model.actual),
            Self::ProfilerIdeal => {
                // It packs the bytes of the active lanes, whether or not they are the same bytes.
                let unit_bytes = if class.is_global() { SECTOR_BYTES } else { BANKS * BANK_BYTES };
                let bytes = sample.pattern.active.count_ones() * class.width_bytes;
                let passes = class.passes();
                let packed = (passes * bytes.div_ceil(unit_bytes)).min(profiled?.actual);
                Verdict::of(profiled?.ideal == model.ideal, profiled?.ideal == packed)
            }
            Self::Clock => {
                let expected = f64::from(model.actual.max(class.phases(&sample.pattern)));
                let least = expected - CLOCK_TOLERANCE_CYCLES.max(expected * CLOCK_SHORTFALL);
                let allowed = least..=expected + CLOCK_TOLERANCE_CYCLES;
                Verdict::of(allowed.contains(&sample.cycles?), false)
            }
        })
    }
}

pub fn compare(measured: &[Measured]) -> Section {
    let header = [
        "instruction",
        "bytes",
        "probes",
        "profiler",
        "its ideal",
        "clock",
        "model total",
        "counter",
    ];
    let mut section =
        Section::new("Wavefronts and sectors: probes on which each judge agrees", &header);
    for Measured { class, samples, counted_wavefronts } in measured {
        let [profiler, ideal, clock] = [Judge::Profiler, Judge::ProfilerIdeal, Judge::Clock]
            .map(|judge| or_dash(agreements(judge, *class, samples, &mut section)));
        let total: u32 = samples.iter().map(|sample| class.model(&sample.pattern).actual).sum();
        let (name, width) = (class.name(), class.width_bytes);
        let counted = counted_wavefronts.filter(|_| is_visible(*class));
        let counter = or_dash(counted);
        if counted.is_some_and(|n| Verdict::of_count(*class, n, total) == Verdict::Contradicts) {
            section.disagree(format!("Counter on {name} of {width} bytes: {counter}, not {total}"));
        }
        section.row(&[&name, &width, &samples.len(), &profiler, &ideal, &clock, &total, &counter]);
    }
    section
}

/// Counts the samples on which `judge` gives the model's figure, and reports contradictions.
fn agreements(
    judge: Judge,
    class: Class,
    samples: &[Sample],
    section: &mut Section,
) -> Option<u32> {
    let mut agreed = 0;
    for sample in samples {
        let Sample { pattern, profiled, cycles } = sample;
        match judge.verdict(class, sample)? {
            Verdict::Equal => agreed += 1,
            Verdict::Explained => {}
            Verdict::Contradicts => section.disagree(format!(
                "{judge:?} on {} of {} bytes at {pattern}: model {:?}, profiler {profiled:?}, cycles {cycles:.2?}",
                class.name(),
                class.width_bytes,
                class.model(pattern),
            )),
        }
    }
    Some(agreed)
}

fn or_dash(count: Option<u32>) -> String {
    count.map_or("-".into(), |count| count.to_string())
}

#[cfg(test)]
mod tests {
    use machine::Cost;

    use super::super::measure::patterns;
    use super::super::pattern::Pattern;
    use super::*;

    /// The disagreements about a 32-way conflict, given these measurements.
    fn disagreements(profiled: Option<Cost>, cycles: Option<f64>, counted: Option<u32>) -> usize {
        let offsets = std::array::from_fn(|lane| lane as u32 * 128);
        let sample = Sample { pattern: Pattern { offsets, active: u32::MAX }, profiled, cycles };
        let class = Class { kind: Kind::Load, width_bytes: 4 };
        compare(&[Measured { class, samples: vec![sample], counted_wavefronts: counted }])
            .disagreements()
    }

    #[test]
    fn each_judge_can_contradict_the_model() {
        let cost = |actual, ideal| Some(Cost { actual, ideal });
        assert_eq!(disagreements(cost(32, 1), Some(32.05), Some(32)), 0);
        assert_eq!(disagreements(cost(31, 1), Some(32.05), None), 1);
        assert_eq!(disagreements(cost(32, 2), None, None), 1);
        assert_eq!(disagreements(None, Some(33.0), None), 1);
        assert_eq!(disagreements(None, Some(30.0), None), 1);
        assert_eq!(disagreements(None, None, Some(33)), 1);
    }

    /// One total stands for the hundreds of probes that seed 1 gives an instruction.
    #[test]
    fn the_model_gives_the_totals_that_an_h100_counted() {
        let rows: Vec<&str> = include_str!("h100_counter.tsv").lines().skip(1).collect();
        assert_eq!(rows.len(), 32);
        for row in rows {
            let is_meant =
                |c: &Class| row.starts_with(&format!("{}\t{}\t", c.name(), c.width_bytes));
            let class = Class::all(90).into_iter().find(is_meant).unwrap();
            let total: u32 = patterns(class, 1).iter().map(|p| class.model(p).actual).sum();
            assert!(row.ends_with(&format!("\t{total}")), "{row}: the model says {total}");
        }
    }
}
