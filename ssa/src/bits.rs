//! What holds of the low 32 bits of each integer value in every launch: its remainder modulo a power
//! of two, and an upper bound. Errs towards knowing nothing, so rewrites may rely on it.

use index_vec::{IndexVec, index_vec};
use ptx_parser::{Access, Effects, Flag, Inst, Op, Operand, Space, Special, Type, VarId};

use crate::{Context, Def, Ssa, ValueId};

/// The value is `residue` modulo `2^known`, and at most `max` when read as unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    pub known: u32,
    pub residue: u32,
    pub max: u32,
}

fn low_mask(bits: u32) -> u32 {
    u32::MAX.checked_shr(32 - bits.min(32)).unwrap_or(0)
}

impl Bits {
    pub const ANY: Self = Self { known: 0, residue: 0, max: u32::MAX };

    pub fn constant(value: u32) -> Self {
        Self { known: 32, residue: value, max: value }
    }

    pub fn multiple_of(alignment: u32) -> Self {
        Self { known: alignment.trailing_zeros(), ..Self::ANY }
    }

    fn at_most(max: u32) -> Self {
        Self::new(0, 0, max)
    }

    fn new(known: u32, residue: u32, max: u32) -> Self {
        match (known, max) {
            (32.., _) => Self::constant(residue),
            (_, 0) => Self::constant(0),
            _ => Self { known, residue: residue & low_mask(known), max },
        }
    }

    pub fn as_constant(self) -> Option<u32> {
        (self.known == 32).then_some(self.residue)
    }

    pub fn trailing_zeros(self) -> u32 {
        self.known.min(self.residue.trailing_zeros())
    }

    /// The bits that may be one.
    pub fn possible(self) -> u32 {
        low_mask(32 - self.max.leading_zeros()) & (self.residue | !low_mask(self.known))
    }

    pub fn plus(self, other: Self) -> Self {
        let residue = self.residue.wrapping_add(other.residue);
        Self::new(self.known.min(other.known), residue, self.max.saturating_add(other.max))
    }

    pub fn times(self, other: Self) -> Self {
        let known = (self.known + other.trailing_zeros()).min(other.known + self.trailing_zeros());
        Self::new(
            known,
            self.residue.wrapping_mul(other.residue),
            self.max.saturating_mul(other.max),
        )
    }

    fn either(self, other: Self) -> Self {
        let agreeing = (self.residue ^ other.residue).trailing_zeros();
        Self::new(self.known.min(other.known).min(agreeing), self.residue, self.max.max(other.max))
    }
}

fn is_arithmetic(inst: Inst<'_>) -> bool {
    inst.op().effects() == Effects::PURE && inst.spelling().ty().is_some_and(Type::is_integer)
}

/// After this many rounds nothing is taken to be known of what loops carry, which ends them.
const MOST_ROUNDS: u32 = 64;

pub struct KnownBits {
    values: IndexVec<ValueId, Option<Bits>>,
    max_extents: [u32; 3],
}

impl KnownBits {
    /// `max_extents` bounds the block's shape, and `address_of` says what to assume of a variable's
    /// address.
    pub fn new(
        context: &Context<'_>,
        max_extents: [u32; 3],
        address_of: &dyn Fn(VarId) -> Bits,
    ) -> Self {
        Self::with_loads(context, max_extents, address_of, &|_| None)
    }

