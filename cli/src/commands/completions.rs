//! `ptxlens completions`.

use std::io::Write;

use clap::{Args, CommandFactory};

use crate::failure::Failure;
use crate::{Cli, Status, render};

/// Print a completion script for a shell
#[derive(Args)]
#[command(
    after_help = "Example:\n  ptxlens completions bash > ~/.local/share/bash-completion/completions/ptxlens"
)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<Status, Failure> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "ptxlens", &mut script);
        let mut out = render::stdout();
        out.write_all(&script)?;
        out.flush()?;
        Ok(Status::Done)
    }
}
