//! Values that are one of two: at a `selp`, a guarded write or a phi.

use super::{ABSENT, Anchor, Binary, IntType, Lanes, Mask, Pointee, Spread, Tables, Unknown};

impl Tables {
    /// `a` in some threads and `b` in others. Threads that `choice` groups choose alike. `bits` is
    /// 1 for a predicate.
    pub fn either(&mut self, bits: u32, a: Lanes, b: Lanes, choice: Spread) -> Lanes {
        if bits == 1 {
            let known = self.apply(Binary::Agree, IntType::unsigned(32), a.known, b.known);
            let spreads = [a, b].map(|value| {
                if a.known == b.known { value.unknown.spread() } else { self.spread(&value) }
            });
            let of_both = self.combine(spreads[0], spreads[1]);
            let spread = self.combine(of_both, choice);
            return self.predicate(known, spread);
        }
        let possible = self.possible(&a, bits) | self.possible(&b, bits);
        let (a, b) = self.with_one_pointee(a, b);
        let negated = self.scale(bits, a.known, -1);
        let step = self.add(bits, b.known, negated);
        let of_step = self.spread_of_known(step);
        let by_lane = Unknown::new(self.combine(of_step, choice), self.table_zeros(step));
        let both = self.plus(a.unknown, b.unknown);
        let by_choice = Unknown::new(choice, both.uniform_zeros.min(step.offset.trailing_zeros()));
        let added = self.plus(by_lane, by_choice);
        Lanes {
            pointee: a.pointee,
            known: a.known,
            unknown: self.plus(both, added).within(bits),
            possible,
        }
    }

    /// `a` in the threads of `mask` and `b` in the others.
    pub fn by_mask(&mut self, bits: u32, mask: Mask, a: Lanes, b: Lanes) -> Lanes {
        if let Some(all) = mask.0.as_constant() {
            return if all != 0 { a } else { b };
        }
        let possible = self.possible(&a, bits) | self.possible(&b, bits);
        let (a, b) = self.with_one_pointee(a, b);
        let (both, choice) = (self.plus(a.unknown, b.unknown), self.spread_of_known(mask.0));
        let unknown = self.plus(both, Unknown::new(choice, both.uniform_zeros));
        let known = self.select(mask.0, a.known, b.known);
        match bits {
            1 => self.predicate(known, unknown.spread()),
            _ => Lanes { pointee: a.pointee, known: self.scale(bits, known, 1), unknown, possible },
        }
    }

    /// `a` where the predicate holds and `b` elsewhere.
    pub fn choose(&mut self, bits: u32, predicate: &Lanes, a: Lanes, b: Lanes) -> Lanes {
        if let Some(known) = predicate.as_exact() {
            return self.by_mask(bits, Mask(known), a, b);
        }
        let choice = self.spread(predicate);
        self.either(bits, a, b, choice)
    }

    /// Gives both values the same base, moving any difference into their unknown parts.
    fn with_one_pointee(&mut self, a: Lanes, b: Lanes) -> (Lanes, Lanes) {
        match (a.pointee, b.pointee) {
            (None, None) => (a, b),
            (Some(x), Some(y)) if x == y && x.anchor != Anchor::Parameter => (a, b),
            (Some(x), Some(y)) if (x.space, x.generic) == (y.space, y.generic) => {
                // Two parameters look alike here, so they count as two objects.
                let anchor = match (x.anchor, y.anchor) {
                    (Anchor::Parameter, _) | (_, Anchor::Parameter) => Anchor::Parameter,
                    (x, y) if x == y => x,
                    _ => Anchor::Unnamed,
                };
                let zeros = x.zeros.min(y.zeros);
                let pointee = Some(Pointee { anchor, zeros, ..x });
                let gap = Unknown::new(Spread::NONE, zeros.min(ABSENT - 1));
                let [a, b] = [a, b].map(|value| Lanes {
                    pointee,
                    unknown: self.plus(value.unknown, gap),
                    ..value
                });
                (a, b)
            }
            _ => (self.number(a), self.number(b)),
        }
    }
}
