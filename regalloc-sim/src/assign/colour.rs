//! Places bundles in registers, first fit, and spills until they all have one.

use std::cmp::Reverse;

use index_vec::IndexVec;

use super::bundles::{Bundle, Bundles, Level, Seat, groups};
use super::file::{File, Shape, Timeline};
use super::{Assignment, Location};
use crate::code::{Code, Kind, Slot};
use crate::ranges::{Crowding, Ranges, Segment};
use crate::{OpId, WordId};

const PREDICATES: usize = 7;
const UNIFORM_REGISTERS: usize = 63;
const STACK_POINTER: usize = 1;

pub(super) struct Colouring<'c> {
    pub code: &'c Code,
    ranges: &'c Ranges,
    /// Those of words, then the temporaries.
    pub bundles: Vec<Bundle>,
    seats: IndexVec<WordId, Seat>,
    /// Where each slot of the code is read or written.
    pub operands: Vec<Seat>,
    scratch: Vec<(OpId, Seat)>,
    pub general: File,
}

impl<'c> Colouring<'c> {
    /// Uses general registers below `limit`.
    pub fn new(code: &'c Code, ranges: &'c Ranges, limit: u32) -> Self {
        let Bundles { all, seats } = Bundles::new(code, ranges);
        let (operands, scratch, general) = Default::default();
        let mut colouring = Self { code, ranges, bundles: all, seats, operands, scratch, general };
        colouring.relieve(Level::Predicate, PREDICATES as u32);
        colouring.relieve(Level::Uniform, UNIFORM_REGISTERS as u32);
        colouring.relieve(Level::General, limit - 1);
        // Temporaries cannot be spilled, so once a round has failed they choose first. From then on
        // each failure moves a bundle down a level, so this ends.
        let mut temporaries_first =
            colouring.bundles.iter().any(|bundle| bundle.level == Level::Stack);
        loop {
            colouring.bundles.truncate(code.words.len());
            colouring.seat_operands();
            if colouring.place(limit as usize, temporaries_first) {
                return colouring;
            }
            temporaries_first = true;
        }
    }

    fn demote(&mut self, bundle: usize) {
        let level = &mut self.bundles[bundle].level;
        *level = if *level == Level::General { Level::Stack } else { Level::General };
    }

    /// Demotes the bundles with the lowest spill weight until `level` is nowhere over `limit`.
    fn relieve(&mut self, level: Level, limit: u32) {
        let members: Vec<_> =
            (0..self.bundles.len()).filter(|&id| self.bundles[id].level == level).collect();
        let words = |id: usize| self.bundles[id].words.iter().copied();
        let mut pressure = self.ranges.pressure(members.iter().flat_map(|&id| words(id)));
        let crowding = Crowding::new(&pressure, limit);
        let weighed = members.iter().map(|&id| (crowding.spill_weight(self.ranges, words(id)), id));
        let mut candidates: Vec<_> = weighed.filter(|(weight, _)| weight.is_finite()).collect();
        candidates.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        for (_, id) in candidates {
            let spans =
                self.bundles[id].shape.pieces().map(|(_, s)| s.first as usize..=s.last as usize);
            if spans.clone().any(|span| pressure[span].iter().any(|&live| live > limit)) {
                spans.for_each(|span| pressure[span].iter_mut().for_each(|live| *live -= 1));
                self.demote(id);
            }
        }
    }

    fn temporary(&mut self, level: Level, length: usize, segment: Segment) -> usize {
        let mut lane = Timeline::default();
        lane.take(segment);
        let shape = Shape { lanes: vec![lane; length] };
        self.bundles.push(Bundle { level, words: Vec::new(), shape, base: 0 });
        self.bundles.len() - 1
    }

    /// Seats a group in its words' homes if the instruction can use those, or else in a temporary.
    fn seat_group(&mut self, group: &[Slot], may_stay: bool, segment: Segment) {
        let first = self.seats[group[0].word];
        let is_predicate =
            group.len() == 1 && self.code.words[group[0].word].kind == Kind::Predicate;
        let stays = may_stay
            && match self.bundles[first.bundle].level {
                Level::Stack => false,
                level => is_predicate == (level == Level::Predicate),
            }
            && first.lane.is_multiple_of(Shape::alignment_of(group.len()))
            && group
                .iter()
                .zip(first.lane..)
                .all(|(slot, lane)| self.seats[slot.word] == Seat { lane, ..first });
        let level = if is_predicate { Level::Predicate } else { Level::General };
        let first = match stays {
            true => first,
            false => Seat { bundle: self.temporary(level, group.len(), segment), lane: 0 },
        };
        self.operands
            .extend((0..group.len()).map(|index| Seat { lane: first.lane + index, ..first }));
    }

