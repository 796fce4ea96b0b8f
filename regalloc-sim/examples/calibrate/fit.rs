//! Coordinate descent on the model's constants, from round numbers.

use ptxlens_regalloc_sim::{Model, Spread};

use crate::labels::Sample;
use crate::score::{quantile, step};

/// Not the fitted model, which has seen the library that is being left out.
const START: Model = Model {
    frugal_overhead: 4.0,
    eager_overhead: 8.0,
    small_kernel_slope: 2.0,
    eagerness: 1.0,
    budget_eagerness: 1.0,
    budget_slope: 1.0,
    pull: 0.0,
    call_overhead: 4.0,
    squeeze: 0.0,
    spill_bytes_per_register: 4.0,
    least_spill_bytes: 16.0,
    spread: Spread { low: 1.0, high: 1.0 },
    budget_spread: Spread { low: 1.0, high: 1.0 },
};

/// A constant, and the first step to try.
type Knob = (fn(&mut Model) -> &mut f64, f64);

const COUNT_KNOBS: [Knob; 8] = [
    (|model| &mut model.eager_overhead, 2.0),
    (|model| &mut model.frugal_overhead, 2.0),
    (|model| &mut model.small_kernel_slope, 0.4),
    (|model| &mut model.eagerness, 0.2),
    (|model| &mut model.budget_eagerness, 0.2),
    (|model| &mut model.budget_slope, 0.08),
    (|model| &mut model.pull, 0.08),
    (|model| &mut model.call_overhead, 2.0),
];
const SPILL_KNOB: [Knob; 1] = [(|model| &mut model.squeeze, 4.0)];
const BYTE_KNOBS: [Knob; 2] = [
    (|model| &mut model.spill_bytes_per_register, 4.0),
    (|model| &mut model.least_spill_bytes, 16.0),
];

/// A count that is further off than this, as a log ratio, is missed for a reason that no constant
/// will mend.
const WORST_ERROR: f64 = 0.6;
const WRONG_STEP: f64 = 0.1;
/// What a warning of a spill that does not happen costs, in missed spills. Those still get a note.
const FALSE_ALARM: f64 = 20.0;

pub fn fit(samples: &[&Sample]) -> Model {
    let log_error = |predicted: u32, real: u32| (f64::from(predicted) / f64::from(real)).ln().abs();
    let mut model = descend(START, &COUNT_KNOBS, samples, |sample, model| {
        let predicted = sample.predict(model).registers;
        log_error(predicted, sample.registers).min(WORST_ERROR)
            + WRONG_STEP * f64::from(step(predicted) != step(sample.registers))
    });
    model = descend(model, &SPILL_KNOB, samples, |sample, model| {
        match (sample.predict(model).spill_bytes, sample.spill_bytes) {
            (1.., 0) => FALSE_ALARM,
            (0, 1..) => 1.0,
            _ => 0.0,
        }
    });
    let spills =
        |sample: &&Sample| sample.spill_bytes > 0 && sample.predict(&model).spill_bytes > 0;
    let spilling: Vec<_> = samples.iter().copied().filter(spills).collect();
    model = descend(model, &BYTE_KNOBS, &spilling, |sample, model| {
        log_error(sample.predict(model).spill_bytes, sample.spill_bytes)
    });
    Model {
        spread: spread(samples, &model, false),
        budget_spread: spread(samples, &model, true),
        ..model
    }
}

fn descend(
    mut best: Model,
    knobs: &[Knob],
    samples: &[&Sample],
    loss: impl Fn(&Sample, &Model) -> f64,
) -> Model {
    let total = |model: &Model| samples.iter().map(|s| s.weight * loss(s, model)).sum::<f64>();
    let mut lowest = total(&best);
    let nudge = |mut model: Model, (constant, step): &Knob, by: f64| {
        *constant(&mut model) += by * step;
        model
    };
    // Counts are whole numbers, so one constant alone often cannot leave a plateau that two can.
    let pairs = knobs.iter().enumerate().flat_map(|(i, a)| knobs[i..].iter().map(move |b| (a, b)));
    for scale in [0.5, 0.25, 0.125] {
        let mut improved = true;
        while std::mem::take(&mut improved) {
            for (a, b) in pairs.clone() {
                for (x, y) in [(1.0, 0.0), (-1.0, 0.0), (1.0, -1.0), (-1.0, 1.0)] {
                    let trial = nudge(nudge(best, a, x * scale), b, y * scale);
                    let loss = total(&trial);
                    if loss < lowest {
                        (best, lowest, improved) = (trial, loss, true);
                    }
                }
            }
        }
    }
    best
}

fn spread(samples: &[&Sample], model: &Model, is_budget: bool) -> Spread {
    let alike = samples.iter().filter(|sample| sample.cap.is_budget == is_budget);
    let counts = alike.map(|sample| (sample, sample.predict(model).registers));
    let below_cap = counts.filter(|(sample, predicted)| *predicted < sample.cap.registers);
    let mut ratios: Vec<_> = below_cap
        .map(|(sample, predicted)| f64::from(sample.registers) / f64::from(predicted))
        .collect();
    Spread { low: quantile(&mut ratios, 0.05), high: quantile(&mut ratios, 0.95) }
}
