//! `ptxlens verify`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use ptxlens::report::SCHEMA_VERSION;
use serde::Serialize;

use crate::args::{KernelArgs, TextOrJson};
use crate::emulation::EmulatorArgs;
use crate::emulation::compare::{Compared, Verdict, Version, compare, overall};
use crate::failure::Failure;
use crate::input::Input;
use crate::{Status, render};

/// Run two versions of some PTX on the CPU and compare what they write
#[derive(Args)]
#[command(
    after_help = "Each kernel runs on the same made-up inputs, under several warp schedules. \
    This is a test, not a proof.\n\n\
    Exit status: 0 no difference seen, 1 a difference or a trap on one side only, \
    2 bad usage or input, 3 could not tell.\n\n\
    Example:\n  ptxlens verify before.ptx after.ptx --block 32,8 --param 2=1024"
)]
pub struct Verify {
    /// The PTX that is taken to be right, or - for standard input
    before: PathBuf,

    /// The PTX to test against it
    after: PathBuf,

    #[arg(long, value_enum, default_value_t)]
    format: TextOrJson,

    #[command(flatten)]
    kernels: KernelArgs,

    #[command(flatten)]
    emulation: EmulatorArgs,
}

#[derive(Serialize)]
struct Answer<'a> {
    schema_version: u32,
    before: &'a str,
    after: &'a str,
    verdict: Verdict,
    kernels: &'a [Compared],
}

impl Verify {
    pub fn run(self) -> Result<Status, Failure> {
        let inputs = [Input::open(&self.before)?, Input::open(&self.after)?];
        let [before, after] =
            inputs.each_ref().map(|input| Version { path: &input.path, text: input.text() });
        let kernels = compare(before, after, &self.kernels, &self.emulation, |_| true)?;
        self.kernels.check_matched()?;
        let (verdict, mut out) = (overall(&kernels), render::stdout());
        if self.format == TextOrJson::Json {
            let (schema_version, before, after) = (SCHEMA_VERSION, before.path, after.path);
            let answer = Answer { schema_version, before, after, verdict, kernels: &kernels };
            out.write_json(&answer)?;
        } else {
            render::emulation::comparison(&kernels, &mut out)?;
        }
        out.flush()?;
        Ok(verdict.status())
    }
}
