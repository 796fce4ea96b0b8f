//! The arithmetic that keeps a pointer a pointer.

use ptx_parser::{Flag, Inst, Op, Operand, Space};

use super::Tracer;
use super::origin::{Origin, Pointer};

impl Tracer<'_> {
    /// The origin of the one result of `inst`, having accounted for all its operands. `None` for an
    /// instruction that must not be given an address.
    pub(super) fn transfer(&self, function: usize, inst: Inst<'_>) -> Option<Origin> {
        use Op::*;
        let is_choice = matches!(inst.op(), Selp | Min | Max);
        let is_sum = matches!(inst.op(), Mov | Cvt | Cvta | Add | Sub | Neg | Not | Mad);
        if !(is_sum || is_choice || matches!(inst.op(), And | Or | Xor)) {
            return None;
        }
        let spelling = inst.spelling();
        let is_scalar = |operand: &Operand| {
            matches!(
                operand,
                Operand::Reg(_) | Operand::Int(_) | Operand::Variable(..) | Operand::Special(_)
            )
        };
        let is_modular =
            ![Flag::Hi, Flag::Clamps, Flag::Carry].iter().any(|&flag| spelling.has(flag));
        // A 16-bit product can still be added to a 32-bit address.
        let least_bits = if inst.op() == Mad && spelling.has(Flag::Wide) { 16 } else { 32 };
        let holds_address =
            spelling.types.iter().all(|ty| ty.is_integer() && ty.bits() >= least_bits);
        if !(is_modular && holds_address && inst.operands().iter().all(is_scalar)) {
            return None;
        }
        let operand = |index| self.origin(function, inst, inst.operand(index));
        let is_plain = |index| operand(index).targets().is_none();
        match (inst.op(), inst.operands().len()) {
            (Mov | Cvt, 2) => Some(operand(1)),
            (Neg | Not, 2) => Some(operand(1).negated()),
            (Add, 3) => operand(1).plus(operand(2)),
            (Sub, 3) => operand(1).plus(operand(2).negated()),
            (Mad, 4) => (is_plain(1) && is_plain(2)).then(|| operand(3)),
            (Selp, 4) => Some(operand(1).join(&operand(2))),
            (Min | Max, 3) => Some(operand(1)).filter(|first| *first == operand(2)),
            (Cvta, 2) if spelling.space() == Some(Space::Shared) => match operand(1) {
                Origin::Pointer(pointer) => (pointer.generic == spelling.has(Flag::To)
                    && !pointer.negated)
                    .then_some(Origin::Pointer(Pointer { generic: !pointer.generic, ..pointer })),
                other => Some(other),
            },
            (And | Or | Xor, 3) => match (operand(1), operand(2)) {
                (Origin::Pointer(pointer), _) if is_plain(2) => {
                    self.masked(function, inst, pointer, 2)
                }
                (_, Origin::Pointer(pointer)) if is_plain(1) => {
                    self.masked(function, inst, pointer, 1)
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Below its alignment an array's address is all zeros, so bit operations there act on the
    /// offset alone.
    fn masked(
        &self,
        function: usize,
        inst: Inst<'_>,
        pointer: Pointer,
        mask: usize,
    ) -> Option<Origin> {
        let alignments = pointer.targets.iter().map(|index| self.arrays[index].variable.alignment);
        let below = 0..i64::from(alignments.min()?);
        let is_narrow = inst.spelling().ty()?.bits() == 32;
        let (may_be_set, may_be_clear) = match inst.operand(mask) {
            Operand::Int(mask) if is_narrow => (i64::from(mask as u32), i64::from(!mask as u32)),
            Operand::Int(mask) => (mask, !mask),
            _ if is_narrow => {
                let bits =
                    self.bits(function).of_operand(self.functions[function].ssa(), inst, mask);
                (bits.possible().into(), -1)
            }
            _ => return None,
        };
        match inst.op() {
            Op::And if below.contains(&may_be_set) => Some(Origin::Plain),
            Op::And => below.contains(&may_be_clear).then_some(Origin::Pointer(pointer)),
            _ => below.contains(&may_be_set).then_some(Origin::Pointer(pointer)),
        }
    }
}
