//! `cvt`.

use ptx_parser::{Op, Type};

use super::format::{F32, F64, Finish, Float, Format, TF32, to_odd};
use super::{Compute, Form, Int, map};
use crate::lanes::low_bits;

pub(super) fn compute(form: Form) -> Option<Compute> {
    let (to, from) = (form.ty(0)?, form.ty(1)?);
    let finish = Finish::of(form);
    if form.spelling.op == Op::CvtPack {
        return Some(pack(form, Int::of(to)?, Int::of(from)?));
    }
    // `.ftz` concerns only the side that is single precision.
    let side = |format: Format| {
        let mut side = finish;
        side.flushes &= format == F32;
        side
    };
    Some(match (Int::of(to), Int::of(from)) {
        (Some(to), Some(from)) if form.has("sat") => map(move |[a]| to.saturate(from.value(a))),
        (Some(to), Some(from)) => map(move |[a]| to.extend(from.extend(a))),
        (Some(to), None) => {
            let from = Float::of(from)?.format;
            let reading = side(from);
            let nan = if from == F64 || to.bits == 64 { to.extend(1 << (to.bits - 1)) } else { 0 };
            map(move |[a]| match reading.read(from, a) {
                value if value.is_nan() => nan,
                value => to.saturate(finish.round.to_whole(value) as i128),
            })
        }
        (None, Some(from)) => {
            let to = Float::of(to)?.format;
            map(move |[a]| {
                if from.bits <= 32 {
                    return finish.write(to, from.extend(a) as i64 as f64);
                }
                let exact = from.value(a);
                let nearest = exact as f64;
                let error = exact.cmp(&(nearest as i128));
                let wide = if to == F64 {
                    finish.round.direct(nearest, error)
                } else {
                    to_odd(nearest, error)
                };
                finish.write(to, wide)
            })
        }
        (None, None) => {
            let from = Float::of(from)?;
            // A tf32 lies in the high bits of its register.
            let (to, shift) = match to {
                Type::Tf32 => (Float { format: TF32, count: 1 }, 32 - TF32.bits()),
                _ => (Float::of(to)?, 0),
            };
            let (reading, writing) = (side(from.format), side(to.format));
            let whole = ["rni", "rzi", "rmi", "rpi"].iter().any(|word| form.has(word));
            let finite = form.has("satfinite");
            let one = move |raw| {
                let value = reading.read(from.format, raw);
                let value = if whole { finish.round.to_whole(value) } else { value };
                let result = writing.write(to.format, value);
                if finite { to.format.finite(result) } else { result }
            };
            let pair = move |high, low| one(high) << to.format.bits() | one(low);
            match (to.count, from.count) {
                (1, 1) => map(move |[a]| one(a) << shift),
                (2, 1) => map(move |[a, b]| pair(a, b)),
                (2, 2) => map(move |[a]| pair(a >> from.format.bits(), a)),
                _ => return None,
            }
        }
    })
}

fn pack(form: Form, to: Int, from: Int) -> Compute {
    let part = move |raw| to.saturate(from.value(raw)) & low_bits(to.bits);
    let bits = to.bits.min(16);
    if form.sources == 3 {
        map(move |[a, b, rest]| rest << (2 * bits) | part(a) << bits | part(b))
    } else {
        map(move |[a, b]| part(a) << bits | part(b))
    }
}
