//! Joins words that should sit side by side (pairs and vectors) or in one register (a phi and its
//! inputs, a guarded write and the value it keeps), wherever their ranges allow.

use index_vec::IndexVec;

use super::file::{Shape, Timeline};
use crate::WordId;
use crate::code::{Code, Kind, Slot};
use crate::ranges::Ranges;

/// From the most particular kind of register to the last resort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Level {
    Predicate,
    Uniform,
    General,
    Stack,
}

#[derive(Clone, Debug)]
pub(super) struct Bundle {
    pub level: Level,
    /// Empty once it has been joined to another, and for temporaries.
    pub words: Vec<WordId>,
    pub shape: Shape,
    /// Its first register or stack word, once placed.
    pub base: usize,
}

/// A lane of a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Seat {
    pub bundle: usize,
    pub lane: usize,
}

pub(super) struct Bundles {
    pub all: Vec<Bundle>,
    pub seats: IndexVec<WordId, Seat>,
}

/// Splits operands into their groups.
pub(super) fn groups(slots: &[Slot]) -> impl Iterator<Item = &[Slot]> {
    slots.chunk_by(|_, next| next.group == 0)
}

impl Bundles {
    pub fn new(code: &Code, ranges: &Ranges) -> Self {
        let alone = |(word, info): (WordId, &crate::Word)| {
            let mut lane = Timeline::default();
            ranges.segments[word].iter().for_each(|&segment| lane.take(segment));
            let level = match info.kind {
                Kind::Predicate => Level::Predicate,
                Kind::Uniform => Level::Uniform,
                Kind::Varying | Kind::Recomputable => Level::General,
            };
            Bundle { level, words: vec![word], shape: Shape { lanes: vec![lane] }, base: 0 }
        };
        let mut bundles = Self {
            all: code.words.iter_enumerated().map(alone).collect(),
            seats: (0..code.words.len()).map(|bundle| Seat { bundle, lane: 0 }).collect(),
        };
        // Results first: their words are new, so they always join.
        for op in code.ops.indices() {
            groups(code.defs(op)).for_each(|group| bundles.join_group(group));
        }
        for op in code.ops.indices() {
            groups(code.uses(op)).for_each(|group| bundles.join_group(group));
            for slot in code.uses(op) {
                if let Some(result) = slot.tied {
                    bundles.join(code.defs(op)[usize::from(result)].word, slot.word, 0);
                }
            }
        }
        // Later blocks first, so that the back edge of a loop is served before its entry.
        for transfer in code.blocks.indices().rev().flat_map(|block| &code.transfers[block]) {
            bundles.join(transfer.phi, transfer.input, 0);
        }
        bundles
    }

    fn join_group(&mut self, group: &[Slot]) {
        let Seat { bundle, lane } = self.seats[group[0].word];
        if group.len() < 2 || lane % Shape::alignment_of(group.len()) != 0 {
            return;
        }
        // Widened first, so that the alignment below is that of the whole group.
        let lanes = &mut self.all[bundle].shape.lanes;
        lanes.resize_with(lanes.len().max(lane + group.len()), Timeline::default);
        for (distance, slot) in group.iter().enumerate().skip(1) {
            self.join(group[0].word, slot.word, distance);
        }
        let lanes = &mut self.all[self.seats[group[0].word].bundle].shape.lanes;
        while lanes.pop_if(|lane| lane.segments().next().is_none()).is_some() {}
    }

    /// Seats `second` `distance` lanes after `first`, if one bundle fits into the other so.
    fn join(&mut self, first: WordId, second: WordId, distance: usize) {
        let (mut host, mut guest) = (self.seats[first], self.seats[second]);
        host.lane += distance;
        let size = |seat: Seat| {
            (self.all[seat.bundle].shape.lanes.len(), self.all[seat.bundle].words.len())
        };
        if size(host) < size(guest) {
            std::mem::swap(&mut host, &mut guest);
        }
        let Ok([into, from]) = self.all.get_disjoint_mut([host.bundle, guest.bundle]) else {
            return;
        };
        let Some(shift) = host.lane.checked_sub(guest.lane) else { return };
        let length = from.shape.lanes.len();
        if into.level != from.level
            || shift % Shape::alignment_of(length) != 0
            || shift + length > into.shape.lanes.len()
            || !from
                .shape
                .pieces()
                .all(|(lane, segment)| into.shape.lanes[shift + lane].is_free(segment))
        {
            return;
        }
        for (lane, segment) in std::mem::take(&mut from.shape).pieces() {
            into.shape.lanes[shift + lane].take(segment);
        }
        for word in std::mem::take(&mut from.words) {
            self.seats[word] = Seat { bundle: host.bundle, lane: self.seats[word].lane + shift };
            into.words.push(word);
        }
    }
}
