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
}

/// Most stretches are one short line, for which setting up a vector search costs more than it saves.
#[inline]
fn newlines(text: &[u8]) -> u32 {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    if text.len() > 256 {
        return memchr::memchr_iter(b'\n', text).count() as u32;
    }
    let (words, tail) = text.as_chunks::<8>();
    // Each byte of the sum counts the words that have a newline there.
    let counts = words.iter().fold(0, |counts, &word| {
        let zero_at_newline = u64::from_ne_bytes(word) ^ u64::from_ne_bytes([b'\n'; 8]);
        counts
            + (!((zero_at_newline & LOW_BITS).wrapping_add(LOW_BITS) | zero_at_newline | LOW_BITS)
                >> 7)
    });
    let in_words: u32 = counts.to_ne_bytes().iter().map(|&count| u32::from(count)).sum();
    in_words + tail.iter().filter(|&&byte| byte == b'\n').count() as u32
}

#[cfg(test)]
mod tests {
    #[test]
    fn newlines_are_counted_among_any_bytes() {
        for length in 0..300 {
            for other in [b'\n', 0x8a, 0x0b, 0, 0xff] {
                let text: Vec<_> =
                    (0..length).map(|at| if at % 3 == 0 { b'\n' } else { other }).collect();
                assert_eq!(
                    super::newlines(&text) as usize,
                    text.iter().filter(|&&byte| byte == b'\n').count()
                );
            }
        }
    }
}
