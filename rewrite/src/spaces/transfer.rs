//! What arithmetic makes of pointers.

use ptx_parser::{Effects, Flag, Inst, Op, Space, Spelling};
use ssa::Source;

use super::infer::Solution;
use super::kind::Kind;
use crate::Reason;

/// A mask or a factor below this cannot reach the bits that tell the windows apart.
const SMALL: u64 = 1 << 24;

/// The kind of a 64-bit result of anything but a load or a call.
pub fn result(known: &Solution<'_>, inst: Inst<'_>) -> Kind {
    let spelling = inst.spelling();
    let operand = |index| known.of(inst, inst.operand(index));
    let constant = |index| match known.context.original_operand(inst, index) {
        Source::Int(value) => Some(value),
        _ => None,
    };
    let computed = Kind::unknown(Reason::PointerComputed, None);
    let product = || match (constant(1), constant(2)) {
        _ if spelling.has(Flag::Wide) => Kind::Number,
        (_, Some(factor)) => times(operand(1), factor.unsigned_abs()),
        (Some(factor), _) => times(operand(2), factor.unsigned_abs()),
        // A factor of one or zero would select a pointer, so this is no index yet.
        _ => match operand(1).max(operand(2)) {
            unknown @ Kind::Unknown(_) => unknown,
            other => other.mangled(),
        },
    };
    let of_any_operand =
        || (1..inst.operands().len()).map(operand).max().map_or(Kind::Number, Kind::mangled);
    match inst.op() {
        Op::Unknown => Kind::unknown(Reason::UnknownInstruction, None),
        op if op.effects() != Effects::PURE => Kind::unknown(Reason::PointerLoaded, None),
        Op::Mapa => Kind::pointer_to(Space::SharedCluster),
        Op::Cvta => match spelling.space() {
            Some(Space::Global) => Kind::Global,
            Some(_) if spelling.has(Flag::To) => Kind::Number,
            // Programs widen the result of `mapa` so, though the manual asks for `::cluster`.
            Some(Space::Shared) if known.context.body.spellings.iter().any(maps_to_other_block) => {
                Kind::pointer_to(Space::SharedCluster)
            }
            Some(space) => Kind::pointer_to(space),
            None => computed,
        },
        Op::Mov => operand(1),
        Op::Selp | Op::Slct => operand(1).join(operand(2)),
        Op::Cvt if spelling.types.get(1).is_some_and(|from| from.bits() < 64) => Kind::Number,
        _ if spelling.has(Flag::Hi) || !spelling.types.iter().all(|ty| ty.is_integer()) => {
            of_any_operand()
        }
        Op::Cvt if spelling.ty().is_some_and(|to| to.bits() == 64) => operand(1),
        Op::Min | Op::Max => operand(1).join(operand(2)),
        Op::Add => operand(1).plus(operand(2)),
        Op::Sub => operand(1).minus(operand(2)),
        Op::Mul => product(),
        Op::Mad => product().plus(operand(3)),
        Op::Shl => match constant(2) {
            Some(by) => times(operand(1), 1 << (by as u64).min(63)),
            None => operand(1).mangled(),
        },
        // What is left of a pointer's upper half is no pointer. It is how compilers extend a sign.
        Op::Shr if constant(2).is_some_and(|by| by >= 28) => Kind::Number,
        Op::And | Op::Or | Op::Xor => {
            let masked = constant(2).map(|mask| (operand(1), mask));
            match (inst.op(), masked.or_else(|| Some((operand(2), constant(1)?)))) {
                (Op::And, Some((_, 0..=0xffff_ffff))) => Kind::Number,
                (Op::And, Some((kind, mask))) if mask.unsigned_abs() <= SMALL => kind,
                (Op::Or | Op::Xor, Some((kind, mask))) if (mask as u64) < SMALL => {
                    kind.plus(Kind::Number)
                }
                _ => of_any_operand(),
            }
        }
        // It can put two halves together.
        Op::Bfi => computed,
        _ => of_any_operand(),
    }
}

fn maps_to_other_block(spelling: &Spelling) -> bool {
    spelling.op == Op::Mapa && spelling.space().is_some()
}

fn times(kind: Kind, factor: u64) -> Kind {
    match factor {
        2..SMALL => kind.scaled(),
        // This may be the upper half of a pointer that travelled as two words.
        0x1_0000_0000.. => Kind::unknown(Reason::PointerComputed, None),
        _ => kind.mangled(),
    }
}
