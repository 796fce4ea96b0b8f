//! Numbers and constant expressions, which follow C's rules on 64-bit values.

use nom::Parser;
use nom::number::complete::recognize_float;
use nom::sequence::delimited;

use super::lex::{self, eat, mark, space};
use super::{Input, Parsed, bad_token, expected, invalid, wide};
use crate::{Operand, limits};

#[derive(Clone, Copy, Debug)]
pub enum Constant {
    Signed(i64),
    Unsigned(u64),
    /// A `0f` literal, which keeps its exact bits.
    Single(u32),
    Double(f64),
}

impl Constant {
    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Signed(value) => Some(value),
            Self::Unsigned(value) => Some(value as i64),
            Self::Single(_) | Self::Double(_) => None,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Single(bits) => f32::from_bits(bits).into(),
            Self::Double(value) => value,
        }
    }

    pub fn operand(self) -> Operand {
        match self {
            Self::Signed(value) => Operand::Int(value),
            Self::Unsigned(value) => Operand::Int(value as i64),
            Self::Single(bits) => Operand::F32(bits),
            Self::Double(value) => Operand::F64(value.to_bits()),
        }
    }

    fn is_true(self) -> bool {
        self.float() != 0.0
    }

    fn from_bool(value: bool) -> Self {
        Self::Signed(value.into())
    }
}

