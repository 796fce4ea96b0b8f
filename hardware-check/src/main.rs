//! The command line of the hardware check.

use std::path::PathBuf;
use std::process::ExitCode;

use ptxlens_hardware_check::driver::Gpu;
use ptxlens_hardware_check::{Result, Section, costs, occupancy, uniformity};

const USAGE: &str = "\
Compares ptxlens's model with the first NVIDIA GPU. Needs Nsight Compute's `ncu` on PATH.

Usage: ptxlens-hardware-check [--seed N] [--keep DIR] [--no-profiler]

  --seed N       Chooses the random probes (default 1)
  --keep DIR     Keeps every measurement and the profiler's report in DIR
  --no-profiler  Uses only the GPU's clock, where `ncu` is missing or may not read counters

Exits with 0 if the GPU agrees with the model, 1 if not, and 2 if the check could not run.";

struct Options {
    seed: u64,
    keep: Option<PathBuf>,
    profile: bool,
    help: bool,
    /// Set when the program runs itself under the profiler.
    launch_probes: bool,
}

fn parse(mut arguments: impl Iterator<Item = String>) -> std::result::Result<Options, String> {
    let mut options =
        Options { seed: 1, keep: None, profile: true, help: false, launch_probes: false };
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().ok_or(format!("{argument} needs a value"));
        match argument.as_str() {
            "--seed" => options.seed = value()?.parse().map_err(|e| format!("--seed: {e}"))?,
            "--keep" => options.keep = Some(value()?.into()),
            "--no-profiler" => options.profile = false,
            "-h" | "--help" => options.help = true,
            costs::LAUNCH_PROBES => options.launch_probes = true,
            _ => return Err(format!("unknown argument `{argument}`")),
        }
    }
    Ok(options)
}

fn run(options: &Options) -> Result<ExitCode> {
    if options.help {
        println!("{USAGE}");
        return Ok(ExitCode::SUCCESS);
    }
    let gpu = Gpu::open()?;
    if options.launch_probes {
        return costs::launch_counted(&gpu, options.seed).map(|()| ExitCode::SUCCESS);
    }
    let scratch = tempfile::tempdir()?;
    let directory = options.keep.as_deref().unwrap_or(scratch.path());
    std::fs::create_dir_all(directory)?;

    println!("{} (sm_{}), seed {}\n", gpu.name()?, gpu.sm()?, options.seed);
    let mut disagreements = 0;
    let mut show = |section: Section| {
        println!("{section}");
        disagreements += section.disagreements();
    };
    show(occupancy::check(&gpu)?);
    show(uniformity::check(&gpu)?);
    show(costs::check(&gpu, options.seed, options.profile, directory)?);
    println!("{disagreements} disagreements");
    Ok(ExitCode::from(u8::from(disagreements > 0)))
}

fn main() -> ExitCode {
    let outcome = parse(std::env::args().skip(1))
        .map_err(|problem| format!("{problem}\n\n{USAGE}"))
        .and_then(|options| run(&options).map_err(|error| error.to_string()));
    outcome.unwrap_or_else(|problem| {
        eprintln!("error: {problem}");
        ExitCode::from(2)
    })
}
