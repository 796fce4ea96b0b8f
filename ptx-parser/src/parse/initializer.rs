//! The initial values of variables.

use super::expression::{Constant, constant, integer, literal, plain_integer};
use super::lex::{self, eat, mark};
use super::{Input, Parsed, bad_token, invalid};
use crate::{Initializer, Relocation, Run, Symbol, Type, limits};

/// Finds a symbol that is already declared.
pub type Resolve<'r> = &'r dyn Fn(&str) -> Option<Symbol>;

/// Parses an initialiser and says how many bytes it covers. `levels` holds the size of an item
/// inside each level of braces, outermost first.
pub fn initializer<'a>(
    input: Input<'a>,
    ty: Type,
    levels: &[u64],
    resolve: Resolve<'_>,
) -> Parsed<'a, (Initializer, u64)> {
    if levels.len() > limits::NESTING {
        return Err(invalid(input, "this array has too many dimensions"));
    }
    let mut filler = Filler { value: Initializer::default(), ty, resolve };
    let (rest, end) = filler.item(input, 0, levels)?;
    Ok((rest, (filler.value, end)))
}

struct Filler<'r> {
    value: Initializer,
    ty: Type,
    resolve: Resolve<'r>,
}

impl Filler<'_> {
    /// Fills from `offset`, and returns the offset after what was filled.
    fn item<'a>(&mut self, input: Input<'a>, mut offset: u64, levels: &[u64]) -> Parsed<'a, u64> {
        let Some(mut rest) = eat(input, b'{') else {
            return Ok((self.element(input, offset)?.0, offset + u64::from(self.ty.bytes())));
        };
        let [item_bytes, inner @ ..] = levels else {
            return Err(invalid(
                input,
                "this initialiser has more braces than the variable has dimensions",
            ));
        };
        while !rest.starts_with(b"}") {
            if self.ty.is_integer() && self.ty.bytes() == 1 {
                (rest, offset) = self.plain_bytes(rest, offset);
            }
            let (after, end) = self.item(rest, offset, inner)?;
            offset = if rest.starts_with(b"{") { end.max(offset + item_bytes) } else { end };
            if offset > limits::VARIABLE_BYTES {
                return Err(invalid(rest, "this initialiser is too large"));
            }
            rest = if after.starts_with(b"}") { after } else { mark(b',', "`,` or `}`")(after)?.0 };
        }
        Ok((lex::space(&rest[1..]), offset))
    }

    /// Compilers write tables as bytes, millions of them. Leaves at least the last one unread.
    fn plain_bytes<'a>(&mut self, mut input: Input<'a>, offset: u64) -> (Input<'a>, u64) {
        let Some(run) = self.value.runs.last_mut().filter(|run| run.end() == offset) else {
            return (input, offset);
        };
        while let Some(([b',', b' ', rest @ ..], value)) = plain_integer(input)
            && rest.first().is_some_and(u8::is_ascii_digit)
        {
            run.bytes.push(value as u8);
            input = rest;
        }
        (input, run.end())
    }

    fn element<'a>(&mut self, input: Input<'a>, offset: u64) -> Parsed<'a, ()> {
        if lex::starts_name(input) && !input.starts_with(b"WARP_SZ") {
            return self.address(input, offset, 0);
        }
        let (rest, value) = constant(input)?;
        let Some(inside) = eat(rest, b'(') else {
            self.push(offset, value);
            return Ok((rest, ()));
        };
        // `0xFF00(x)` is one byte of `x`.
        let shift = literal(input)?.1.integer().unwrap_or(0).trailing_zeros() % 64;
        let rest = if lex::starts_name(inside) {
            self.address(inside, offset, shift)?.0
        } else {
            let (rest, whole) = integer(inside)?;
            self.push(offset, Constant::Signed((whole >> shift) & 0xff));
            rest
        };
        mark(b')', "`)`")(rest)
    }

    fn address<'a>(&mut self, input: Input<'a>, offset: u64, shift: u32) -> Parsed<'a, ()> {
        let (rest, first) = lex::name(input)?;
        let inside = eat(rest, b'(').filter(|_| first == "generic");
        let at = inside.unwrap_or(input);
        let (mut rest, name) = lex::name(at)?;
        let symbol = (self.resolve)(name).ok_or_else(|| bad_token(at, "undefined symbol"))?;
        if inside.is_some() {
            rest = mark(b')', "`)`")(rest)?.0;
        }
        let (rest, addend) = match rest {
            [b'+' | b'-', ..] => integer(rest)?,
            _ => (rest, 0),
        };
        self.value.relocations.push(Relocation { offset, symbol, addend, shift });
        Ok((rest, ()))
    }

    fn push(&mut self, offset: u64, value: Constant) {
        let bits = match (self.ty, value) {
            (Type::F64, _) | (Type::B64, Constant::Double(_)) => value.float().to_bits() as i64,
            (_, Constant::Single(bits)) => bits.into(),
            (Type::F32, _) | (_, Constant::Double(_)) => (value.float() as f32).to_bits().into(),
            _ => value.integer().unwrap_or(0),
        };
        let bytes = &i128::from(bits).to_le_bytes()[..self.ty.bytes() as usize];
        match self.value.runs.last_mut() {
            Some(run) if run.end() == offset => run.bytes.extend(bytes),
            _ => self.value.runs.push(Run { offset, bytes: bytes.to_vec() }),
        }
    }
}
