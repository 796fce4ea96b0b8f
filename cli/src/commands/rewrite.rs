//! `ptxlens rewrite`.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use ptx_parser::{FunctionKind, Module};
use ptxlens::Options;
use ptxlens::internal::replace;
use ptxlens::rewrite::{Pass, Report, Rewritten};
use serde::Serialize;

use crate::args::{KernelArgs, TextOrJson};
use crate::emulation::EmulatorArgs;
use crate::emulation::compare::{Compared, Verdict, Version, compare, overall};
use crate::failure::Failure;
use crate::input::Input;
use crate::{Status, render};

/// Remove bank conflicts, and whatever else can be changed without changing a result
#[derive(Args)]
#[command(after_help = "The output is right for every block shape unless --pin-block is given: \
    --block only guides the choice. What cannot be proved safe is left as it is, with the reason.\n\n\
    Exit status: 0 done, even if nothing could be changed; 1 --verify saw a difference, and nothing \
    was written; 2 bad usage or input; 3 the output was written, but --verify could not tell.\n\n\
    Examples:\n  ptxlens rewrite kernel.ptx -o kernel.ptx --block 32,8 --verify\n  \
    ptxlens rewrite kernel.ptx --diff")]
pub struct Rewrite {
    /// A PTX file, or - for standard input
    file: PathBuf,

    /// Where to write the PTX. It may be FILE, or - for standard output, which sends the report to
    /// standard error
    #[arg(short, long, value_name = "OUT", required_unless_present = "diff")]
    output: Option<PathBuf>,

    /// The passes to run, in their own fixed order [default: spaces,pad,swizzle,align]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = pass())]
    passes: Option<Vec<Pass>>,

    /// Rely on the block shape for cheaper code, and make any other launch of a changed kernel fail
    #[arg(long)]
    pin_block: bool,

    /// The most clones that `spaces` makes of one function; 10 by default
    #[arg(long, value_name = "N")]
    max_clones: Option<usize>,

    /// How many calls must pass the same spaces to get a clone of their own; 1 by default
    #[arg(long, value_name = "N")]
    clone_threshold: Option<usize>,

    /// Promise `vectorize` that every pointer parameter is a multiple of BYTES. A launch that
    /// breaks the promise faults
    #[arg(long, value_name = "BYTES")]
    assume_aligned: Option<u32>,

    /// Show the edit as a unified diff. Without -o, nothing is written
    #[arg(long)]
    diff: bool,

    /// Run each changed kernel on the CPU before and after, and write nothing if they differ
    #[arg(long)]
    verify: bool,

    #[arg(long, value_enum, default_value_t)]
    format: TextOrJson,

    #[command(flatten)]
    kernels: KernelArgs,

    #[command(flatten)]
    emulation: EmulatorArgs,
}

fn pass() -> impl TypedValueParser<Value = Pass> {
    let names = Pass::ALL.iter().map(|pass| PossibleValue::new(pass.name()).help(pass.summary()));
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Pass>())
}

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    report: &'a Report,
    path: &'a str,
    /// `None` if nothing was written.
    output: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verify: Option<Verification>,
}

#[derive(Serialize)]
struct Verification {
    verdict: Verdict,
    kernels: Vec<Compared>,
}

impl Rewrite {
    pub fn run(self) -> Result<Status, Failure> {
        let input = Input::open(&self.file)?;
        let mut options =
            self.passes.clone().into_iter().fold(self.kernels.options()?, Options::passes);
        options = self.max_clones.into_iter().fold(options, Options::max_clones);
        options = self.clone_threshold.into_iter().fold(options, Options::clone_threshold);
        options = self.assume_aligned.into_iter().fold(options, Options::assume_aligned);
        if self.pin_block {
            options = options.pin_block(true);
        }
        let Rewritten { ptx, report, .. } =
            ptxlens::rewrite(input.text(), &options).map_err(|error| input.failure(error))?;
        self.kernels.check_matched()?;
        let verify =
            (self.verify && report.changed).then(|| self.verified(&input, &ptx)).transpose()?;
        let verdict = verify.as_ref().map_or(Verdict::Same, |verify| verify.verdict);
        let diff = self.diff.then(|| render::rewrite::diff(&input.path, input.text(), &ptx));
        // Windows cannot replace a file that is mapped.
        let path = input.path.clone();
        drop(input);

        let destination = self.output.as_deref().filter(|_| verdict != Verdict::Different);
        if let Some(destination) = destination {
            self.write(destination, &ptx, report.changed)?;
        }
        let output = destination.map(Path::to_string_lossy);
        let mut out = if self.output.as_deref() == Some(Path::new("-")) {
            render::stderr()
        } else {
            render::stdout()
        };
        if self.format == TextOrJson::Json {
            let diff = diff.map(|diff| String::from_utf8_lossy(&diff).into_owned());
            out.write_json(&Answer {
                report: &report,
                path: &path,
                output: output.as_deref(),
                diff,
                verify,
            })?;
        } else {
            diff.iter().try_for_each(|diff| render::rewrite::show_diff(diff, &mut out))?;
            render::rewrite::details(&report, &path, &mut out)?;
            if let Some(verify) = &verify {
                render::emulation::comparison(&verify.kernels, &mut out)?;
            }
            writeln!(out, "{}", render::rewrite::summary(&report, output.as_deref()))?;
        }
        out.flush()?;
        Ok(verdict.status())
    }

    fn verified(&self, input: &Input, rewritten: &[u8]) -> Result<Verification, Failure> {
        let (old, new) = (
            input.module()?,
            Module::parse(rewritten).expect("a rewrite checks that its result parses"),
        );
        let [old, new] = [&old, &new].map(|module| {
            let text = |function: &ptx_parser::Function<'_>| {
                (function.kind, module.snippet(function.span).into_owned())
            };
            module
                .functions
                .iter()
                .map(|function| (function.name, text(function)))
                .collect::<BTreeMap<_, _>>()
        });
        let is_changed = |name: &str| old.get(name) != new.get(name);
        let has_changed_callee =
            new.iter().any(|(name, (kind, _))| *kind == FunctionKind::Device && is_changed(name));
        let may_differ =
            |name: &str| is_changed(name) || has_changed_callee && old[name].1.contains("call");
        // If only declarations outside the functions have changed, any kernel may be affected.
        let wanted = |name: &str| may_differ(name) || old == new;
        let before = Version { path: &input.path, text: input.text() };
        let after = Version { path: "the rewritten PTX", text: rewritten };
        let kernels = compare(before, after, &self.kernels, &self.emulation, wanted)?;
        Ok(Verification { verdict: overall(&kernels), kernels })
    }

    fn write(&self, destination: &Path, ptx: &[u8], is_changed: bool) -> Result<(), Failure> {
        if destination == Path::new("-") {
            let mut out = render::stdout();
            out.write_raw(ptx)?;
            return Ok(out.flush()?);
        }
        // A build would take a new timestamp on its own input for a change.
        let is_input = || {
            fs::canonicalize(destination)
                .is_ok_and(|out| fs::canonicalize(&self.file).is_ok_and(|file| file == out))
        };
        if !is_changed && is_input() {
            return Ok(());
        }
        replace(destination, ptx).map_err(|error| Failure::cannot_write(destination, error))
    }
}
