//! Integer operations on values that are partly unknown. Each result covers every case.

use super::{ABSENT, Anchor, Binary, IntType, Known, Lanes, Spread, Tables, Unknown, low_bits};

/// All bits up to the highest one of `value`.
fn fill(value: u64) -> u64 {
    low_bits(64 - value.leading_zeros())
}

impl Tables {
    /// The bits that may be one, among the low `bits`.
    pub fn possible(&mut self, value: &Lanes, bits: u32) -> u64 {
        let possible = match value.as_exact() {
            Some(known) => self.ones(known),
            None if value.pointee.is_some() => u64::MAX,
            None => {
                value.possible
                    & !low_bits(value.unknown.uniform_zeros.min(self.trailing_zeros(value.known)))
            }
        };
        possible & low_bits(bits)
    }

    /// A quick upper bound of the value as an unsigned number.
    fn bound(&self, value: &Lanes, bits: u32) -> u64 {
        let bound = match (value.pointee, self.range(value.known)) {
            (None, (0.., max)) if value.unknown.is_none() => max as u64,
            (None, _) if !value.unknown.is_none() => value.possible,
            _ => u64::MAX,
        };
        bound.min(low_bits(bits))
    }

    pub fn sum(&mut self, bits: u32, mut a: Lanes, mut b: Lanes) -> Lanes {
        // Only one can be the pointer. A parameter that is not yet known to be one gives way.
        if let (Some(first), Some(_)) = (a.pointee, b.pointee) {
            let loser =
                if first.anchor == Anchor::Parameter && first.generic { &mut a } else { &mut b };
            *loser = self.number(*loser);
        }
        let possible = fill(self.bound(&a, bits).saturating_add(self.bound(&b, bits)));
        let unknown = self.plus(a.unknown, b.unknown).within(bits);
        Lanes {
            pointee: a.pointee.or(b.pointee),
            known: self.add(bits, a.known, b.known),
            unknown,
            possible,
        }
    }

    pub fn difference(&mut self, bits: u32, mut a: Lanes, mut b: Lanes) -> Lanes {
        if Self::same_object(&a, &b) {
            (a.pointee, b.pointee, a.possible, b.possible) = (None, None, u64::MAX, u64::MAX);
        }
        let negated = self.product(bits, b, Lanes::constant(-1));
        self.sum(bits, a, negated)
    }

    /// Whether both are counted from one address, which then cancels.
    pub fn same_object(a: &Lanes, b: &Lanes) -> bool {
        a.pointee == b.pointee
            && a.pointee.is_some_and(|pointee| matches!(pointee.anchor, Anchor::Variable(_)))
    }

    pub fn product(&mut self, bits: u32, a: Lanes, b: Lanes) -> Lanes {
        let (a, b) = (self.number(a), self.number(b));
        let (a, b) = if a.as_constant().is_some() { (b, a) } else { (a, b) };
        let possible = fill(self.bound(&a, bits).saturating_mul(self.bound(&b, bits)));
        if let Some(factor) = b.as_constant() {
            let unknown = a.unknown.map_zeros(|zeros| zeros + factor.trailing_zeros()).within(bits);
            return Lanes {
                pointee: None,
                known: self.scale(bits, a.known, factor),
                unknown,
                possible,
            };
        }
        let mut unknown = Unknown::NONE;
        for (x, y) in [(a, b), (b, a)].into_iter().filter(|(x, _)| !x.unknown.is_none()) {
            let of_y = self.spread(&y);
            let y_zeros = self.trailing_zeros(y.known).min(y.unknown.uniform_zeros);
            let term = match of_y.classes == super::Classes::WHOLE {
                true => Unknown {
                    per_warp: x.unknown.per_warp || of_y.per_warp,
                    ..x.unknown.map_zeros(|zeros| zeros + y_zeros)
                },
                false => Unknown::new(
                    self.combine(x.unknown.spread(), of_y),
                    x.unknown.uniform_zeros + y_zeros,
                ),
            };
            unknown = self.plus(unknown, term.within(bits));
        }
        Lanes {
            pointee: None,
            known: self.apply(Binary::Mul, IntType::unsigned(bits), a.known, b.known),
            unknown,
            possible,
        }
    }

