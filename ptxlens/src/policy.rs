//! Which findings are hidden, and which fail a run.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::report::{Finding, Report, Severity};
use crate::{Error, Rule};

/// Some findings, as `--deny` and `--allow` name them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Selector {
    Rule(Rule),
    /// Warnings. Denying them denies errors too.
    Warning,
    Error,
    /// Whatever got worse since a baseline.
    Regression,
}

impl From<Rule> for Selector {
    fn from(rule: Rule) -> Self {
        Self::Rule(rule)
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "warning" => Ok(Self::Warning),
            "error" => Ok(Self::Error),
            "regression" => Ok(Self::Regression),
            _ => name.parse().map(Self::Rule).map_err(|error| {
                Error::Option(format!("{error}; or `warning`, `error` or `regression`"))
            }),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    Allow,
    Deny,
}

/// Which findings are hidden, and which fail a run. What is said of a rule wins over what is said
/// of a severity, and a later call wins over an earlier one.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    levels: BTreeMap<Selector, Level>,
}

impl Policy {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn allow(mut self, findings: impl Into<Selector>) -> Self {
        self.levels.insert(findings.into(), Level::Allow);
        self
    }

    pub fn deny(mut self, findings: impl Into<Selector>) -> Self {
        self.levels.insert(findings.into(), Level::Deny);
        self
    }

    fn level(&self, finding: &Finding) -> Option<Level> {
        let of = |selector| self.levels.get(&selector).copied();
        of(finding.rule.into()).or(match finding.severity {
            Severity::Error => {
                of(Selector::Error).or(of(Selector::Warning).filter(|&level| level == Level::Deny))
            }
            Severity::Warning => of(Selector::Warning),
            Severity::Note => None,
        })
    }

    /// Removes the allowed findings and marks the denied ones.
    pub fn apply(&self, report: &mut Report) {
        for function in report.modules.iter_mut().flat_map(|module| &mut module.functions) {
            function.findings.retain(|finding| self.level(finding) != Some(Level::Allow));
            for finding in &mut function.findings {
                finding.denied = self.level(finding) == Some(Level::Deny);
            }
        }
    }
}
