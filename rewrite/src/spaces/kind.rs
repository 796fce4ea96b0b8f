//! What a 64-bit value is, as far as generic addresses go.

use ptx_parser::{InstId, Space};

use crate::Reason;

/// Why a value's space is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Doubt {
    pub reason: Reason,
    /// The instruction of the same function at which the trail ends, if one is to blame.
    pub at: Option<InstId>,
}

/// A lattice. `Zero`, `Number` and `Global` are a chain of *plain* values, which owe nothing to the
/// place of a window. A generic address outside every window is a global one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Undefined,
    Zero,
    /// An index or an offset. Used as an address by itself it is left alone.
    Number,
    /// Plain, and perhaps made from a kernel parameter or a global address.
    Global,
    /// A generic address in the window of `space`, plus a plain value; or, if `nullable`, a number.
    Window {
        space: Space,
        nullable: bool,
    },
    Unknown(Doubt),
}

impl Kind {
    pub fn unknown(reason: Reason, at: Option<InstId>) -> Self {
        Self::Unknown(Doubt { reason, at })
    }

    pub fn pointer_to(space: Space) -> Self {
        match space {
            Space::Global => Self::Global,
            space => Self::Window { space, nullable: false },
        }
    }

    pub fn is_plain(self) -> bool {
        self <= Self::Global
    }

    /// The space of every valid access through the value.
    pub fn space(self) -> Option<Space> {
        match self {
            Self::Global => Some(Space::Global),
            Self::Window { space, .. } => Some(space),
            _ => None,
        }
    }

    /// As another function sees it.
    pub fn exported(self) -> Self {
        match self {
            Self::Unknown(doubt) => Self::unknown(doubt.reason, None),
            known => known,
        }
    }

    /// Blames `inst` unless something else is blamed already.
    pub fn blaming(self, inst: InstId) -> Self {
        match self {
            Self::Unknown(doubt) => Self::unknown(doubt.reason, doubt.at.or(Some(inst))),
            known => known,
        }
    }

    pub fn join(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::Zero, Self::Window { space, .. }) => Self::Window { space, nullable: true },
            (Self::Window { space, .. }, high @ Self::Window { space: same, .. })
                if space == same =>
            {
                high
            }
            (Self::Undefined, high) => high,
            (_, Self::Window { .. }) => Self::unknown(Reason::PointerMixed, None),
            (_, high) => high,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (_, high @ Self::Unknown(_)) => high,
            (Self::Undefined, _) => Self::Undefined,
            // Either addend may be the pointer.
            (Self::Global, Self::Window { nullable: true, .. }) => {
                Self::unknown(Reason::PointerMixed, None)
            }
            (Self::Window { .. }, _) => Self::unknown(Reason::PointerComputed, None),
            (_, high) => high,
        }
    }

    pub fn minus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Undefined | Self::Unknown(_), _) => self.plus(other),
            // A global pointer may have been added to either.
            (Self::Window { nullable: false, .. }, _) if self == other => Self::Global,
            (_, Self::Window { .. }) => Self::unknown(Reason::PointerComputed, None),
            _ => self.plus(other),
        }
    }

    /// After an operation that no pointer survives, but that may leave enough to rebuild one.
    pub fn mangled(self) -> Self {
        match self {
            Self::Zero => Self::Number,
            Self::Unknown(Doubt { reason: Reason::PointerComputed, .. }) => self,
            plain if plain.is_plain() => plain,
            _ => Self::unknown(Reason::PointerComputed, None),
        }
    }

    /// After a multiplication by a small constant. What is scaled is an index, wherever it came
    /// from, unless it was seen to be made from something that may be a pointer.
    pub fn scaled(self) -> Self {
        match self {
            Self::Unknown(doubt) if doubt.reason != Reason::PointerComputed => Self::Number,
            other => other.mangled(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_join_is_an_upper_bound_whatever_the_order() {
        let windows = [Space::Shared, Space::Local]
            .into_iter()
            .flat_map(|space| [false, true].map(|nullable| Kind::Window { space, nullable }));
        let doubts = [Reason::PointerArgument, Reason::PointerMixed, Reason::PointerComputed];
        let kinds: Vec<_> = [Kind::Undefined, Kind::Zero, Kind::Number, Kind::Global]
            .into_iter()
            .chain(windows)
            .chain(doubts.map(|reason| Kind::unknown(reason, None)))
            .collect();
        for (&a, &b) in kinds.iter().flat_map(|a| kinds.iter().map(move |b| (a, b))) {
            let both = a.join(b);
            assert_eq!((b.join(a), both.join(a), both.join(b)), (both, both, both), "{a:?} {b:?}");
        }
    }
}