    /// Any operation: exact on exact values, and otherwise opaque.
    pub fn general(&mut self, op: Binary, ty: IntType, a: Lanes, b: Lanes) -> Lanes {
        if let (Some(a), Some(b)) = (a.as_exact(), b.as_exact()) {
            return Lanes::exact(self.apply(op, ty, a, b));
        }
        let spreads = [a, b].map(|value| self.spread(&value));
        Lanes::opaque(self.combine(spreads[0], spreads[1]))
    }

    /// The threads that agree on bits `from..to` of the value, where `from` is at most the zeros of
    /// its unknown part.
    pub fn spread_of_bits(&mut self, value: &Lanes, from: u32, to: u32) -> Spread {
        let field = self.field(value.known, low_bits(to) & !low_bits(from));
        let of_known = self.spread_of_known(field);
        self.combine(value.unknown.within(to).spread(), of_known)
    }

    fn field(&mut self, known: Known, mask: u64) -> Known {
        self.apply(Binary::And, IntType::unsigned(64), known, Known::constant(mask as i64))
    }

    /// `And`, `Or` or `Xor`.
    pub fn bitwise(&mut self, op: Binary, bits: u32, a: Lanes, b: Lanes) -> Lanes {
        let ty = IntType::unsigned(bits);
        let (a, b) = if a.as_exact().is_some() { (b, a) } else { (a, b) };
        if let (Some(a), Some(b)) = (a.as_exact(), b.as_exact()) {
            return Lanes::exact(self.apply(op, ty, a, b));
        }
        let (in_a, in_b) = (self.possible(&a, bits), self.possible(&b, bits));
        if op != Binary::And && in_a & in_b == 0 {
            return Lanes { possible: in_a | in_b, ..self.sum(bits, a, b) };
        }
        let possible = if op == Binary::And { in_a & in_b } else { in_a | in_b };
        let (x, y) = (self.number(a), self.number(b));
        let zeros = x.unknown.uniform_zeros.min(y.unknown.uniform_zeros);
        let high = low_bits(bits) & !low_bits(zeros);

        // The bits that the unknown part reaches may pass through untouched, or all be replaced.
        let changed = match (op, b.as_exact(), b.as_constant()) {
            (Binary::And, _, Some(mask)) => Some(!mask as u64 & in_a),
            (Binary::Or | Binary::Xor, Some(_), _) => Some(in_b),
            _ => None,
        };
        if changed.is_some_and(|changed| changed & high == 0) {
            let operand = if op == Binary::And {
                Known::constant(b.known.offset | high as i64)
            } else {
                b.known
            };
            return Lanes { known: self.apply(op, ty, a.known, operand), possible, ..a };
        }
        if let (Binary::Xor, Some(-1)) =
            (op, b.as_constant().map(|all| super::arithmetic::wrap(all, bits)))
        {
            return self.difference(bits, b, a);
        }
        let whole = self.apply(op, ty, x.known, y.known);
        let known = self.field(whole, low_bits(zeros.min(bits)));
        let open = possible & high;
        if open == 0 {
            return Lanes::exact(known);
        }
        let top = 64 - open.leading_zeros();
        let spreads = [x, y].map(|value| self.spread_of_bits(&value, zeros, top));
        let mut result = Lanes {
            pointee: None,
            known,
            unknown: Unknown::new(self.combine(spreads[0], spreads[1]), open.trailing_zeros()),
            possible,
        };
        // Masking or flipping a few bits of an address keeps it in its space.
        if op != Binary::And || possible >> 16 != 0 {
            result.pointee = a
                .pointee
                .filter(|pointee| b.pointee.is_none() && pointee.anchor != Anchor::Parameter);
            result.pointee =
                result.pointee.map(|pointee| super::Pointee { zeros: ABSENT, ..pointee });
        }
        result
    }

    pub fn shift_left(&mut self, bits: u32, a: Lanes, by: Lanes) -> Lanes {
        let ty = IntType::unsigned(bits);
        let factor = self.general(Binary::Shl, ty, Lanes::constant(1), by);
        self.product(bits, a, factor)
    }

