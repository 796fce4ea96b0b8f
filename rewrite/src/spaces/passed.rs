//! The kinds of the 64-bit values that cross a call, one way or the other.

use std::collections::BTreeMap;

use ssa::Piece;

use super::kind::Kind;

pub const POINTER_BYTES: u32 = 8;

/// Nothing is known of a piece that is not listed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Passed(BTreeMap<Piece, Kind>);

/// An argument or result that is one pointer.
pub fn whole(index: usize) -> Piece {
    Piece { index: index as u32, offset: 0, bytes: POINTER_BYTES }
}

impl Passed {
    pub fn get(&self, piece: Piece) -> Option<Kind> {
        self.0.get(&piece).copied()
    }

    pub fn kinds(&self) -> impl Iterator<Item = Kind> + '_ {
        self.0.values().copied()
    }

    /// Forgets whatever shares a byte with `piece`, and then records it if it is a pointer's size.
    pub fn overwrite(&mut self, piece: Piece, kind: Option<Kind>) {
        let at = |distance: i64| Piece {
            offset: piece.offset.saturating_add(distance),
            bytes: POINTER_BYTES,
            ..piece
        };
        let near = at(-i64::from(POINTER_BYTES))..=at(piece.bytes.into());
        let spoiled: Vec<_> = self.0.range(near).map(|(&old, _)| old).collect();
        for old in spoiled.iter().filter(|old| old.overlaps(piece)) {
            self.0.remove(old);
        }
        let kind = kind.filter(|_| piece.bytes == POINTER_BYTES);
        self.0.extend(kind.map(|kind| (piece, kind.exported())));
    }

    /// Makes this hold for the calls that `other` describes too. Returns whether it changed.
    pub fn join(&mut self, other: &Self) -> bool {
        let before = self.clone();
        self.0.retain(|&piece, kind| other.get(piece).map(|new| *kind = kind.join(new)).is_some());
        *self != before
    }
}

impl FromIterator<(Piece, Kind)> for Passed {
    fn from_iter<I: IntoIterator<Item = (Piece, Kind)>>(pieces: I) -> Self {
        Self(pieces.into_iter().map(|(piece, kind)| (piece, kind.exported())).collect())
    }
}
