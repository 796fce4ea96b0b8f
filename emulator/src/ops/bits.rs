//! Moves, logic, shifts and bit fields.

use ptx_parser::Op;

use super::{Compute, Form, Int, map, map_many, rows};
use crate::lanes::low_bits;

pub(super) fn compute(form: Form) -> Option<Compute> {
    Some(match form.spelling.op {
        Op::Mov => return mov(form),
        Op::And => map(|[a, b]| a & b),
        Op::Or => map(|[a, b]| a | b),
        Op::Xor => map(|[a, b]| a ^ b),
        Op::Not => map(|[a]| !a),
        Op::Lop3 if form.has("and") || form.has("or") => {
            let both = form.has("and");
            map_many(move |[a, b, c, table, q]| {
                let d = lop3(a, b, c, table);
                let (set, q) = (d as u32 != 0, q & 1 != 0);
                [d, u64::from(if both { set && q } else { set || q })]
            })
        }
        Op::Lop3 => map(|[a, b, c, table]| lop3(a, b, c, table)),
        Op::Prmt => prmt(form),
        Op::Fns => map(|[mask, base, offset]| nth_set_bit(mask as u32, base as u32, offset as i32)),
        _ => return sized(form, Int::of(form.ty(0)?)?),
    })
}

fn mov(form: Form) -> Option<Compute> {
    let bits = form.ty(0)?.bits();
    let (results, sources) = (form.results, form.sources);
    Some(match (results, sources) {
        _ if results == sources => rows(sources, results, move |from, to, _| {
            to[..results].copy_from_slice(&from[..results])
        }),
        (1, 2) => pack::<2>(bits / 2),
        (1, 4) => pack::<4>(bits / 4),
        (2, 1) => unpack::<2>(bits / 2),
        (4, 1) => unpack::<4>(bits / 4),
        _ => return None,
    })
}

fn pack<const N: usize>(bits: u32) -> Compute {
    map(move |parts: [u64; N]| {
        parts.iter().rfold(0, |all, part| all << bits | part & low_bits(bits))
    })
}

fn unpack<const N: usize>(bits: u32) -> Compute {
    map_many::<1, N>(move |[all]| {
        std::array::from_fn(|i| all >> (i as u32 * bits) & low_bits(bits))
    })
}

/// The instructions whose answer depends on the width.
fn sized(form: Form, int: Int) -> Option<Compute> {
    let Int { bits, signed } = int;
    let all = low_bits(bits);
    let clamps = form.has("clamp");
    let count = move |raw: u64| if clamps { (raw as u32).min(32) } else { raw as u32 & 31 };
    Some(match form.spelling.op {
        Op::Cnot => map(move |[a]| u64::from(a & all == 0)),
        Op::Shl => map(|[a, n]| a.checked_shl(n as u32).unwrap_or(0)),
        Op::Shr if signed => map(move |[a, n]| (int.extend(a) as i64 >> (n as u32).min(63)) as u64),
        Op::Shr => map(move |[a, n]| (a & all).checked_shr(n as u32).unwrap_or(0)),
        Op::Shf if form.has("l") => map(move |[a, b, n]| (b << 32 | a & all) << count(n) >> 32),
        Op::Shf => map(move |[a, b, n]| (b << 32 | a & all) >> count(n)),
        Op::Bfe => map(move |[a, start, length]| {
            // Bits past the top repeat the sign, which the shift of the extended value supplies.
            let shifted = (int.value(a) >> (start as u8).min(64)) as u64;
            match length as u8 {
                0 => 0,
                length => Int { bits: u32::from(length).min(64), signed }.extend(shifted),
            }
        }),
        Op::Bfi => map(|[field, into, start, length]| {
            let place = |value: u64| value.checked_shl(u32::from(start as u8)).unwrap_or(0);
            let mask = place(low_bits(u32::from(length as u8)));
            into & !mask | place(field) & mask
        }),
        Op::Bfind => {
            let as_shift = form.has("shiftamt");
            map(move |[a]| {
                let value = int.value(a);
                match (if value < 0 { !value } else { value }).checked_ilog2() {
                    Some(top) => u64::from(if as_shift { bits - 1 - top } else { top }),
                    None => u64::MAX,
                }
            })
        }
        Op::Bmsk => map(move |[start, length]| low_bits(count(length)) << count(start)),
        Op::Szext => map(move |[a, n]| match count(n) {
            0 => 0,
            bits => Int { bits, signed }.extend(a),
        }),
        Op::Brev => map(move |[a]| a.reverse_bits() >> (64 - bits)),
        Op::Clz => map(move |[a]| u64::from((a & all).leading_zeros() - (64 - bits))),
        Op::Popc => map(move |[a]| u64::from((a & all).count_ones())),
        _ => return None,
    })
}

fn lop3(a: u64, b: u64, c: u64, table: u64) -> u64 {
    (0..8).filter(|row| table >> row & 1 != 0).fold(0, |result, row| {
        let input = |value: u64, bit: u32| if row & bit != 0 { value } else { !value };
        result | input(a, 4) & input(b, 2) & input(c, 1)
    })
}

fn prmt(form: Form) -> Compute {
    // Each mode is four selectors of the general form, chosen by the control's low two bits.
    const MODES: [(&str, [u64; 4]); 6] = [
        ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
        ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
        ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
        ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
        ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
        ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
    ];
    let mode = MODES.iter().find(|(name, _)| form.has(name)).map(|&(_, selectors)| selectors);
    map(move |[a, b, control]| {
        let selectors = mode.map_or(control, |mode| mode[control as usize & 3]);
        let bytes = (b << 32 | a & low_bits(32)).to_le_bytes();
        (0..4).fold(0, |result, i| {
            let selector = selectors >> (4 * i);
            let byte = bytes[selector as usize & 7];
            let byte = if selector & 8 != 0 { (byte as i8 >> 7) as u8 } else { byte };
            result | u64::from(byte) << (8 * i)
        })
    })
}

fn nth_set_bit(mask: u32, base: u32, offset: i32) -> u64 {
    let (base, set) = (base & 31, |bit: &u32| mask >> bit & 1 != 0);
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        0 => Some(base).filter(set),
        1.. => (base..32).filter(set).nth(skipped),
        _ => (0..=base).rev().filter(set).nth(skipped),
    };
    found.map_or(u64::MAX, u64::from)
}
