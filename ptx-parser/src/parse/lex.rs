//! Tokens. These run for every byte of the input, so they use a byte-class table and no
//! combinators.

use super::{Input, Parsed, expected};

const BLANK: u8 = 1;
const STARTS_NAME: u8 = 2;
const IN_NAME: u8 = 4;
const DOT: u8 = 8;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b' ' | b'\t' | b'\n' | b'\r' | 0x0b | 0x0c => BLANK,
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' => STARTS_NAME | IN_NAME,
            b'0'..=b'9' => IN_NAME,
            b'%' => STARTS_NAME,
            b'.' => DOT,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[inline]
fn is(byte: u8, class: u8) -> bool {
    CLASSES[usize::from(byte)] & class != 0
}

#[inline]
pub fn starts_name(input: Input<'_>) -> bool {
    input.first().is_some_and(|&byte| is(byte, STARTS_NAME))
}

/// The index of the first byte from `from` on that cannot be part of a name.
#[inline]
pub fn name_end(input: Input<'_>, from: usize) -> usize {
    from + input[from..].iter().take_while(|&&byte| is(byte, IN_NAME)).count()
}

/// The end of a name and of the `.word`s straight after it.
#[inline]
pub fn dotted_name_end(input: Input<'_>) -> usize {
    input.iter().position(|&byte| !is(byte, IN_NAME | DOT)).unwrap_or(input.len())
}

/// Names are made of ASCII bytes only.
pub fn as_str(name: &[u8]) -> &str {
    std::str::from_utf8(name).expect("the lexer takes only ASCII into a name")
}

/// Skips blanks and comments. An unclosed comment runs to the end of the input.
#[inline]
pub fn space(mut input: Input<'_>) -> Input<'_> {
    loop {
        match input {
            [byte, rest @ ..] if is(*byte, BLANK) => input = rest,
            [b'/', b'/' | b'*', ..] => input = after_comment(input),
            _ => return input,
        }
    }
}

/// `input` starts with `//` or `/*`.
pub fn after_comment(input: Input<'_>) -> Input<'_> {
    let end = match input[1] {
        b'/' => memchr::memchr(b'\n', input),
        _ => memchr::memmem::find(&input[2..], b"*/").map(|at| at + 4),
    };
    &input[end.unwrap_or(input.len())..]
}

/// The length of `text`, which starts at a token, up to the end of its last token.
pub fn without_trailing_space(text: &[u8]) -> usize {
    let (mut rest, mut end) = (text, 0);
    while let [_, after @ ..] = rest {
        end = text.len() - after.len();
        rest = space(after);
    }
    end
}

/// Takes `byte` if it is next.
#[inline]
pub fn eat(input: Input<'_>, byte: u8) -> Option<Input<'_>> {
    input.strip_prefix(&[byte]).map(space)
}

/// A parser for one punctuation mark.
#[inline]
pub fn mark<'a>(byte: u8, shown: &'static str) -> impl Fn(Input<'a>) -> Parsed<'a, ()> {
    move |input| eat(input, byte).map(|rest| (rest, ())).ok_or_else(|| expected(input, shown))
}

/// A name, and the input straight after it.
#[inline]
pub fn bare_name(input: Input<'_>) -> Parsed<'_, &[u8]> {
    if !starts_name(input) {
        return Err(expected(input, "a name"));
    }
    let (name, rest) = input.split_at(name_end(input, 1));
    Ok((rest, name))
}

pub fn name(input: Input<'_>) -> Parsed<'_, &str> {
    bare_name(input).map(|(rest, name)| (space(rest), as_str(name)))
}

/// The index after the `.word` or `.word::word` that starts at `dot`.
#[inline]
pub fn word_end(input: Input<'_>, dot: usize) -> usize {
    let mut end = name_end(input, dot + 1);
    while input[end..].starts_with(b"::") {
        end = name_end(input, end + 2);
    }
    end
}

/// A directive or modifier, without its dot.
pub fn word(input: Input<'_>) -> Parsed<'_, &str> {
    match input {
        [b'.', first, ..] if is(*first, IN_NAME) => {
            let end = word_end(input, 0);
            Ok((space(&input[end..]), as_str(&input[1..end])))
        }
        _ => Err(expected(input, "a directive")),
    }
}

/// The bytes between double quotes, escapes untouched.
pub fn string(input: Input<'_>) -> Parsed<'_, &[u8]> {
    let inside = input.strip_prefix(b"\"").ok_or_else(|| expected(input, "a string"))?;
    match memchr::memchr2(b'"', b'\n', inside) {
        Some(end) if inside[end] == b'"' => Ok((space(&inside[end + 1..]), &inside[..end])),
        _ => Err(expected(input, "a string that ends on its line")),
    }
}

/// Whatever stands next, for messages.
pub fn any_token(input: Input<'_>) -> &[u8] {
    match input {
        [] => input,
        [first, ..] if *first == b'.' || is(*first, STARTS_NAME | IN_NAME) => {
            &input[..name_end(input, 1)]
        }
        _ => &input[..1],
    }
}

/// The input straight after the brace that matches the one at its start.
pub fn after_braces(input: Input<'_>) -> Parsed<'_, ()> {
    let (mut at, mut depth) = (0, 0usize);
    let mut next_mark = 0;
    loop {
        if next_mark < at {
            let found = memchr::memchr3(b'{', b'}', b'/', &input[at..]);
            next_mark = at + found.ok_or_else(|| expected(&input[input.len()..], "`}`"))?;
        }
        // Strings are rare in a body, so they are looked for only in the stretch before the mark.
        let rest = match memchr::memchr(b'"', &input[at..next_mark]) {
            Some(quote) => string(&input[at + quote..])?.0,
            None => match &input[next_mark..] {
                comment @ [b'/', b'/' | b'*', ..] => after_comment(comment),
                [b'}', rest @ ..] if depth == 1 => return Ok((rest, ())),
                mark => {
                    depth = depth + usize::from(mark[0] == b'{') - usize::from(mark[0] == b'}');
                    &mark[1..]
                }
            },
        };
        at = input.len() - rest.len();
    }
}
