//! Wavefronts and sectors: the model against Nsight Compute and against the clock.

mod class;
mod compare;
mod measure;
mod pattern;
mod ptx;

use std::fmt::Write;
use std::path::Path;

pub use measure::launch_counted;

use crate::driver::Gpu;
use crate::{Result, Section};

/// The option with which the program must call [`launch_counted`] and nothing else.
pub const LAUNCH_PROBES: &str = "--launch-probes";

/// Leaves the profiler's report and `measured.tsv`, with every sample, in `directory`.
pub fn check(gpu: &Gpu, seed: u64, profile: bool, directory: &Path) -> Result<Section> {
    let measured = measure::measure(gpu, seed, profile.then_some(directory))?;
    std::fs::write(directory.join("measured.tsv"), samples_as_tsv(&measured))?;
    Ok(compare::compare(&measured))
}

fn samples_as_tsv(measured: &[measure::Measured]) -> String {
    let mut text = String::from("op\tbytes_per_lane\tlane_offsets\tactual\tideal\tcycles\n");
    for measure::Measured { class, samples, .. } in measured {
        let (name, width) = (class.name(), class.width_bytes);
        for measure::Sample { pattern, profiled, cycles } in samples {
            let cycles = cycles.map_or("-".into(), |cycles| format!("{cycles:.2}"));
            let cost = profiled.map_or("-\t-".into(), |c| format!("{}\t{}", c.actual, c.ideal));
            let _ = writeln!(text, "{name}\t{width}\t{pattern}\t{cost}\t{cycles}");
        }
    }
    text
}
