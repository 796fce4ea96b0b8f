//! Which 32-bit words of each value something reads, and how.
//!
//! ptxas removes dead code and splits 64-bit arithmetic into halves, so an index that is computed
//! in 64 bits and then truncated costs one register.

use index_vec::{IndexVec, index_vec};
use ptx_parser::{Base, Effects, Flag, Inst, Op, Operand, Parameter};
use ssa::{Context, Def, Ssa, ValueId};

/// The union of the ways in which a value is read.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Need(u8);

impl Need {
    const LOW: u8 = 1;
    const HIGH: u8 = 2;
    /// Read by something that cannot absorb a constant offset.
    const EXACT: u8 = 4;
    /// Read by something that cannot absorb a shift or a widening multiplication.
    const UNSCALED: u8 = 8;
    const WORDS: u8 = Self::LOW | Self::HIGH;
    const ALL: Self = Self(15);

    pub fn is_dead(self) -> bool {
        self.0 & Self::WORDS == 0
    }

    pub fn has_word(self, index: usize) -> bool {
        self.0 & if index == 0 { Self::LOW } else { Self::HIGH } != 0
    }

    /// Only addresses and additions read it, and they have room for an offset.
    pub fn absorbs_offset(self) -> bool {
        self.0 & Self::EXACT == 0
    }

    /// Only additions read it, and `LEA` and `IMAD.WIDE` scale as they add.
    pub fn absorbs_scale(self) -> bool {
        self.0 & Self::UNSCALED == 0
    }
}

/// Whether the instruction must run even if nothing reads its results.
pub(super) fn has_effect(inst: Inst<'_>) -> bool {
    let effects = inst.op().effects();
    inst.defs().is_empty()
        || (effects != Effects::PURE
            && (effects != Effects::READS
                || inst.spelling().has(Flag::Volatile)
                || inst.spelling().has(Flag::Ordered)))
}

struct Solver<'c> {
    context: &'c Context<'c>,
    ssa: &'c Ssa,
    needs: IndexVec<ValueId, Need>,
}

pub(super) fn needs(context: &Context<'_>) -> IndexVec<ValueId, Need> {
    let ssa = context.ssa();
    let mut solver = Solver { context, ssa, needs: index_vec![Need::default(); ssa.value_count()] };
    let is_result = |reg| {
        let holds =
            |result: &Parameter| matches!(result, Parameter::Registers(all) if all.contains(&reg));
        context.body.results.iter().any(holds)
    };
    if !context.body.results.is_empty() {
        for value in solver.needs.indices().filter(|&value| is_result(ssa[value].reg)) {
            solver.needs[value] = Need::ALL;
        }
    }
    // One backward pass settles all but what flows round a loop, which the worklist then follows.
    let mut late = Vec::new();
    for &block in context.flow().loops.order().iter().rev() {
        context.insts(block).rev().for_each(|inst| solver.visit(inst, |_| ()));
        let is_header = context.flow().loops.headed_by(block).is_some();
        for phi in ssa.phis(block) {
            solver.visit_phi(phi, |value| late.extend(is_header.then_some(value)));
        }
    }
    while let Some(value) = late.pop() {
        match ssa[value].def {
            Def::Inst(id) => solver.visit(context.inst(id), |value| late.push(value)),
            Def::Phi(id) => solver.visit_phi(&ssa[id], |value| late.push(value)),
            Def::Entry => {}
        }
    }
    solver.needs
}

impl Solver<'_> {
    #[inline]
    fn add(&mut self, value: ValueId, need: u8, changed: &mut impl FnMut(ValueId)) {
        if need & !self.needs[value].0 != 0 {
            self.needs[value].0 |= need;
            changed(value);
        }
    }

    fn visit_phi(&mut self, phi: &ssa::Phi, mut changed: impl FnMut(ValueId)) {
        let need = self.needs[phi.value];
        if !need.is_dead() {
            let held = if phi.inputs.len() > 1 { Need::EXACT | Need::UNSCALED } else { 0 };
            phi.inputs.iter().for_each(|&(_, input)| self.add(input, need.0 | held, &mut changed));
        }
    }

    #[inline]
    fn visit(&mut self, inst: Inst<'_>, mut changed: impl FnMut(ValueId)) {
        let defs = self.ssa.defs(inst);
        let need = Need(defs.iter().fold(0, |all, &def| all | self.needs[def].0));
        if need.is_dead() && !has_effect(inst) {
            return;
        }
        let plain = defs.len() == 1 && inst.guard().is_none();
        let passed = if plain { self.passed_on(inst, need) } else { Need::ALL.0 };
        let address = match inst.op() {
            Op::Ld | Op::Ldu | Op::Atom | Op::Ldmatrix => base(inst.operand(1)),
            Op::St | Op::Red | Op::Stmatrix | Op::CpAsync => base(inst.operand(0)),
            _ => None,
        };
        let source = (inst.op() == Op::CpAsync).then(|| base(inst.operand(1))).flatten();
        for (&reg, &value) in inst.uses().iter().zip(self.ssa.uses(inst)) {
            let is_address = Some(reg) == address || Some(reg) == source;
            let need = if is_address { Need::WORDS | Need::UNSCALED } else { passed };
            self.add(value, need, &mut changed);
        }
        if inst.guard().is_some() {
            for &def in defs {
                if let Some(kept) = self.ssa[def].kept.filter(|_| !self.needs[def].is_dead()) {
                    self.add(kept, Need::ALL.0, &mut changed);
                }
            }
        }
    }

    /// What an unguarded instruction with one result needs of its operands.
    fn passed_on(&self, inst: Inst<'_>, need: Need) -> u8 {
        let spelling = inst.spelling();
        let held = Need::EXACT | Need::UNSCALED;
        // Carries only travel upwards.
        let words = if need.has_word(1) { Need::WORDS } else { Need::LOW };
        let is_integer = || spelling.is_integer();
        match inst.op() {
            Op::Mov if inst.operand(1).as_reg().is_some() => need.0,
            Op::Cvta => words | need.0,
            Op::Add if is_integer() => match inst.operand(2) {
                Operand::Int(_) => words | need.0 | Need::UNSCALED,
                // `(a + 4) + b` is `(a + b) + 4`, and `IADD3` takes all three at once.
                _ => words,
            },
            Op::Sub | Op::And | Op::Or | Op::Xor | Op::Not | Op::Neg | Op::Shl | Op::Selp
                if is_integer() =>
            {
                words | held
            }
            Op::Mul | Op::Mad if is_integer() && !spelling.has(Flag::Hi) => words | held,
            Op::Cvt if is_integer() && !spelling.has(Flag::Clamps) => {
                let wide = self.context.body.registers[inst.defs()[0]].ty.bits() > 32;
                held | if wide { words } else { Need::LOW }
            }
            _ => Need::ALL.0,
        }
    }
}

fn base(operand: Operand) -> Option<ptx_parser::Reg> {
    if let Operand::Address(Base::Reg(reg), _) = operand { Some(reg) } else { None }
}