    pub fn shift_right(&mut self, mut ty: IntType, a: Lanes, by: Lanes) -> Lanes {
        let (a, bits) = (self.number(a), ty.width());
        let Some(shift) = by
            .as_constant()
            .filter(|_| a.as_exact().is_none())
            .map(|shift| (shift as u32).min(bits))
        else {
            return self.general(Binary::Shr, ty, a, by);
        };
        let in_a = self.possible(&a, bits);
        ty.signed &= in_a >> (bits - 1) != 0;
        let possible = if ty.signed { u64::MAX } else { in_a.checked_shr(shift).unwrap_or(0) };
        if possible == 0 {
            return Lanes::constant(0);
        }
        // The known part counts as a signed difference, whatever the type. What that changes in
        // the high bits is covered by an unknown part with no more zeros than that.
        let zeros = a.unknown.uniform_zeros;
        let known = self.apply(Binary::Shr, IntType { signed: true, ..ty }, a.known, by.known);
        let mut unknown = a.unknown.map_zeros(|zeros| zeros.saturating_sub(shift));
        if zeros < shift {
            // Whether the bits shifted out carry into the rest depends on both parts.
            let carry = self.spread_of_bits(&a, zeros, shift);
            unknown = self.plus(unknown, Unknown::new(carry, 0));
        }
        // Lanes on both sides of a wrap differ in the top bits, which matters once few bits remain.
        if shift > bits / 2 {
            let unknown = Unknown::new(self.spread_of_bits(&a, zeros.min(shift), bits), 0);
            return Lanes { pointee: None, known: Known::ZERO, unknown, possible };
        }
        Lanes { pointee: None, known, unknown, possible }
    }

    /// `Div` or `Rem`.
    pub fn divide(&mut self, op: Binary, ty: IntType, a: Lanes, b: Lanes) -> Lanes {
        let bits = ty.width();
        let (least, most) = self.range(b.known);
        let is_positive = b.as_exact().is_some() && least > 0 && ty.read(most) == most;
        let non_negative = !ty.signed || self.bound(&a, bits) >> (bits - 1) == 0;
        match b.as_constant() {
            Some(divisor) if is_positive && non_negative && (divisor as u64).is_power_of_two() => {
                match op {
                    Binary::Div => {
                        self.shift_right(ty, a, Lanes::constant(divisor.trailing_zeros().into()))
                    }
                    _ => self.bitwise(Binary::And, bits, a, Lanes::constant(divisor - 1)),
                }
            }
            _ if is_positive && a.as_exact().is_some() => self.general(op, ty, a, b),
            // Lanes in one aligned stretch have one quotient, if the divisor is a multiple of it.
            _ => {
                let (a, b) = (self.number(a), self.number(b));
                let of_b = self.spread(&b);
                let stretch = self
                    .trailing_zeros(b.known)
                    .min(b.unknown.uniform_zeros)
                    .min(a.unknown.uniform_zeros);
                let stretch = if non_negative && stretch < bits { stretch } else { 0 };
                let of_a = self.spread_of_bits(&a, stretch, bits);
                let mut result = Lanes::opaque(self.combine(of_a, of_b));
                if op == Binary::Rem && stretch > 0 {
                    result.known = self.field(a.known, low_bits(stretch));
                    result.unknown = result.unknown.map_zeros(|_| stretch);
                }
                result
            }
        }
    }

    /// An integer conversion, into a register of `register_bits`.
    pub fn convert(
        &mut self,
        value: Lanes,
        from: IntType,
        to: IntType,
        register_bits: u32,
    ) -> Lanes {
        let mut value = if from.bits < to.bits { self.widen(value, from) } else { value };
        if to.bits < from.bits {
            value = if to.bits < 32 { self.number(value) } else { value };
            value.known = self.scale(to.width(), value.known, 1);
            value.unknown = value.unknown.within(to.width());
        }
        if to.width() < register_bits { self.widen(value, to) } else { value }
    }

    pub fn widen(&mut self, value: Lanes, from: IntType) -> Lanes {
        let bits = from.width();
        if let Some(known) = value.as_exact() {
            return Lanes::exact(self.extend(known, from));
        }
        let in_value = self.possible(&value, bits);
        let possible = if from.signed && in_value >> (bits - 1) != 0 { u64::MAX } else { in_value };
        if bits >= 32 {
            return Lanes { possible, ..value };
        }
        // Narrow numbers do overflow in practice.
        let value = self.number(value);
        let known = self.extend(value.known, IntType { signed: true, ..from });
        let wraps = self.spread_of_bits(&value, value.unknown.uniform_zeros.min(bits), bits);
        let unknown = self.plus(value.unknown.within(bits), Unknown::new(wraps, bits));
        Lanes { pointee: None, known, unknown, possible }
    }
}
