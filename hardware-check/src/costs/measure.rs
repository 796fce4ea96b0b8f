//! Runs the probes and collects what the GPU and the profiler say of them.

use std::path::Path;

use machine::Cost;

use super::class::Class;
use super::pattern::{self, Pattern};
use super::ptx;
use crate::driver::{Argument, Buffer, Gpu, Launch};
use crate::{Result, ncu};

/// One pattern's measurements.
pub struct Sample {
    pub pattern: Pattern,
    /// Nsight Compute's figures for the instruction.
    pub profiled: Option<Cost>,
    /// SM cycles per execution with the pipeline kept full, for shared memory accesses.
    pub cycles: Option<f64>,
}

pub struct Measured {
    pub class: Class,
    pub samples: Vec<Sample>,
    /// The hardware's own count of shared memory wavefronts, over all the samples.
    pub counted_wavefronts: Option<u32>,
}

pub fn patterns(class: Class, seed: u64) -> Vec<Pattern> {
    let mut patterns = pattern::patterns(class.width_bytes, seed);
    if class.needs_whole_warp() {
        patterns.iter_mut().for_each(|pattern| pattern.active = u32::MAX);
        patterns.dedup();
    }
    patterns
}

fn run<'gpu>(
    gpu: &'gpu Gpu,
    ptx: &str,
    patterns: &[Pattern],
    threads: u32,
) -> Result<Buffer<'gpu>> {
    let table = gpu.upload(&pattern::table(patterns))?;
    let data = gpu.zeros(ptx::DATA_BYTES as usize)?;
    let arguments = [Argument::Buffer(&table), Argument::Buffer(&data), Argument::U32(0)];
    gpu.load(ptx, ptx::ENTRY)?.run(Launch::one_block(threads), &arguments)?;
    Ok(data)
}

/// The part that runs under the profiler: one launch for each class, in order.
pub fn launch_counted(gpu: &Gpu, seed: u64) -> Result<()> {
    for class in Class::all(gpu.sm()?) {
        let patterns = patterns(class, seed);
        run(gpu, &ptx::counted(class, patterns.len()), &patterns, 32)?;
    }
    Ok(())
}

/// Measures every class. With a directory for its report, runs this program again under the
/// profiler; without one, only the clock is used.
pub fn measure(gpu: &Gpu, seed: u64, report_directory: Option<&Path>) -> Result<Vec<Measured>> {
    let classes = Class::all(gpu.sm()?);
    let mut measured =
        classes.into_iter().map(|class| time(gpu, class, seed)).collect::<Result<Vec<_>>>()?;
    if let Some(directory) = report_directory {
        let arguments = [super::LAUNCH_PROBES, "--seed", &seed.to_string()];
        let profiles = ncu::profile(&arguments, measured.len(), directory, "probes")?;
        measured.iter_mut().zip(&profiles).try_for_each(|(class, profile)| class.add(profile))?;
    }
    Ok(measured)
}

fn time(gpu: &Gpu, class: Class, seed: u64) -> Result<Measured> {
    let patterns = patterns(class, seed);
    let totals = if class.is_timed() {
        run(gpu, &ptx::timed(class, patterns.len()), &patterns, ptx::TIMED_THREADS)?
            .download_words()?
    } else {
        Vec::new()
    };
    let per_execution = |&total: &u32| f64::from(total) / f64::from(ptx::TIMED_EXECUTIONS);
    let samples = patterns.into_iter().enumerate().map(|(index, pattern)| Sample {
        pattern,
        profiled: None,
        cycles: totals.get(index).map(per_execution),
    });
    Ok(Measured { class, samples: samples.collect(), counted_wavefronts: None })
}

impl Measured {
    fn add(&mut self, profile: &ncu::Profile) -> Result<()> {
        let class = self.class;
        let probes = profile.instructions.iter().filter(|probe| class.matches_sass(&probe.sass));
        let what = format!("copies of {}", class.mnemonic());
        ncu::expect_count(&what, probes.clone().count(), self.samples.len())?;
        for (sample, probe) in self.samples.iter_mut().zip(probes) {
            sample.profiled =
                Some(if class.is_global() { probe.sectors } else { probe.wavefronts });
        }
        // The counter also counts one for the launch, one for each barrier, and one for each of
        // the never-executed loads that ptxas puts before a `cp.async`.
        let is_overhead = |sass: &str| sass.starts_with("BAR") || sass.starts_with("@!PT");
        let overhead = profile.instructions.iter().filter(|line| is_overhead(&line.sass)).count();
        let counted = profile.counted_wavefronts.saturating_sub(1 + overhead as u32);
        self.counted_wavefronts = (!class.is_global()).then_some(counted);
        Ok(())
    }
}
