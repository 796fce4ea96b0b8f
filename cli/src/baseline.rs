//! Reads what `--baseline` names.

use std::path::Path;

use ptxlens::Options;
use ptxlens::internal::{Baseline, Stored};
use ptxlens::report::SCHEMA_VERSION;

use crate::failure::Failure;
use crate::input::{self, Input};
use crate::ptxas::Ptxas;

/// A JSON report, a PTX file or a directory of them. PTX is analysed with today's options.
pub fn read(path: &Path, options: &Options, ptxas: Option<&Ptxas>) -> Result<Baseline, Failure> {
    let mut baseline = Baseline::default();
    for file in input::expand(path)? {
        let input = Input::open(&file)?;
        let text = input.text().strip_prefix("\u{feff}".as_bytes()).unwrap_or(input.text());
        let is_json = file.extension().is_some_and(|end| end == "json")
            || text.trim_ascii_start().starts_with(b"{");
        baseline.add(if is_json {
            stored(text)
                .map_err(|problem| Failure::Message(format!("{}: {problem}", input.path)))?
        } else {
            let measured = ptxas.map(|ptxas| ptxas.measure(&input, options)).transpose()?;
            let options = measured.as_ref().unwrap_or(options);
            let report =
                ptxlens::analyze(input.text(), options).map_err(|error| input.failure(error))?;
            Stored::new(&report.with_path(&input.path))
        });
    }
    Ok(baseline)
}

fn stored(json: &[u8]) -> Result<Stored, String> {
    let json = str::from_utf8(json)
        .map_err(|_| "a baseline must be UTF-8, and this is not; UTF-16 is a common cause")?;
    let stored: Stored = serde_json::from_str(json.trim_end_matches('\0'))
        .map_err(|error| format!("not a report of `ptxlens analyze --format json`: {error}"))?;
    match stored.schema_version {
        ..=SCHEMA_VERSION => Ok(stored),
        newer => Err(format!("its schema version, {newer}, needs a newer ptxlens")),
    }
}
