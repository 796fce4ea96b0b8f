//! Operands.

use crate::{FuncId, LabelId, Reg, Special, VarId};

/// A run of operands in a body's arena. Read it with [`Inst::list`](crate::Inst::list).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperandList {
    pub(crate) start: u32,
    pub(crate) len: u32,
}

/// What an address is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Reg(Reg),
    Variable(VarId),
    /// Address zero.
    Absolute,
}

/// The part of a register that a video instruction takes, such as `.b2` or `.h10`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Selector {
    /// 8 for `.b`, 16 for `.h`, 32 for the whole register.
    pub bits: u8,
    /// The digits, one a nibble, the last written in the lowest.
    pub digits: u16,
    /// How many digits there are.
    pub count: u8,
    /// Written with a leading `-`.
    pub negated: bool,
}

/// One operand. Constant expressions are folded, and vector registers are lists of scalar ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Reg(Reg),
    /// `!p`.
    Not(Reg),
    Part(Reg, Selector),
    Int(i64),
    /// The bits of a `0f` literal.
    F32(u32),
    /// The bits of a `0d` or decimal literal, whatever the instruction's type.
    F64(u64),
    Special(Special),
    /// The address of a variable plus a number of bytes, as a value.
    Variable(VarId, i64),
    Function(FuncId),
    Label(LabelId),
    /// `[base + bytes]`, and `array[constant]` in a memory instruction.
    Address(Base, i64),
    /// `array[index + offset]`, counted in elements.
    Element {
        array: VarId,
        index: Reg,
        offset: i32,
    },
    /// `{a, b}`, a vector register, or a call's `(a, b)`.
    List(OperandList),
    /// `d|p`.
    Pair(OperandList),
    /// `[handle, {coordinates}]` of a texture, surface or tensor map.
    Coordinates(OperandList),
    /// `_`, and any operand that the instruction does not have.
    Sink,
}

impl Operand {
    /// The variable that this operand names directly.
    pub fn variable(self) -> Option<VarId> {
        match self {
            Self::Variable(variable, _)
            | Self::Address(Base::Variable(variable), _)
            | Self::Element { array: variable, .. } => Some(variable),
            _ => None,
        }
    }

    pub(crate) fn names_symbol(self) -> bool {
        matches!(self, Self::Function(_) | Self::Special(_)) || self.variable().is_some()
    }

    pub fn as_reg(self) -> Option<Reg> {
        if let Self::Reg(reg) = self { Some(reg) } else { None }
    }

    pub fn as_int(self) -> Option<i64> {
        if let Self::Int(value) = self { Some(value) } else { None }
    }
}
