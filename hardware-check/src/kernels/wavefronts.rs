//! The wavefronts of whole kernels: what `ptxlens analyze` says, against Nsight Compute.
//!
//! Nothing maps a line of PTX to its machine instructions, so totals are compared: each access's
//! figure times the executions that the emulator counts. A figure is that of the worst warp in the
//! worst iteration, so the profiler's total may be lower, but never higher.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ptxlens::report::SharedAccess;

use super::ENTRY;
use super::reference::{self, BUFFER_BYTES};
use super::subject::{self, Hint, Subject};
use crate::driver::Gpu;
use crate::{Result, Section, ncu};

/// The option with which the program must call [`launch_all`] and nothing else.
pub const LAUNCH_KERNELS: &str = "--launch-kernels";

/// A kernel's wavefronts over one block. `None` if some figure is unknown.
#[derive(Debug, PartialEq, Eq)]
struct Totals {
    /// With every access as written.
    written: Option<u64>,
    /// With the accesses that ptxas is expected to merge counted as one.
    merged: Option<u64>,
    emulated: u64,
}

/// Each kernel and its rewrite. Left out are those whose cost addresses do not fix (atomics),
/// whose addresses are hidden (`wmma`), and whose writes the profiler does not see (`cp.async.cg`).
fn subjects(sm: u32) -> Result<Vec<(Subject, Option<String>)>> {
    let is_comparable = |subject: &Subject| {
        let has = |text: &str| subject.ptx.contains(text);
        has(".shared") && !["atom.shared", "wmma.", "cp.async.cg"].into_iter().any(has)
    };
    let subjects = subject::corpus(sm).into_iter().filter(is_comparable);
    subjects.map(|subject| subject.rewrite(Hint::Block).map(|ptx| (subject, ptx))).collect()
}

/// The part that runs under the profiler: each kernel, followed by its rewrite if it has one.
pub fn launch_all(gpu: &Gpu, seed: u64) -> Result<()> {
    let input = gpu.upload(&subject::data(seed, BUFFER_BYTES))?;
    let output = gpu.zeros(BUFFER_BYTES)?;
    for (subject, rewritten) in subjects(gpu.sm()?)? {
        for ptx in [&subject.ptx].into_iter().chain(&rewritten) {
            let kernel = gpu.load(ptx, ENTRY)?;
            let arguments = subject::arguments(&kernel, &output, &input, subject.n);
            kernel.run(subject.launch([1; 3], subject.block), &arguments)?;
        }
    }
    Ok(())
}

/// Leaves the profiler's report in `directory`.
pub fn check(gpu: &Gpu, seed: u64, directory: &Path) -> Result<Section> {
    let subjects = subjects(gpu.sm()?)?;
    let launches = subjects.len() + subjects.iter().filter(|(_, ptx)| ptx.is_some()).count();
    let arguments = [LAUNCH_KERNELS, "--seed", &seed.to_string()];
    let profiles = ncu::profile(&arguments, launches, directory, "kernels")?;
    let mut totals = profiles.iter().map(|profile| {
        profile.instructions.iter().map(|line| u64::from(line.wavefronts.actual)).sum::<u64>()
    });
    let mut next_total = || totals.next().expect("the launches were counted");

    let header = ["kernel", "analyze", "merged", "emulator", "profiler", "rewritten"];
    let mut section = Section::new("Wavefronts of one block", &header);
    let data = subject::data(seed, BUFFER_BYTES);
    for (subject, rewritten) in &subjects {
        let (name, Totals { written, merged, emulated }) =
            (&subject.name, predict(subject, &data)?);
        let (before, after) = (next_total(), rewritten.as_ref().map(|_| next_total()));
        let [written_cell, merged_cell, after_cell] =
            [written, merged, after].map(|total| total.map_or("-".into(), |n| n.to_string()));
        section.row(&[name, &written_cell, &merged_cell, &emulated, &before, &after_cell]);
        if written.is_some_and(|bound| before > bound) {
            section.disagree(format!("{name}: the profiler's total exceeds the analysis's"));
        }
        if after.is_some_and(|after| after > before) {
            section.disagree(format!("{name}: the rewrite takes more wavefronts"));
        }
    }
    Ok(section)
}

fn predict(subject: &Subject, data: &[u8]) -> Result<Totals> {
    let program = ptxlens_tests::load(&subject.ptx);
    let run = program.run(&reference::launch(&program, subject, subject.block, data));
    let report = ptxlens::analyze(&subject.ptx, &subject.options(subject.block))?;
    let accesses = report.functions().flat_map(|function| &function.shared_accesses);
    let by_line: BTreeMap<u32, &SharedAccess> = accesses.map(|row| (row.line, row)).collect();
    let groups = by_line.values().filter_map(|row| row.merged.as_ref());
    let grouped: BTreeSet<u32> = groups.flat_map(|group| group.lines.iter().copied()).collect();

    let total = |figure: &dyn Fn(&SharedAccess) -> Option<u32>| {
        let requests = run.measurements().filter_map(|row| Some((row.site.line, row.shared?)));
        requests
            .map(|(line, shared)| Some(shared.requests * u64::from(figure(by_line.get(&line)?)?)))
            .sum()
    };
    Ok(Totals {
        written: total(&|row| row.wavefronts),
        merged: total(&|row| match &row.merged {
            Some(group) => group.wavefronts,
            None if grouped.contains(&row.line) => Some(0),
            None => row.wavefronts,
        }),
        emulated: run.wavefronts().total,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_totals_are_those_that_an_h100_profiled() {
        let (subjects, data) = (subject::corpus(90), subject::data(1, BUFFER_BYTES));
        for (name, profiled) in [("transpose32", 1056), ("gemm_nt", 7872), ("sgemm", 928)] {
            let subject = subjects.iter().find(|subject| subject.name == name).unwrap();
            assert_eq!(predict(subject, &data).unwrap().merged, Some(profiled), "{name}");
        }
    }
}