pub fn constant(input: Input<'_>) -> Parsed<'_, Constant> {
    match literal(input) {
        Ok(parsed @ ([b',' | b';' | b']' | b'}', ..], _)) => Ok(parsed),
        _ => conditional(input, 0),
    }
}

/// A short decimal number that is a whole operand or displacement.
#[inline(always)]
pub fn plain_integer(input: Input<'_>) -> Option<(Input<'_>, i64)> {
    let is_negative = input.starts_with(b"-");
    let digits = &input[usize::from(is_negative)..];
    let (value, length) = match wide::number(wide::word(digits)?) {
        Some((value, length)) => (i64::from(value), length),
        None => long_number(digits)?,
    };
    // A leading zero makes a number octal.
    let is_decimal = length == 1 || digits[0] != b'0';
    (is_decimal && matches!(digits.get(length), Some(b',' | b';' | b']')))
        .then(|| (&digits[length..], if is_negative { -value } else { value }))
}

/// Up to 18 digits, which cannot overflow, and how many there are.
fn long_number(input: Input<'_>) -> Option<(i64, usize)> {
    let digits = input.iter().take(18).take_while(|byte| byte.is_ascii_digit());
    let add = |(value, length), digit: &u8| (value * 10 + i64::from(digit - b'0'), length + 1);
    Some(digits.fold((0, 0), add)).filter(|&(_, length)| length > 0)
}

pub fn integer(input: Input<'_>) -> Parsed<'_, i64> {
    let (rest, value) = constant(input)?;
    Ok((rest, value.integer().ok_or_else(|| expected(input, "an integer"))?))
}

/// A plain number, as directives take: no expression.
pub fn count(input: Input<'_>) -> Parsed<'_, u32> {
    let (rest, value) = literal(input)?;
    let value = value.integer().ok_or_else(|| expected(input, "an integer"))?;
    Ok((rest, u32::try_from(value).map_err(|_| bad_token(input, "too large a number:"))?))
}

pub fn literal(input: Input<'_>) -> Parsed<'_, Constant> {
    let end = lex::name_end(input, 0);
    let digits = |text: &[u8], radix: u32| {
        let add = |value: u64, &byte: &u8| {
            value.checked_mul(radix.into())?.checked_add(char::from(byte).to_digit(radix)?.into())
        };
        let value = text.iter().try_fold(0, add).filter(|_| !text.is_empty());
        value.ok_or_else(|| bad_token(input, "invalid number"))
    };
    let (token, unsigned) = match &input[..end] {
        [token @ .., b'U'] => (token, true),
        token => (token, false),
    };
    let is_decimal_float = || {
        let after_digits = token.iter().position(|byte| !byte.is_ascii_digit());
        matches!(input.get(after_digits.unwrap_or(end)), Some(b'.' | b'e' | b'E'))
    };
    let value = match token {
        [b'0', b'f' | b'F', hex @ ..] if hex.len() == 8 => {
            return Ok((space(&input[end..]), Constant::Single(digits(hex, 16)? as u32)));
        }
        [b'0', b'd' | b'D', hex @ ..] if hex.len() == 16 => {
            return Ok((space(&input[end..]), Constant::Double(f64::from_bits(digits(hex, 16)?))));
        }
        [b'0', b'x' | b'X', hex @ ..] => digits(hex, 16)?,
        [b'0', b'b' | b'B', binary @ ..] => digits(binary, 2)?,
        [] | [b'0'..=b'9', ..] if is_decimal_float() => return decimal_float(input),
        [b'0', ..] => digits(token, 8)?,
        [b'1'..=b'9', ..] => digits(token, 10)?,
        b"WARP_SZ" => 32,
        _ => return Err(expected(input, "a number")),
    };
    let signed = i64::try_from(value).ok().filter(|_| !unsigned);
    Ok((space(&input[end..]), signed.map_or(Constant::Unsigned(value), Constant::Signed)))
}

fn decimal_float(input: Input<'_>) -> Parsed<'_, Constant> {
    let (rest, text) = recognize_float::<_, ()>(input).map_err(|_| expected(input, "a number"))?;
    let value = lex::as_str(text).parse().map_err(|_| expected(input, "a number"))?;
    Ok((space(rest), Constant::Double(value)))
}

fn conditional(input: Input<'_>, depth: usize) -> Parsed<'_, Constant> {
    let (rest, condition) = binary(input, 0, depth)?;
    let Some(rest) = eat(rest, b'?') else { return Ok((rest, condition)) };
    let arm = |input| conditional(input, depth + 1);
    let (rest, (then, (), otherwise)) = (arm, mark(b':', "`:`"), arm).parse(rest)?;
    Ok((rest, if condition.is_true() { then } else { otherwise }))
}

/// The operator at the start of the input, and how tightly it binds.
fn operator(input: Input<'_>) -> Option<(&[u8], u8)> {
    let (length, precedence) = match input {
        [b'|', b'|', ..] => (2, 1),
        [b'&', b'&', ..] => (2, 2),
        [b'|', ..] => (1, 3),
        [b'^', ..] => (1, 4),
        [b'&', ..] => (1, 5),
        [b'=' | b'!', b'=', ..] => (2, 6),
        [b'<', b'<', ..] | [b'>', b'>', ..] => (2, 8),
        [b'<' | b'>', b'=', ..] => (2, 7),
        [b'<' | b'>', ..] => (1, 7),
        [b'+' | b'-', ..] => (1, 9),
        // `%` before a letter starts a register, as after a forgotten comma.
        [b'%', next, ..] if next.is_ascii_alphabetic() => return None,
        [b'*' | b'/' | b'%', ..] => (1, 10),
        _ => return None,
    };
    Some((&input[..length], precedence))
}

fn binary(input: Input<'_>, tighter_than: u8, depth: usize) -> Parsed<'_, Constant> {
    let (mut rest, mut left) = unary(input, depth)?;
    while let Some((symbol, precedence)) = operator(rest).filter(|op| op.1 > tighter_than) {
        let (after, right) = binary(space(&rest[symbol.len()..]), precedence, depth + 1)?;
        left = apply(symbol, left, right).map_err(|sentence| invalid(rest, sentence))?;
        rest = after;
    }
    Ok((rest, left))
}

fn unary(input: Input<'_>, depth: usize) -> Parsed<'_, Constant> {
    if depth > limits::NESTING {
        return Err(invalid(input, "this expression is nested too deeply"));
    }
    let [sign @ (b'+' | b'-' | b'!' | b'~' | b'('), rest @ ..] = input else {
        return literal(input);
    };
    let rest = space(rest);
    let as_integer = |value: Constant| value.integer().ok_or_else(|| expected(rest, "an integer"));
    if *sign == b'(' {
        let Ok((after, cast @ ("s64" | "u64"))) = lex::word(rest) else {
            let inner = |input| conditional(input, depth + 1);
            return delimited(mark(b'(', "`(`"), inner, mark(b')', "`)`")).parse(input);
        };
        let (after, value) = unary(mark(b')', "`)`")(after)?.0, depth + 1)?;
        let value = as_integer(value)?;
        let signed = cast == "s64";
        return Ok((
            after,
            if signed { Constant::Signed(value) } else { Constant::Unsigned(value as u64) },
        ));
    }
    let (after, value) = unary(rest, depth + 1)?;
    let value = match (sign, value) {
        (b'-', Constant::Signed(value)) => Constant::Signed(value.wrapping_neg()),
        (b'-', Constant::Unsigned(value)) => Constant::Unsigned(value.wrapping_neg()),
        (b'-', Constant::Single(bits)) => Constant::Single(bits ^ (1 << 31)),
        (b'-', Constant::Double(value)) => Constant::Double(-value),
        (b'!', _) => Constant::from_bool(!value.is_true()),
        (b'~', _) => Constant::Unsigned(!as_integer(value)? as u64),
        _ => value,
    };
    Ok((after, value))
}

fn apply(symbol: &[u8], left: Constant, right: Constant) -> Result<Constant, &'static str> {
    let is_unsigned = |value| matches!(value, Constant::Unsigned(_));
    let unsigned = is_unsigned(left) || is_unsigned(right);
    let integers = left.integer().zip(right.integer());
    let order = match integers {
        Some((a, b)) if unsigned => Some((a as u64).cmp(&(b as u64))),
        Some((a, b)) => Some(a.cmp(&b)),
        None => left.float().partial_cmp(&right.float()),
    };
    let truth = match symbol {
        b"||" => Some(left.is_true() || right.is_true()),
        b"&&" => Some(left.is_true() && right.is_true()),
        b"==" => Some(order.is_some_and(|order| order.is_eq())),
        b"!=" => Some(!order.is_some_and(|order| order.is_eq())),
        b"<" => Some(order.is_some_and(|order| order.is_lt())),
        b"<=" => Some(order.is_some_and(|order| order.is_le())),
        b">" => Some(order.is_some_and(|order| order.is_gt())),
        b">=" => Some(order.is_some_and(|order| order.is_ge())),
        _ => None,
    };
    if let Some(truth) = truth {
        return Ok(Constant::from_bool(truth));
    }
    let Some((a, b)) = integers else {
        let (a, b) = (left.float(), right.float());
        return Ok(Constant::Double(match symbol {
            b"+" => a + b,
            b"-" => a - b,
            b"*" => a * b,
            b"/" => a / b,
            _ => return Err("this operator needs integers"),
        }));
    };
    let (value, unsigned) = match symbol {
        b"/" | b"%" if b == 0 => return Err("division by zero in a constant"),
        b"+" => (a.wrapping_add(b), unsigned),
        b"-" => (a.wrapping_sub(b), unsigned),
        b"*" => (a.wrapping_mul(b), unsigned),
        b"/" if unsigned => ((a as u64 / b as u64) as i64, true),
        b"/" => (a.wrapping_div(b), false),
        b"%" => ((a as u64 % b as u64) as i64, false),
        b"<<" => (a.wrapping_shl(b as u32), is_unsigned(left)),
        b">>" if is_unsigned(left) => ((a as u64).wrapping_shr(b as u32) as i64, true),
        b">>" => (a.wrapping_shr(b as u32), false),
        b"&" => (a & b, true),
        b"|" => (a | b, true),
        _ => (a ^ b, true),
    };
    Ok(if unsigned { Constant::Unsigned(value as u64) } else { Constant::Signed(value) })
}
