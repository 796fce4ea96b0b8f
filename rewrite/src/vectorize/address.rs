//! Addresses as a base and a constant, exactly: two addresses with one base are that far apart in
//! all 64 bits. Linear forms will not do, since they hold only modulo 2^32.

use ptx_parser::{Base, Flag, Inst, Op, Operand, Type, VarId};
use rustc_hash::FxHashMap;
use ssa::{Context, KnownBits, ValueId};

const DEEPEST: usize = 16;

/// Equal expressions have the same number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BaseId(usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Expression {
    Zero,
    Value(ValueId),
    Variable(VarId),
    Sum(BaseId, BaseId),
    Product(BaseId, i64),
    /// Extended to 64 bits from this type.
    Widened(BaseId, Type),
    /// Moved between a space and its window by the `cvta` with this spelling.
    Converted(BaseId, usize),
}

/// `base + offset`, modulo the value's own width.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: BaseId,
    pub offset: i64,
}

pub struct Addresses<'c> {
    context: &'c Context<'c>,
    bits: &'c KnownBits,
    numbers: FxHashMap<Expression, BaseId>,
    found: FxHashMap<ValueId, Address>,
}

impl<'c> Addresses<'c> {
    pub fn new(context: &'c Context<'c>, bits: &'c KnownBits) -> Self {
        Self { context, bits, numbers: FxHashMap::default(), found: FxHashMap::default() }
    }

    fn at(&mut self, expression: Expression, offset: i64) -> Address {
        let next = BaseId(self.numbers.len());
        Address { base: *self.numbers.entry(expression).or_insert(next), offset }
    }

    pub fn of_operand(&mut self, inst: Inst<'_>, index: usize, depth: usize) -> Option<Address> {
        let ssa = self.context.ssa();
        match inst.operand(index) {
            Operand::Reg(reg) => Some(self.of(ssa.read(inst, reg), depth)),
            Operand::Address(Base::Reg(reg), bytes) => {
                let address = self.of(ssa.read(inst, reg), depth);
                Some(Address { offset: address.offset.wrapping_add(bytes), ..address })
            }
            Operand::Variable(id, bytes) | Operand::Address(Base::Variable(id), bytes) => {
                Some(self.at(Expression::Variable(id), bytes))
            }
            Operand::Int(value) => Some(self.at(Expression::Zero, value)),
            _ => None,
        }
    }

    fn of(&mut self, value: ValueId, depth: usize) -> Address {
        if let Some(&address) = self.found.get(&value) {
            return address;
        }
        let result = Operand::Reg(self.context.ssa()[value].reg);
        let definition = self.context.definition(value);
        let definition = definition.filter(|inst| depth < DEEPEST && inst.operand(0) == result);
        let address = definition.and_then(|inst| self.result(inst, depth + 1));
        let address = address.unwrap_or_else(|| self.at(Expression::Value(value), 0));
        *self.found.entry(value).or_insert(address)
    }

    fn result(&mut self, inst: Inst<'_>, depth: usize) -> Option<Address> {
        let spelling = inst.spelling();
        let is_whole = spelling.types.iter().all(|ty| ty.is_integer() && ty.bits() >= 32);
        if !is_whole || spelling.has(Flag::Hi) || spelling.has(Flag::Clamps) {
            return None;
        }
        let (ty, constant) = (spelling.ty()?, inst.operand(2).as_int());
        let first = self.of_operand(inst, 1, depth)?;
        let bits = self.bits.of_operand(self.context.ssa(), inst, 1);
        // The constant comes out of an extension only if taking it away borrows from no high bit.
        let widened = |this: &mut Self, from: Type| {
            let low_bits = i64::from(bits.residue) & ((1 << bits.known.min(31)) - 1);
            let is_exact = (0..=low_bits).contains(&first.offset);
            is_exact.then(|| this.at(Expression::Widened(first.base, from), first.offset))
        };
        let times = |this: &mut Self, value: Address, factor: i64| {
            this.at(Expression::Product(value.base, factor), value.offset.wrapping_mul(factor))
        };
        let plus = |this: &mut Self, a: Address, b: Address| {
            let (zero, offset) =
                (this.at(Expression::Zero, 0).base, a.offset.wrapping_add(b.offset));
            match (a.base, b.base) {
                (base, other) | (other, base) if other == zero => Address { base, offset },
                (a, b) => this.at(Expression::Sum(a.min(b), a.max(b)), offset),
            }
        };
        match inst.op() {
            Op::Mov => Some(first),
            Op::Cvta => Some(
                self.at(Expression::Converted(first.base, inst.spelling_index()), first.offset),
            ),
            Op::Cvt if (ty.bits(), spelling.types.get(1)?.bits()) == (64, 32) => {
                widened(self, spelling.types[1])
            }
            Op::Or if !(0..1 << bits.trailing_zeros().min(31)).contains(&constant?) => None,
            Op::Add | Op::Or => {
                let second = self.of_operand(inst, 2, depth)?;
                Some(plus(self, first, second))
            }
            Op::Shl => Some(times(self, first, 1 << constant.filter(|by| (0..31).contains(by))?)),
            Op::Mul | Op::Mad => {
                let factor = constant.filter(|factor| (0..1 << 31).contains(factor))?;
                let value = if spelling.has(Flag::Wide) { widened(self, ty)? } else { first };
                let product = times(self, value, factor);
                let addend = if inst.op() == Op::Mad {
                    Some(self.of_operand(inst, 3, depth)?)
                } else {
                    None
                };
                Some(addend.map_or(product, |addend| plus(self, product, addend)))
            }
            _ => None,
        }
    }
}
