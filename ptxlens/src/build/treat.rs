//! What a build does to one PTX file, under cargo or under the compiler launcher.

use std::path::Path;

use crate::replace::replace;
use crate::report::Report;
use crate::{Config, Error, analyze, rewrite};

pub struct Treated {
    /// Of the file as it is now, with the policy applied.
    pub report: Report,
    /// What a rewrite did, if it changed the file.
    pub rewritten: Option<rewrite::Report>,
}

/// On an error the file is as it was. It is only written if its bytes change.
pub fn treat(path: &Path, config: &Config) -> Result<Treated, Error> {
    let original = std::fs::read(path).map_err(|error| Error::io(path, error))?;
    let rewritten =
        (config.rewrite == Some(true)).then(|| rewrite(&original, &config.options)).transpose()?;
    let rewritten = rewritten.filter(|rewritten| rewritten.report.changed);
    let text = rewritten.as_ref().map_or(&original, |rewritten| &rewritten.ptx);
    let mut report = analyze(text, &config.options)?.with_path(&path.to_string_lossy());
    config.policy.apply(&mut report);
    if rewritten.is_some() {
        replace(path, text).map_err(|error| Error::io(path, error))?;
    }
    Ok(Treated { report, rewritten: rewritten.map(|rewritten| rewritten.report) })
}
