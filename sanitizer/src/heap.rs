//! What kernels have got from `malloc`, all of which lies in one allocation of the device.

use std::collections::BTreeMap;

use emulator::Heap;

/// One result of `malloc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    pub start: u64,
    /// As many as were asked for.
    pub bytes: u64,
    pub is_freed: bool,
}

/// The gap between two pieces is shared equally.
const MARGIN_BYTES: u64 = Heap::GAP_BYTES / 2;

impl Piece {
    /// The first address that is nearer to the next piece.
    fn border(self) -> u64 {
        self.start + Heap::room_for(self.bytes) + MARGIN_BYTES
    }
}

/// By address. One that is freed stays until its address is used again.
#[derive(Clone, Debug, Default)]
pub struct HeapPieces(BTreeMap<u64, Piece>);

impl HeapPieces {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes over what a run has allocated and freed.
    pub fn apply(&mut self, changes: Self) {
        for piece in changes.0.into_values() {
            let overlaps = |old: &Piece| old.border() + MARGIN_BYTES > piece.start;
            while let Some(old) = self.reaching(piece.border() - 1).filter(overlaps) {
                self.0.remove(&old.start);
            }
            self.add(piece);
        }
    }

    pub(crate) fn add(&mut self, piece: Piece) {
        self.0.insert(piece.start, piece);
    }

    /// The piece that an access was meant for, where `self` has the changes since `before`.
    pub(crate) fn near(&self, before: &Self, address: u64) -> Option<Piece> {
        match (self.reaching(address), before.reaching(address)) {
            (Some(new), Some(old)) if address >= new.border() && old.start > new.start => Some(old),
            (new, old) => new.or(old).or_else(|| before.first()).or_else(|| self.first()),
        }
    }

    fn first(&self) -> Option<Piece> {
        self.0.values().next().copied()
    }

    /// The last one whose margin begins at or before the address.
    fn reaching(&self, address: u64) -> Option<Piece> {
        self.0.range(..=address.saturating_add(MARGIN_BYTES)).next_back().map(|(_, &piece)| piece)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(all: &[(u64, u64, bool)]) -> HeapPieces {
        let mut pieces = HeapPieces::default();
        for &(start, bytes, is_freed) in all {
            pieces.add(Piece { start, bytes, is_freed });
        }
        pieces
    }

    #[test]
    fn a_gap_is_shared_between_its_neighbours() {
        let (before, changes) = (pieces(&[(32, 20, false)]), pieces(&[(80, 16, false)]));
        let near = |address| changes.near(&before, address).unwrap().start;
        assert_eq!([0, 52, 71, 72, 96, 4000].map(near), [32, 32, 32, 80, 80, 80]);
    }

    #[test]
    fn a_new_piece_hides_and_then_replaces_those_that_had_its_addresses() {
        let mut before = pieces(&[(32, 16, true), (64, 16, true), (96, 16, true), (128, 4, true)]);
        let changes = pieces(&[(32, 64, false)]);
        let near = |address| changes.near(&before, address).unwrap().start;
        assert_eq!([32, 64, 96, 128].map(near), [32, 32, 32, 128]);
        before.apply(changes);
        assert_eq!(before.0, pieces(&[(32, 64, false), (128, 4, true)]).0);
    }
}
