//! Places in the PTX text, and in the source that it was compiled from.

use std::ops::Range;

use crate::LocId;

/// A range of bytes of the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The empty span before byte `offset`.
    pub fn at(offset: u32) -> Self {
        Self { start: offset, end: offset }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The whole line on which the span starts, without its line end.
    pub fn line_in(self, text: &[u8]) -> Self {
        let at = self.start as usize;
        let start = memchr::memrchr(b'\n', &text[..at]).map_or(0, |newline| newline + 1);
        let end = memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |length| at + length);
        let end = end - usize::from(text[at..end].ends_with(b"\r"));
        Self { start: start as u32, end: end as u32 }
    }
}

/// A position in a file named by `.file`. Line 0 means that the compiler had none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourcePosition {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// One `.loc` directive.
#[derive(Clone, Copy, Debug)]
pub struct Loc {
    pub position: SourcePosition,
    /// The call that this code was inlined into. Always an earlier `Loc`, so chains end.
    pub inlined_at: Option<LocId>,
}

/// Turns increasing byte offsets into 1-based line numbers, reading each byte once.
pub(crate) struct LineCounter<'a> {
    text: &'a [u8],
    offset: usize,
    line: u32,
}

impl<'a> LineCounter<'a> {
    pub fn starting_at(text: &'a [u8], offset: u32, line: u32) -> Self {
        Self { text, offset: offset as usize, line }
    }

    pub fn line_of(&mut self, offset: u32) -> u32 {
        let passed = &self.text[self.offset..offset as usize];
        self.line += newlines(passed);
        self.offset = offset as usize;
        self.line
    }

    /// For a reader that has counted the lines up to `offset` itself.
    pub fn skip_to(&mut self, offset: u32, line: u32) {
        (self.offset, self.line) = (offset as usize, line);
    }
}

#[inline]
fn newlines(text: &[u8]) -> u32 {
    // Setting up a vector search costs more than it saves on a short line.
    match text.len() {
        ..=16 => text.iter().filter(|&&byte| byte == b'\n').count() as u32,
        _ => memchr::memchr_iter(b'\n', text).count() as u32,
    }
}
