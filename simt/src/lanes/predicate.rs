//! Predicates, and sets of threads.

use ptx_parser::Compare;

use super::{Binary, IntType, Known, Lanes, Spread, Tables, UNDECIDED, Unknown};

const FLAG: IntType = IntType::unsigned(32);

/// A set of the block's threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mask(pub Known);

impl Mask {
    pub const NONE: Self = Self(Known::constant(0));
    pub const ALL: Self = Self(Known::constant(1));
}

impl Lanes {
    /// Any predicate that depends only on `spread`.
    pub fn undecided(spread: Spread) -> Self {
        Self { known: Known::constant(UNDECIDED), ..Self::opaque(spread) }
    }

    /// Any value of a register of `bits` that depends only on `spread`.
    pub fn any(bits: u32, spread: Spread) -> Self {
        if bits == 1 { Self::undecided(spread) } else { Self::opaque(spread) }
    }
}

impl Tables {
    pub fn intersection(&mut self, a: Mask, b: Mask) -> Mask {
        Mask(self.select(a.0, b.0, Mask::NONE.0))
    }

    pub fn union(&mut self, a: Mask, b: Mask) -> Mask {
        Mask(self.select(a.0, Mask::ALL.0, b.0))
    }

    /// The threads in which the predicate can be `truth`.
    pub fn may_be(&mut self, predicate: &Lanes, truth: bool) -> Mask {
        Mask(self.apply(
            Binary::Compare(Compare::Ne),
            FLAG,
            predicate.known,
            Known::constant((!truth).into()),
        ))
    }

    /// A predicate whose undecided threads depend on `spread`, if it has any.
    pub fn predicate(&mut self, known: Known, spread: Spread) -> Lanes {
        let is_decided = self.range(known).1 < UNDECIDED;
        Lanes {
            unknown: if is_decided { Unknown::NONE } else { Unknown::new(spread, 0) },
            ..Lanes::exact(known)
        }
    }

    /// `Both`, `Either` or `Differ`.
    pub fn logic(&mut self, op: Binary, a: Lanes, b: Lanes) -> Lanes {
        let known = self.apply(op, FLAG, a.known, b.known);
        // Where one side is decided, the undecided results of `and` and `or` are the other's own.
        let spreads = [(a, b), (b, a)].map(|(own, other)| {
            match op != Binary::Differ && (own.unknown.is_none() || other.unknown.is_none()) {
                true => own.unknown.spread(),
                false => self.spread(&own),
            }
        });
        let spread = self.combine(spreads[0], spreads[1]);
        self.predicate(known, spread)
    }

    pub fn not(&mut self, a: Lanes) -> Lanes {
        Lanes { known: self.apply(Binary::Differ, FLAG, a.known, Mask::ALL.0), ..a }
    }

    pub fn compare(&mut self, compare: Compare, ty: IntType, a: Lanes, b: Lanes) -> Lanes {
        if a.unknown.is_none() && b.unknown.is_none() && a.pointee == b.pointee {
            if a.pointee.is_none() {
                return Lanes::exact(self.apply(Binary::Compare(compare), ty, a.known, b.known));
            }
            // Offsets into one object order as its addresses do, unless they fall before it.
            if Self::same_object(&a, &b) && self.range(a.known).0 >= 0 && self.range(b.known).0 >= 0
            {
                return Lanes::exact(self.apply(Binary::Compare(compare), ty, a.known, b.known));
            }
        }
        let (a, b) = (self.number(a), self.number(b));
        if matches!(compare, Compare::Eq | Compare::Ne) {
            let difference = self.difference(ty.width(), a, b);
            return Lanes::undecided(self.spread(&difference));
        }
        let (compare, a, b) = if self.same_in_each_warp(b.known) {
            (compare, a, b)
        } else {
            (compare.swapped(), b, a)
        };
        // `a < b` ignores the low bits of `a` that are zero in `b`; `a <= b` those that are one.
        let inclusive = matches!(compare, Compare::Le | Compare::Gt);
        let edge = Known { offset: b.known.offset.wrapping_add(inclusive.into()), ..b.known };
        let ignored =
            self.trailing_zeros(edge).min(a.unknown.uniform_zeros).min(b.unknown.uniform_zeros);
        let of_a = self.spread_of_bits(&a, ignored.min(ty.width() - 1), ty.width());
        let of_b = self.spread(&b);
        Lanes::undecided(self.combine(of_a, of_b))
    }
}
