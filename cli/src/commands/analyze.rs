//! `ptxlens analyze`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use ptxlens::report::Report;
use ptxlens::{Options, Policy, Selector};
use rayon::prelude::*;

use crate::Status;
use crate::args::KernelArgs;
use crate::failure::Failure;
use crate::input::{self, Input};
use crate::render::{self, Renderer, json, text};

/// Report on registers, occupancy, divergence, bank conflicts and coalescing
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    ptxlens analyze kernel.ptx --block 32,8\n  \
    ptxlens analyze build/ --deny warning --allow uncoalesced-access\n  \
    ptxlens analyze kernel.ptx --kernel gemm --all")]
pub struct Analyze {
    /// PTX files, directories to search for *.ptx, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// List every kernel and finding, not only the worst
    #[arg(long)]
    all: bool,

    /// Add what no finding needs, such as the banks of every conflict in JSON
    #[arg(long)]
    detail: bool,

    /// Exit with 1 on a rule, `warning`, `error` or `regression`; repeatable
    #[arg(long, value_name = "NAME")]
    deny: Vec<Selector>,

    /// Leave out a rule, `warning`, `error` or `regression`; repeatable
    #[arg(long, value_name = "NAME")]
    allow: Vec<Selector>,

    #[command(flatten)]
    kernels: KernelArgs,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

/// Files are taken this many bytes at a time, so that a directory needs little more memory than its
/// largest file.
const BATCH_BYTES: u64 = 32 << 20;

impl Analyze {
    pub fn run(self) -> Result<Status, Failure> {
        match self.format {
            Format::Text => self.run_with(text::Text::new(self.all)),
            Format::Json => self.run_with(json::Json::default()),
        }
    }

    fn run_with<R: Renderer>(&self, mut renderer: R) -> Result<Status, Failure> {
        let options = self.kernels.options()?.detail(self.detail);
        let policy = self.allow.iter().fold(Policy::new(), |policy, &name| policy.allow(name));
        let policy = self.deny.iter().fold(policy, |policy, &name| policy.deny(name));

        let mut status = Status::Done;
        let mut files = Vec::new();
        for path in &self.paths {
            match input::expand(path) {
                Ok(found) => files.extend(found),
                Err(failure) => status = failure.report(),
            }
        }
        let mut out = render::stdout();
        for batch in batches(&files) {
            let prepare = |path: &PathBuf| -> Result<_, Failure> {
                let report = analyze_file(path, &options, &policy)?;
                let is_denied = report.findings().any(|finding| finding.denied);
                Ok((is_denied, R::prepare(report)))
            };
            for result in batch.par_iter().with_max_len(1).map(prepare).collect::<Vec<_>>() {
                match result {
                    Ok((is_denied, part)) => {
                        status = status.max(if is_denied { Status::Found } else { Status::Done });
                        renderer.add(part, &mut out)?;
                    }
                    Err(failure) => status = failure.report(),
                }
            }
        }
        renderer.finish(&mut out)?;
        out.flush()?;
        if status != Status::BadInput {
            self.kernels.check_matched()?;
        }
        Ok(status)
    }
}

fn analyze_file(path: &Path, options: &Options, policy: &Policy) -> Result<Report, Failure> {
    let input = Input::open(path)?;
    let report = ptxlens::analyze(input.text(), options).map_err(|error| input.failure(error))?;
    let mut report = report.with_path(&input.path);
    policy.apply(&mut report);
    Ok(report)
}

fn batches(files: &[PathBuf]) -> impl Iterator<Item = &[PathBuf]> {
    let mut bytes = 0;
    files.split_inclusive(move |file| {
        bytes += file.metadata().map_or(0, |metadata| metadata.len());
        bytes >= BATCH_BYTES && std::mem::take(&mut bytes) > 0
    })
}
