//! The video instructions, scalar and packed. `vmad` is not supported.

use ptx_parser::{Op, Selector};

use super::compare::Relation;
use super::{Compute, Form, Int, map};
use crate::lanes::low_bits;

#[derive(Clone, Copy)]
enum Primary {
    Add,
    Subtract,
    Distance,
    Average,
    Min,
    Max,
    ShiftLeft { clamps: bool },
    ShiftRight { clamps: bool },
    Compare(Relation),
}

impl Primary {
    fn apply(self, a: i128, b: i128) -> i128 {
        let count = |clamps| if clamps { b.clamp(0, 32) } else { b & 31 };
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Distance => (a - b).abs(),
            Self::Average => (a + b + i128::from(a + b >= 0)) >> 1,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::ShiftLeft { clamps } => a << count(clamps),
            Self::ShiftRight { clamps } => a >> count(clamps),
            Self::Compare(relation) => relation.holds(Some(a.cmp(&b))).into(),
        }
    }
}

/// How many values the instruction computes, if it is a video instruction.
pub(crate) fn width(op: Op) -> Option<u32> {
    use Op::*;
    match op {
        Vadd | Vsub | Vabsdiff | Vmin | Vmax | Vshl | Vshr | Vset => Some(1),
        Vadd2 | Vsub2 | Vabsdiff2 | Vavrg2 | Vmin2 | Vmax2 | Vset2 => Some(2),
        Vadd4 | Vsub4 | Vabsdiff4 | Vavrg4 | Vmin4 | Vmax4 | Vset4 => Some(4),
        _ => None,
    }
}

/// `selectors` are those of the destination and the first two sources.
pub(crate) fn compute(form: Form, selectors: [Option<Selector>; 3]) -> Option<Compute> {
    use Op::*;
    let (op, clamps) = (form.spelling.op, form.has("clamp"));
    let primary = match op {
        Vadd | Vadd2 | Vadd4 => Primary::Add,
        Vsub | Vsub2 | Vsub4 => Primary::Subtract,
        Vabsdiff | Vabsdiff2 | Vabsdiff4 => Primary::Distance,
        Vavrg2 | Vavrg4 => Primary::Average,
        Vmin | Vmin2 | Vmin4 => Primary::Min,
        Vmax | Vmax2 | Vmax4 => Primary::Max,
        Vshl => Primary::ShiftLeft { clamps },
        Vshr => Primary::ShiftRight { clamps },
        _ => Primary::Compare(Relation::of(form)?),
    };
    let signed = match form.spelling.types[..] {
        [d, a, b] => [d, a, b].map(|ty| ty.is_signed()),
        [a, b] => [false, a.is_signed(), b.is_signed()],
        _ => return None,
    };
    if selectors.iter().flatten().any(|selector| selector.negated) {
        return None;
    }
    match width(op)? {
        1 => scalar(form, primary, signed, selectors),
        count => Some(packed(form, count, primary, signed, selectors)),
    }
}

fn scalar(
    form: Form,
    primary: Primary,
    signed: [bool; 3],
    selectors: [Option<Selector>; 3],
) -> Option<Compute> {
    let [(d, d_at), (a, a_at), (b, b_at)] = [0, 1, 2].map(|i| {
        let (bits, index) = selectors[i].map_or((32, 0), |s| (s.bits.into(), u32::from(s.digits)));
        (Int { bits, signed: signed[i] }, bits * index)
    });
    if d_at.max(a_at).max(b_at) >= 32 {
        return None;
    }
    let secondary = [("add", Primary::Add), ("min", Primary::Min), ("max", Primary::Max)]
        .into_iter()
        .find_map(|(word, operation)| form.has(word).then_some(operation));
    let saturates = form.has("sat");
    let first = move |x: u64, y: u64| {
        let value = primary.apply(a.value(x >> a_at), b.value(y >> b_at));
        if saturates { d.value(d.saturate(value)) } else { value }
    };
    if form.sources == 2 {
        return Some(map(move |[x, y]| first(x, y) as u64));
    }
    let field = low_bits(d.bits) << d_at;
    Some(map(move |[x, y, c]| match secondary {
        Some(operation) => operation.apply(first(x, y), Int { bits: 32, ..d }.value(c)) as u64,
        None => c & !field | (first(x, y) as u64) << d_at & field,
    }))
}

fn packed(
    form: Form,
    count: u32,
    primary: Primary,
    signed: [bool; 3],
    [written, a_parts, b_parts]: [Option<Selector>; 3],
) -> Compute {
    let bits = 32 / count;
    let [d, a, b] = signed.map(|signed| Int { bits, signed });
    let digit = |selector: Selector, i: u32| u32::from(selector.digits >> (4 * i) & 7);
    let written = written.map_or(u32::MAX, |selector| {
        (0..selector.count.into()).fold(0, |set, i| set | 1 << digit(selector, i))
    });
    let (saturates, accumulates) = (form.has("sat"), form.has("add"));
    map(move |[x, y, c]| {
        let both = y << 32 | x & low_bits(32);
        let part = |selector: Option<Selector>, i: u32, default: u32| {
            both >> (bits * selector.map_or(default, |s| digit(s, i) % (2 * count)))
        };
        (0..count).filter(|i| written >> i & 1 != 0).fold(c, |result, i| {
            let value =
                primary.apply(a.value(part(a_parts, i, i)), b.value(part(b_parts, i, count + i)));
            let value = if saturates { d.saturate(value) } else { value as u64 };
            let field = low_bits(bits) << (bits * i);
            if accumulates {
                result.wrapping_add(value)
            } else {
                result & !field | value << (bits * i) & field
            }
        })
    })
}
