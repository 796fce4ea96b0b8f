//! What is wrong with a file, and where.

use crate::Span;

/// The input is not PTX that we can read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct ParseError {
    pub message: String,
    /// The offending token; empty at the end of the input.
    pub span: Span,
    /// 1-based; 0 if the fault is with the file as a whole.
    pub line: u32,
    /// 1-based, in bytes.
    pub column: u32,
}

impl ParseError {
    pub(crate) fn of_file(message: String) -> Self {
        Self { message, span: Span::at(0), line: 0, column: 0 }
    }

    pub fn new(text: &[u8], span: Span, message: String) -> Self {
        let line = memchr::memchr_iter(b'\n', &text[..span.start as usize]).count() as u32 + 1;
        Self { message, span, line, column: span.start - span.line_in(text).start + 1 }
    }
}
