//! The memory accesses whose bytes follow from one address per lane.

use crate::{Inst, Op, Space, Spelling};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Load,
    Store,
    Atomic,
    /// `ldmatrix`: only the first `rows` lanes give an address.
    MatrixLoad {
        rows: u8,
    },
    /// `stmatrix`, likewise.
    MatrixStore {
        rows: u8,
    },
    /// The shared side of `cp.async`.
    CopyTo,
    /// The global side of `cp.async`.
    CopyFrom,
}

impl AccessKind {
    /// The lanes whose address counts.
    pub fn lanes(self) -> u32 {
        match self {
            Self::MatrixLoad { rows } | Self::MatrixStore { rows } => u32::MAX >> (32 - rows),
            _ => u32::MAX,
        }
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Store | Self::Atomic | Self::MatrixStore { .. } | Self::CopyTo)
    }
}

/// Each lane touches `width_bytes` contiguous bytes at an address that is a multiple of that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub kind: AccessKind,
    /// `None` for a generic address.
    pub space: Option<Space>,
    /// Which operand is the address.
    pub operand: usize,
    /// A power of two.
    pub width_bytes: u32,
}

impl Inst<'_> {
    /// The plain accesses of this instruction: two for `cp.async`, else at most one. Instructions
    /// that hide their layout (`wmma`, bulk copies, `mbarrier`) have none.
    #[inline]
    pub fn accesses(self) -> impl Iterator<Item = Access> {
        let first = self.access();
        let source = first.filter(|access| access.kind == AccessKind::CopyTo).map(|to| Access {
            kind: AccessKind::CopyFrom,
            space: Some(Space::Global),
            operand: 1,
            ..to
        });
        first.into_iter().chain(source)
    }

    /// The first of [`accesses`](Self::accesses).
    #[inline]
    pub fn access(self) -> Option<Access> {
        match self.op() {
            Op::Ld | Op::Ldu | Op::St | Op::Atom | Op::Red | Op::Ldmatrix | Op::Stmatrix => {
                self.spelling().access
            }
            Op::CpAsync => {
                let size = self.operand(2).as_int().filter(|size| matches!(size, 4 | 8 | 16))?;
                Some(Access { width_bytes: size as u32, ..self.spelling().access? })
            }
            _ => None,
        }
    }
}

impl Access {
    /// What the opcode alone says. The width of a `cp.async` is an operand, and is left zero.
    pub(crate) fn of(spelling: &Spelling) -> Option<Self> {
        let typed = || Some(spelling.ty()?.bytes() * u32::from(spelling.vector));
        let (kind, operand, width_bytes) = match spelling.op {
            Op::Ld | Op::Ldu => (AccessKind::Load, 1, typed()?),
            Op::St => (AccessKind::Store, 0, typed()?),
            Op::Atom => (AccessKind::Atomic, 1, typed()?),
            Op::Red => (AccessKind::Atomic, 0, typed()?),
            Op::Ldmatrix => (AccessKind::MatrixLoad { rows: matrix_rows(spelling)? }, 1, 16),
            Op::Stmatrix => (AccessKind::MatrixStore { rows: matrix_rows(spelling)? }, 0, 16),
            Op::CpAsync => (AccessKind::CopyTo, 0, 0),
            _ => return None,
        };
        (width_bytes <= 32).then_some(Self { kind, space: spelling.space(), operand, width_bytes })
    }
}

fn matrix_rows(spelling: &Spelling) -> Option<u8> {
    let rows_each = if spelling.has_word("m16n16") { 16 } else { 8 };
    let matrices = spelling.words().find_map(|word| word.strip_prefix('x')?.parse::<u8>().ok());
    matrices?.checked_mul(rows_each).filter(|rows| (8..=32).contains(rows))
}
