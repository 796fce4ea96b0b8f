//! Why a command could not do its job.

use std::io::{self, Write};
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::Status;
use crate::render::printable;

#[derive(Debug)]
pub enum Failure {
    /// Bad usage or input, in a sentence that names the cause and, if there is one, the cure.
    Message(String),
    Syntax {
        path: String,
        error: Box<ptxlens::SyntaxError>,
    },
    /// Standard output could not be written.
    Output(io::Error),
}

impl Failure {
    /// An error of the library about the file at `path`.
    pub fn in_file(path: &str, error: ptxlens::Error) -> Self {
        match error {
            ptxlens::Error::Syntax(error) if error.line > 0 => {
                Self::Syntax { path: path.to_owned(), error: Box::new(error) }
            }
            ptxlens::Error::Option(_) | ptxlens::Error::Io { .. } => error.into(),
            other => Self::Message(other.in_file(path)),
        }
    }

    pub fn cannot_write(path: &Path, error: io::Error) -> Self {
        Self::Message(format!("cannot write {}: {error}", path.display()))
    }

    /// Prints the failure on standard error.
    pub fn report(self) -> Status {
        let text = match self {
            Self::Message(message) => title(&message),
            Self::Output(error) => title(&format!("cannot write the output: {error}")),
            Self::Syntax { path, error } => {
                let place = format!("{}:{}:{}", printable(&path), error.line, error.column);
                let code = Snippet::source(&error.code)
                    .line_start(error.line as usize)
                    .annotation(AnnotationKind::Primary.span(error.highlight.clone()));
                let title = format!("{place}: {}", printable(&error.message));
                Renderer::styled().render(&[Level::ERROR.primary_title(title).element(code)])
            }
        };
        // There is nowhere left to say that standard error is closed.
        _ = writeln!(anstream::stderr(), "{text}");
        Status::BadInput
    }
}

fn title(message: &str) -> String {
    let lines: Vec<_> = message.lines().map(printable).collect();
    Renderer::styled().render(&[annotate_snippets::Group::with_title(
        Level::ERROR.primary_title(lines.join("\n")),
    )])
}

/// Errors in reading or writing a named file are given their path, so `?` is left for the output.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

impl From<ptxlens::Error> for Failure {
    fn from(error: ptxlens::Error) -> Self {
        Self::Message(error.to_string())
    }
}
