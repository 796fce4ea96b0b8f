//! `ptxlens explain`.

use std::io::Write;

use clap::Args;
use ptxlens::Rule;

use crate::Status;
use crate::failure::Failure;
use crate::render::{self, BOLD};

/// Print a rule's page, or the list of rules
#[derive(Args)]
#[command(after_help = "Example:\n  ptxlens explain bank-conflict")]
pub struct Explain {
    rule: Option<Rule>,
}

impl Explain {
    pub fn run(self) -> Result<Status, Failure> {
        let mut out = render::stdout();
        match self.rule {
            Some(rule) => write!(out, "{BOLD}# {rule}{BOLD:#}\n\n{}", rule.explanation())?,
            None => {
                for rule in Rule::ALL {
                    writeln!(out, "{BOLD}{rule:<20}{BOLD:#} {}", rule.summary())?;
                }
            }
        }
        out.flush()?;
        Ok(Status::Done)
    }
}
