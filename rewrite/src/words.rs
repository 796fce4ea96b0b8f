//! The words of text that has already parsed, for edits that the parser keeps no spans for.

use memchr::{memchr, memmem};
use ptx_parser::Span;

/// A name, a number, a directive or modifier with its dot, or one other character.
#[derive(Clone, Copy, Debug)]
pub struct Word<'t> {
    pub text: &'t [u8],
    pub span: Span,
}

fn continues_name(byte: &&u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$".contains(byte)
}

/// Leaves out blanks, comments and strings.
pub fn of(source: &[u8], span: Span) -> impl Iterator<Item = Word<'_>> {
    let (mut at, source) = (span.start as usize, &source[..span.end as usize]);
    std::iter::from_fn(move || {
        loop {
            let (start, rest) = (at, &source[at..]);
            let (length, is_word) = match rest {
                [] => return None,
                [b'/', b'/', ..] => (memchr(b'\n', rest), false),
                [b'/', b'*', inside @ ..] => {
                    (memmem::find(inside, b"*/").map(|end| end + 4), false)
                }
                [b'"', inside @ ..] => (memchr(b'"', inside).map(|end| end + 2), false),
                [first, ..] if first.is_ascii_whitespace() => (Some(1), false),
                [first, tail @ ..] if b"%.".contains(first) || continues_name(&first) => {
                    (Some(1 + tail.iter().take_while(continues_name).count()), true)
                }
                _ => (Some(1), true),
            };
            at += length.unwrap_or(rest.len());
            if is_word {
                let span = Span { start: start as u32, end: at as u32 };
                return Some(Word { text: &source[start..at], span });
            }
        }
    })
}
