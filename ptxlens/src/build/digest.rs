//! The few lines of a report that belong in a build's log.

use std::cmp::Reverse;
use std::path::Path;

use crate::names::{short_name, template_name};
use crate::report::{Finding, Function, Module, Report, Severity};

const MOST_LINES: usize = 8;

/// Errors, warnings and whatever is denied, worst first. Instances of a template share a line.
pub fn digest(report: &Report) -> Vec<String> {
    let mut findings = Vec::new();
    for module in &report.modules {
        for function in &module.functions {
            let loud = function
                .findings
                .iter()
                .filter(|found| found.denied || found.severity > Severity::Note);
            findings.extend(loud.map(|found| (module, function, found)));
        }
    }
    findings.sort_by_key(|(.., found)| Reverse((found.denied, found.rank())));
    let mut seen = std::collections::BTreeSet::new();
    let distinct = findings.iter().filter(|(_, function, found)| {
        seen.insert((template_name(&function.demangled), found.rule))
    });
    let mut lines: Vec<_> = distinct
        .take(MOST_LINES)
        .map(|&(module, function, found)| line(module, function, found))
        .collect();
    let rest = findings.len() - lines.len();
    lines.extend((rest > 0).then(|| format!("and {rest} more; `ptxlens analyze` shows them all")));
    lines
}

fn line(module: &Module, function: &Function, finding: &Finding) -> String {
    let file = Path::new(&module.path).file_name().unwrap_or_default().to_string_lossy();
    let source = finding.inlined_at.last().or(finding.source.as_ref());
    let place = source.map_or_else(|| format!("{file}:{}", finding.line), ToString::to_string);
    let level = if finding.denied { "denied" } else { finding.severity.name() };
    let guess = match function.block.origin.is_guess()
        && finding.notes.iter().any(|note| note.contains("--block"))
    {
        true => format!(" if blocks are {}", function.block),
        false => String::new(),
    };
    one_line(&format!(
        "{place}: {level}[{}] in {}: {}{guess}",
        finding.rule,
        short_name(&function.demangled, 48),
        finding.message
    ))
}

/// A line end in a path or a name would begin a directive of its own, and other control characters
/// could drive the terminal.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