    fn seat_operands(&mut self) {
        let code = self.code;
        self.operands.clear();
        self.scratch.clear();
        for op in code.ops.indices() {
            let (reads, first_def) = (self.ranges.reads_at[op], self.operands.len());
            let during = Segment { first: reads, last: reads + 1 };
            for group in groups(code.defs(op)) {
                let start = self.operands.len() - first_def;
                let mut kept = code.uses(op).iter().filter_map(|slot| {
                    let result = group.get(usize::from(slot.tied?).checked_sub(start)?)?;
                    Some((slot.word, result.word))
                });
                // A result that keeps an old value must hold that before the operation.
                let first = if kept.clone().next().is_some() { reads } else { reads + 1 };
                let may_stay = kept.all(|(old, new)| self.seats[old] == self.seats[new]);
                self.seat_group(group, may_stay, Segment { first, ..during });
            }
            for group in groups(code.uses(op)) {
                match group[0].tied {
                    Some(result) => {
                        self.operands.push(self.operands[first_def + usize::from(result)])
                    }
                    None => self.seat_group(group, true, Segment { last: reads, ..during }),
                }
            }
            for _ in 0..code.ops[op].scratch {
                let bundle = self.temporary(Level::General, 1, during);
                self.scratch.push((op, Seat { bundle, lane: 0 }));
            }
        }
    }

    /// Returns whether everything fitted. What did not is demoted.
    fn place(&mut self, limit: usize, temporaries_first: bool) -> bool {
        let mut order: Vec<_> = (0..self.bundles.len())
            .filter(|&id| !self.bundles[id].shape.lanes.is_empty())
            .collect();
        // Long bundles go first, since short ones fill the holes. The rest go in the order in which
        // they start, which on SSA form wastes no register.
        order.sort_by_cached_key(|&id| {
            let Bundle { words, shape, level, .. } = &self.bundles[id];
            let urgent = words.is_empty() && (temporaries_first || *level == Level::Predicate);
            (!urgent, Reverse(shape.lanes.len()), shape.first_point())
        });
        let (mut predicates, mut uniform, mut general) = <(File, File, File)>::default();
        general.reserve(STACK_POINTER);
        let (mut stack_words, mut fitted) = (0, true);
        for id in order {
            let bundle = &mut self.bundles[id];
            let (file, limit) = match bundle.level {
                Level::Predicate => (&mut predicates, PREDICATES),
                Level::Uniform => (&mut uniform, UNIFORM_REGISTERS),
                Level::General => (&mut general, limit),
                Level::Stack => {
                    bundle.base = stack_words;
                    stack_words += bundle.shape.lanes.len();
                    continue;
                }
            };
            let is_temporary = bundle.words.is_empty();
            let must_fit = is_temporary && (temporaries_first || bundle.level == Level::Predicate);
            let place =
                file.places(&bundle.shape, if must_fit { usize::MAX } else { limit }, 0).next();
            match place {
                Some(base) => {
                    file.take(&bundle.shape, base);
                    bundle.base = base;
                }
                None if is_temporary => fitted = false,
                None => {
                    self.demote(id);
                    fitted = false;
                }
            }
        }
        self.general = general;
        fitted
    }

    pub fn location(&self, seat: Seat) -> Location {
        let bundle = &self.bundles[seat.bundle];
        let number = (bundle.base + seat.lane) as u32;
        match bundle.level {
            Level::Predicate => Location::Predicate(number),
            Level::Uniform => Location::Uniform(number),
            Level::General => Location::General(number),
            Level::Stack => Location::Stack(number),
        }
    }

    /// Moves a general bundle to the first free place below `limit` that `accept` likes, with
    /// `margin` free points around it.
    pub fn relocate(&mut self, id: usize, limit: u32, margin: u32, accept: impl Fn(usize) -> bool) {
        let Bundle { shape, base, .. } = &mut self.bundles[id];
        self.general.release(shape, *base);
        let stays = accept(*base) && self.general.fits(shape, *base, margin);
        let mut places = self.general.places(shape, limit as usize, margin);
        let found = if stays { Some(*base) } else { places.find(|&place| accept(place)) };
        drop(places);
        *base = found.unwrap_or(*base);
        self.general.take(shape, *base);
    }

    pub fn assignment(&self) -> Assignment {
        Assignment {
            homes: self.seats.iter().map(|&seat| self.location(seat)).collect(),
            operands: self.operands.iter().map(|&seat| self.location(seat)).collect(),
            scratch: self.scratch.iter().map(|&(op, seat)| (op, self.location(seat))).collect(),
        }
    }
}
