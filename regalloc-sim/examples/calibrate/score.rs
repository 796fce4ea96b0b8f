//! Predictions against measurements.

use machine::Arch;
use ptxlens_regalloc_sim::{Ladder, Prediction};

use crate::labels::Sample;

/// The warps of 256-thread blocks that fit on sm_80, which tells the most steps apart.
pub fn step(registers: u32) -> u32 {
    Ladder::of_threads(Arch::nearest(80), 256, registers).at(registers).warps
}

pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get((values.len() as f64 * share) as usize).copied().unwrap_or(f64::NAN)
}

pub fn accuracy(name: &str, rows: &[(&Sample, Prediction)]) {
    let error = |(sample, predicted): &(&Sample, Prediction)| {
        100.0 * f64::from(predicted.registers.abs_diff(sample.registers))
            / f64::from(sample.registers)
    };
    let mut errors: Vec<_> = rows.iter().map(error).collect();
    let percent = |holds: fn(u32, &Prediction) -> bool| {
        let count =
            rows.iter().filter(|(sample, predicted)| holds(sample.registers, predicted)).count();
        100.0 * count as f64 / rows.len() as f64
    };
    println!(
        "| {name} | {} | {:.1}% | {:.1}% | {:.0}% | {:.0}% |",
        rows.len(),
        quantile(&mut errors, 0.5),
        quantile(&mut errors, 0.9),
        percent(|real, predicted| step(real) == step(predicted.registers)),
        percent(|real, predicted| (predicted.low..=predicted.high).contains(&real)),
    );
}

pub fn spills(name: &str, rows: &[(&Sample, Prediction)]) {
    let bytes =
        || rows.iter().map(|(sample, predicted)| (sample.spill_bytes, predicted.spill_bytes));
    let both = bytes().filter(|&(real, predicted)| real > 0 && predicted > 0);
    let tight = || {
        rows.iter().filter(|(sample, predicted)| {
            predicted.spill_bytes == 0 && predicted.needed > sample.cap.registers
        })
    };
    let mut factors: Vec<_> =
        both.map(|(a, b)| f64::from(a.max(b)) / f64::from(a.min(b))).collect();
    let mut missed: Vec<_> = bytes()
        .filter(|&(real, predicted)| real > 0 && predicted == 0)
        .map(|(real, _)| f64::from(real))
        .collect();
    println!(
        "{name}: {} predicted to spill, {} do, with bytes off by a median factor of {:.1}; \
         {} others spill, a median of {} bytes. {} more may spill, and {} of those do",
        bytes().filter(|&(_, predicted)| predicted > 0).count(),
        factors.len(),
        quantile(&mut factors, 0.5),
        missed.len(),
        quantile(&mut missed, 0.5),
        tight().count(),
        tight().filter(|(sample, _)| sample.spill_bytes > 0).count(),
    );
}
