//! Judges the model by the measurements.

use machine::Cost;

use super::class::{Class, Kind};
use super::measure::{Measured, Sample};
use crate::Section;

/// Covers the barriers and the clock reads around the timed loop.
const CLOCK_TOLERANCE_CYCLES: f64 = 0.25;

/// A measurement that the model is held to.
#[derive(Clone, Copy, Debug)]
enum Judge {
    /// Nsight Compute's wavefronts or sectors.
    Profiler,
    /// Nsight Compute's ideal for them.
    ProfilerIdeal,
    /// One wavefront takes one cycle.
    Clock,
}

impl Judge {
    /// `None` where this judge has no measurement.
    fn agrees(self, class: Class, model: Cost, sample: &Sample) -> Option<bool> {
        Some(match self {
            // The model does not see a copy's source, so it claims only a lower bound.
            Self::Profiler if matches!(class.kind, Kind::AsyncCopy { .. }) => {
                sample.profiled?.actual >= model.actual
            }
            Self::Profiler => sample.profiled?.actual == model.actual,
            Self::ProfilerIdeal => sample.profiled?.ideal == model.ideal,
            Self::Clock => {
                (sample.cycles? - f64::from(model.actual)).abs() <= CLOCK_TOLERANCE_CYCLES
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
        let (name, counter) = (class.name(), or_dash(*counted_wavefronts));
        section.row(&[
            &name,
            &class.width_bytes,
            &samples.len(),
            &profiler,
            &ideal,
            &clock,
            &total,
            &counter,
        ]);
    }
    section
}

/// Counts the samples on which `judge` agrees with the model, and reports the others.
fn agreements(
    judge: Judge,
    class: Class,
    samples: &[Sample],
    section: &mut Section,
) -> Option<u32> {
    let mut agreed = 0;
    for sample in samples {
        let Sample { pattern, profiled, cycles } = sample;
        let model = class.model(pattern);
        if judge.agrees(class, model, sample)? {
            agreed += 1;
        } else {
            section.disagree(format!(
                "{judge:?} on {} of {} bytes at {pattern}: model {model:?}, profiler {profiled:?}, cycles {cycles:.2?}",
                class.name(),
                class.width_bytes,
            ));
        }
    }
    Some(agreed)
}

fn or_dash(count: Option<u32>) -> String {
    count.map_or("-".into(), |count| count.to_string())
}

#[cfg(test)]
mod tests {
    use super::super::pattern::Pattern;
    use super::*;

    /// The disagreements about a 32-way conflict, given these measurements.
    fn disagreements(profiled: Option<Cost>, cycles: Option<f64>) -> usize {
        let offsets = std::array::from_fn(|lane| lane as u32 * 128);
        let sample = Sample { pattern: Pattern { offsets, active: u32::MAX }, profiled, cycles };
        let class = Class { kind: Kind::Load, width_bytes: 4 };
        compare(&[Measured { class, samples: vec![sample], counted_wavefronts: None }])
            .disagreements()
    }

    #[test]
    fn each_judge_can_contradict_the_model() {
        let cost = |actual, ideal| Some(Cost { actual, ideal });
        assert_eq!(disagreements(cost(32, 1), Some(32.05)), 0);
        assert_eq!(disagreements(cost(31, 1), Some(32.05)), 1);
        assert_eq!(disagreements(cost(32, 2), None), 1);
        assert_eq!(disagreements(None, Some(33.0)), 1);
    }
}