    /// `loaded` may also say what to assume of the result of a load.
    pub fn with_loads(
        context: &Context<'_>,
        max_extents: [u32; 3],
        address_of: &dyn Fn(VarId) -> Bits,
        loaded: &dyn Fn(Inst<'_>) -> Option<Bits>,
    ) -> Self {
        let all = (0..context.ssa().value_count()).map(ValueId::new).collect();
        Self::solve(context, max_extents, address_of, loaded, all)
    }

    /// As [`new`](Self::new), but only for what the addresses of accesses to `spaces` are computed
    /// from, which is much quicker. Nothing is known of other values.
    pub fn of_addresses(
        context: &Context<'_>,
        spaces: &[Space],
        max_extents: [u32; 3],
        address_of: &dyn Fn(VarId) -> Bits,
    ) -> Self {
        let ssa = context.ssa();
        let mut pending = Vec::new();
        let in_spaces = |access: &Access| access.space.is_some_and(|space| spaces.contains(&space));
        for inst in context.body.insts().filter(|inst| inst.access().is_some()) {
            let accesses = inst.accesses().filter(in_spaces);
            accesses.for_each(|access| pending.extend(ssa.address(inst, access.operand)));
        }
        let mut needed = Vec::new();
        let mut is_needed = vec![false; ssa.value_count()];
        while let Some(value) = pending.pop() {
            if std::mem::replace(&mut is_needed[value.index()], true) {
                continue;
            }
            needed.push(value);
            pending.extend(ssa[value].kept);
            match ssa[value].def {
                Def::Inst(id) if is_arithmetic(context.inst(id)) => {
                    pending.extend(ssa.uses(context.inst(id)))
                }
                Def::Phi(id) => pending.extend(ssa[id].inputs.iter().map(|&(_, input)| input)),
                _ => {}
            }
        }
        Self::solve(context, max_extents, address_of, &|_| None, needed)
    }

    fn solve(
        context: &Context<'_>,
        max_extents: [u32; 3],
        address_of: &dyn Fn(VarId) -> Bits,
        loaded: &dyn Fn(Inst<'_>) -> Option<Bits>,
        needed: Vec<ValueId>,
    ) -> Self {
        let (ssa, loops) = (context.ssa(), &context.flow().loops);
        // Within a block, values are numbered in order.
        let placed = |value: ValueId| {
            let position =
                loops.position(ssa[value].block).filter(|_| ssa[value].def != Def::Entry)?;
            Some((position as u64) << 32 | u64::from(value.raw()))
        };
        let mut order: Vec<_> = needed.into_iter().filter_map(placed).collect();
        order.sort_unstable();
        let mut bits = Self { values: index_vec![None; ssa.value_count()], max_extents };
        ssa.parameters().iter().for_each(|&value| bits.values[value] = Some(Bits::ANY));
        // What an instruction reads comes before it, so it has changed in this round or not at all.
        let mut has_changed: IndexVec<ValueId, bool> = index_vec![false; ssa.value_count()];
        for round in 0.. {
            if round == MOST_ROUNDS {
                let heads_loop = |value: &ValueId| loops.headed_by(ssa[*value].block).is_some();
                let is_phi = |value: &ValueId| matches!(ssa[*value].def, Def::Phi(_));
                let carried = order
                    .iter()
                    .map(|&key| ValueId::from_raw(key as u32))
                    .filter(is_phi)
                    .filter(heads_loop);
                carried.for_each(|value| bits.values[value] = Some(Bits::ANY));
            }
            let mut any_changed = false;
            for value in order.iter().map(|&key| ValueId::from_raw(key as u32)) {
                let is_stale = match ssa[value].def {
                    Def::Inst(id) if round % MOST_ROUNDS != 0 => {
                        let mut inputs = ssa.uses(context.inst(id)).iter().chain(&ssa[value].kept);
                        inputs.any(|&input| has_changed[input])
                    }
                    _ => true,
                };
                has_changed[value] = is_stale && {
                    let new = bits.evaluate(context, value, address_of, loaded);
                    std::mem::replace(&mut bits.values[value], new) != new
                };
                any_changed |= has_changed[value];
            }
            if !any_changed || loops.iter().len() == 0 {
                break;
            }
        }
        bits
    }

    /// `None` for a phi that nothing has reached yet.
    fn evaluate(
        &self,
        context: &Context<'_>,
        value: ValueId,
        address_of: &dyn Fn(VarId) -> Bits,
        loaded: &dyn Fn(Inst<'_>) -> Option<Bits>,
    ) -> Option<Bits> {
        let (ssa, old) = (context.ssa(), self.values[value]);
        match ssa[value].def {
            Def::Phi(id) => {
                let inputs = ssa[id].inputs.iter().filter_map(|&(_, input)| self.values[input]);
                let new = inputs.chain(old).reduce(Bits::either)?;
                let grows_in_loop = old.is_some_and(|old| new.max > old.max)
                    && context.flow().loops.headed_by(ssa[value].block).is_some();
                Some(if grows_in_loop { Bits { max: u32::MAX, ..new } } else { new })
            }
            Def::Inst(id) => {
                let inst = context.inst(id);
                let result = match inst.op() {
                    // The carry flag is written too, but is not the result.
                    _ if inst.operand(0).as_reg() != Some(ssa[value].reg) => None,
                    Op::Ld => loaded(inst),
                    _ if is_arithmetic(inst) => self.result(context, inst, address_of),
                    _ => None,
                };
                let result = result.unwrap_or(Bits::ANY);
                let kept = ssa[value].kept.and_then(|kept| self.values[kept]);
                Some(kept.map_or(result, |kept| kept.either(result)))
            }
            Def::Entry => old,
        }
    }

    pub fn of(&self, value: ValueId) -> Bits {
        self.values[value].unwrap_or(Bits::ANY)
    }

    pub fn of_special(&self, special: Special) -> Bits {
        match special {
            Special::Tid(axis) => Bits::at_most(self.max_extents[axis as usize].saturating_sub(1)),
            Special::Ntid(axis) => Bits::at_most(self.max_extents[axis as usize]),
            Special::LaneId => Bits::at_most(31),
            _ => Bits::ANY,
        }
    }

    /// Of a register or integer operand.
    pub fn of_operand(&self, ssa: &Ssa, inst: Inst<'_>, index: usize) -> Bits {
        match inst.operand(index) {
            Operand::Reg(reg) => self.of(ssa.read(inst, reg)),
            Operand::Int(value) => Bits::constant(value as u32),
            Operand::Special(special) => self.of_special(special),
            _ => Bits::ANY,
        }
    }

    fn result(
        &self,
        context: &Context<'_>,
        inst: Inst<'_>,
        address_of: &dyn Fn(VarId) -> Bits,
    ) -> Option<Bits> {
        let spelling = inst.spelling();
        let ty = spelling.ty().filter(|ty| ty.is_integer())?;
        inst.operand(0).as_reg()?;
        if spelling.has(Flag::Hi) || spelling.has(Flag::Clamps) {
            return None;
        }
        let operand = |index| match inst.operand(index) {
            Operand::Variable(id, offset) => address_of(id).plus(Bits::constant(offset as u32)),
            _ => self.of_operand(context.ssa(), inst, index),
        };
        let (a, b) = (operand(1), operand(2));
        // Narrower registers are not tracked, but an unsigned one is still bounded once widened.
        let narrow = |ty| match ty {
            Type::U8 => Some(Bits::at_most(0xff)),
            Type::U16 => Some(Bits::at_most(0xffff)),
            _ => None,
        };
        if ty.bits() < 32 {
            let is_wide_product = inst.op() == Op::Mul && spelling.has(Flag::Wide);
            return narrow(ty)
                .zip(inst.operand(2).as_int())
                .filter(|_| is_wide_product)
                .map(|(a, b)| a.times(Bits::constant(b as u16 as u32)));
        }
        let non_negative =
            |x: Bits| ty.bits() == 32 && (!ty.is_signed() || x.max <= i32::MAX as u32);
        let fill = |possible: u32| low_mask(32 - possible.leading_zeros());
        Some(match inst.op() {
            Op::Mov | Op::Cvta => a,
            Op::Cvt => match spelling.types.get(1).filter(|from| from.is_integer())? {
                from if from.bits() >= 32 => a,
                &from => narrow(from)?,
            },
            Op::Add => a.plus(b),
            Op::Sub => a.plus(b.times(Bits::constant(u32::MAX))),
            Op::Mul => a.times(b),
            Op::Mad => a.times(b).plus(operand(3)),
            Op::Shl => a.times(Bits::constant(1u32.checked_shl(b.as_constant()?).unwrap_or(0))),
            Op::Shr if non_negative(a) => {
                let by = b.as_constant().filter(|&by| by < 32)?;
                Bits::new(a.known.saturating_sub(by), a.residue >> by, a.max >> by)
            }
            Op::And => {
                let possible = a.possible() & b.possible();
                let known = a.known.min(b.known).max(possible.trailing_zeros());
                Bits::new(known, a.residue & b.residue, possible.min(a.max).min(b.max))
            }
            Op::Or | Op::Xor if a.possible() & b.possible() == 0 => a.plus(b),
            Op::Or => Bits::new(a.known.min(b.known), a.residue | b.residue, fill(a.max | b.max)),
            Op::Xor => Bits::new(a.known.min(b.known), a.residue ^ b.residue, fill(a.max | b.max)),
            Op::Rem if non_negative(a) && non_negative(b) => {
                Bits::at_most(b.as_constant()?.checked_sub(1)?)
            }
            Op::Selp | Op::Min | Op::Max if inst.op() == Op::Selp || inst.operands().len() == 3 => {
                a.either(b)
            }
            _ => return None,
        })
    }
}
