//! `--ptxas`: has NVIDIA's assembler compile each kernel, to measure its registers and spills.
//!
//! ptxas takes seconds for each megabyte and uses one core, so a file's kernels are dealt into
//! batches that run in parallel.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ptx_parser::{FuncId, FunctionKind, Module, Target};
use ptxlens::Options;
use ptxlens::internal::Name;
use rayon::prelude::*;

use crate::failure::Failure;
use crate::input::Input;

/// About two seconds of work.
const BATCH_BYTES: usize = 512 << 10;
/// How much of a rejection is shown.
const MOST_LINES: usize = 10;
/// What the copy of the input is called, and so what ptxas's messages call it.
const COPY: &str = "ptxlens-input.ptx";

pub struct Ptxas {
    program: PathBuf,
    /// Drawn only if standard error is a terminal.
    progress: ProgressBar,
}

impl Ptxas {
    /// Fails once, before any file is read, if the program cannot be run.
    pub fn find(program: &Path) -> Result<Self, Failure> {
        let fail = |why: String| {
            Failure::Message(format!(
                "cannot run {}: {why}\nptxas comes with the CUDA toolkit; put it on PATH, or name it with --ptxas=PATH",
                program.display()
            ))
        };
        let version = Command::new(program)
            .arg("--version")
            .output()
            .map_err(|error| fail(error.to_string()))?;
        if !version.status.success() {
            return Err(fail(format!("`--version` ended with {}", version.status)));
        }
        // It runs in a scratch directory, where a relative path would mean something else.
        let program = match program.components().count() {
            1 => program.to_owned(),
            _ => std::path::absolute(program).map_err(|error| fail(error.to_string()))?,
        };
        let style =
            ProgressStyle::with_template("ptxas {wide_bar} {bytes} of {total_bytes}, {eta} left");
        let progress = ProgressBar::new(0)
            .with_style(style.expect("the template is valid"))
            .with_finish(ProgressFinish::AndClear);
        Ok(Self { program, progress })
    }

    pub fn progress(&self) -> ProgressBar {
        self.progress.clone()
    }

    /// `options`, with what ptxas measures of the kernels that they select in a file.
    pub fn measure(&self, input: &Input, options: &Options) -> Result<Options, Failure> {
        let module = input.module()?;
        let mut kernels = module.definitions();
        kernels.retain(|&id| module.functions[id].kind == FunctionKind::Kernel);
        let mut selected = kernels.clone();
        selected.retain(|&id| options.selects(&Name::new(module.functions[id].name)));
        let size = |ids: &[FuncId]| {
            ids.iter().map(|&id| module.functions[id].span.range().len()).sum::<usize>()
        };
        self.progress.inc_length(size(&selected) as u64);

        let (arch, max_registers) = options.assembler_settings();
        let target = match arch {
            Some(sm) if sm != module.target.sm => Target { sm, suffix: None },
            _ => module.target,
        };
        let mut flags = vec!["-v".to_owned(), format!("-arch={target}")];
        flags.extend(max_registers.map(|cap| format!("-maxrregcount={cap}")));
        let mut bytes = 0;
        let batches: Vec<_> = selected
            .split_inclusive(|&id| {
                bytes += size(&[id]);
                bytes >= BATCH_BYTES && std::mem::take(&mut bytes) > 0
            })
            .collect();
        let run = |batch: &&[FuncId]| {
            let log = self.assemble(&module, &kernels, batch, &flags);
            self.progress.inc(size(batch) as u64);
            log.map_err(|why| {
                Failure::Message(format!("{}: {}", input.path, why.replace(COPY, &input.path)))
            })
        };
        // Collected in full, so that the failure shown does not depend on timing.
        let logs: Vec<_> = batches.par_iter().with_max_len(1).map(run).collect();
        let log: String = logs.into_iter().collect::<Result<_, _>>()?;
        Ok(options.clone().ptxas_log(&log))
    }

    fn assemble(
        &self,
        module: &Module<'_>,
        kernels: &[FuncId],
        batch: &[FuncId],
        flags: &[String],
    ) -> Result<String, String> {
        let names: Vec<_> = batch.iter().map(|&id| module.functions[id].name).collect();
        let run = || -> std::io::Result<Output> {
            let scratch = tempfile::tempdir()?;
            std::fs::write(scratch.path().join(COPY), excerpt(module, kernels, batch))?;
            // Names can be longer than a command line.
            let entries: String = names.iter().map(|name| format!("-e {name}\n")).collect();
            std::fs::write(scratch.path().join("entries"), entries)?;
            let mut command = Command::new(&self.program);
            command.current_dir(&scratch).args(flags).args(["-optf", "entries", COPY]);
            let output = command.output()?;
            match String::from_utf8_lossy(&output.stderr).contains("Unresolved extern") {
                // Made with `-rdc`, to be linked later.
                true => command.arg("-c").output(),
                false => Ok(output),
            }
        };
        let output =
            run().map_err(|error| format!("cannot run {}: {error}", self.program.display()))?;
        let log = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        if !output.status.success() {
            return Err(rejection(&log, output.status));
        }
        let usages = regalloc_sim::ptxas::parse(&log);
        match names
            .iter()
            .find(|&&name| usages.get(name).is_none_or(|usage| usage.registers.is_none()))
        {
            Some(name) => {
                Err(format!("{} printed no register count for {name}", self.program.display()))
            }
            None => Ok(log),
        }
    }
}

fn rejection(log: &str, status: std::process::ExitStatus) -> String {
    let complaints =
        log.lines().filter(|line| !line.starts_with("ptxas info") && !line.starts_with(' '));
    let mut lines = vec![format!("ptxas rejected the file ({status})")];
    lines.extend(complaints.take(MOST_LINES).map(str::to_owned));
    if log.contains("gpu-name") {
        lines.push("this ptxas does not know that GPU; choose another with --arch".to_owned());
    } else if log.contains("Unsupported .version") {
        lines.push(
            "the PTX is newer than this ptxas; name a newer one with --ptxas=PATH".to_owned(),
        );
    }
    lines.join("\n")
}

/// The module with the bodies of the kernels outside `batch` emptied, since ptxas would check them
/// all. Every line keeps its number.
fn excerpt(module: &Module<'_>, kernels: &[FuncId], batch: &[FuncId]) -> Vec<u8> {
    let mut text = Vec::new();
    // ptxas accepts neither a byte-order mark nor a trailing NUL.
    let mut done = if module.text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    // Full debug information refers to the labels inside bodies.
    let has_debug_info = memchr::memmem::find(module.text, b".debug_info").is_some();
    let others = kernels.iter().filter(|id| !has_debug_info && !batch.contains(id));
    for body in others.filter_map(|&id| module.functions[id].body) {
        text.extend(&module.text[done..=body.start as usize]);
        done = body.end as usize - 1;
        text.extend(module.text[body.range()].iter().filter(|&&byte| byte == b'\n'));
    }
    text.extend(&module.text[done..]);
    while text.pop_if(|&mut byte| byte == 0).is_some() {}
    text
}
