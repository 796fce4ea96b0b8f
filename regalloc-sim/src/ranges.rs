//! Where each word is live, on a line through all the code.

use cfg::{Adjacency, BlockId, Flow};
use index_vec::{IndexVec, index_vec};

use crate::code::Code;
use crate::live::Live;
use crate::{OpId, WordId};

/// Each operation has a point at which it reads and then one at which it writes. Each block has one
/// more before its operations, for its phis, and one after, for the phis of its successors.
pub(crate) type Point = u32;

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Segment {
    pub first: Point,
    pub last: Point,
}

/// Iterations assumed of each loop, to weigh a spill.
const ITERATIONS: f32 = 8.0;
const DEEPEST_WEIGHED: u32 = 8;

pub(crate) struct Ranges {
    /// In order.
    pub segments: Adjacency<WordId, Segment>,
    /// Where each operation reads.
    pub reads_at: IndexVec<OpId, Point>,
    pub starts_at: IndexVec<BlockId, Point>,
    pub point_count: usize,
    /// The stores and loads that spilling the word would execute.
    pub traffic: IndexVec<WordId, f32>,
}

impl Ranges {
    pub fn new(code: &Code, flow: &Flow) -> Self {
        let live = Live::new(code, flow);
        let mut reads_at: IndexVec<OpId, Point> = index_vec![0; code.ops.len()];
        let mut starts_at: IndexVec<BlockId, Point> = index_vec![0; code.blocks.len()];
        let mut traffic: IndexVec<WordId, f32> = index_vec![0.0; code.words.len()];
        let mut last_read: IndexVec<WordId, Point> = index_vec![0; code.words.len()];
        // The index of each word's latest piece, to continue it from the block before.
        let mut latest: IndexVec<WordId, Option<usize>> = index_vec![None; code.words.len()];
        let mut pieces: Vec<(WordId, Segment)> = Vec::new();
        let mut start = 0;
        for &block in flow.loops.order() {
            let runs = ITERATIONS.powi(flow.loops.depth(block).min(DEEPEST_WEIGHED) as i32);
            let end = start + 2 * code.blocks[block].ops.len() as Point + 1;
            starts_at[block] = start;
            for (op, point) in code.ops_of(block).zip((start + 1..).step_by(2)) {
                reads_at[op] = point;
                code.uses(op).iter().for_each(|slot| last_read[slot.word] = point);
                code.uses(op)
                    .iter()
                    .chain(code.defs(op))
                    .for_each(|slot| traffic[slot.word] += runs);
            }
            code.transfers[block].iter().for_each(|transfer| last_read[transfer.input] = end);
            flow.cfg
                .successors(block)
                .flat_map(|to| live.sets.live_in(to))
                .for_each(|word| last_read[word] = end);
            let entering = live.sets.live_in(block).chain(code.entry_words(block));
            let written = code.ops_of(block).flat_map(|op| {
                let point = reads_at[op] + 1;
                code.defs(op).iter().map(move |slot| (slot.word, point))
            });
            for (word, first) in entering.map(|word| (word, start)).chain(written) {
                let last = last_read[word].max(first);
                match latest[word].map(|index| &mut pieces[index].1) {
                    Some(piece) if piece.last + 1 == first => piece.last = last,
                    _ => {
                        latest[word] = Some(pieces.len());
                        pieces.push((word, Segment { first, last }));
                    }
                }
            }
            start = end + 1;
        }
        let segments = Adjacency::new(code.words.len(), &pieces);
        Self { segments, reads_at, starts_at, point_count: start as usize, traffic }
    }

    pub fn is_live(&self, word: WordId, point: Point) -> bool {
        self.segments[word].iter().any(|segment| (segment.first..=segment.last).contains(&point))
    }

    /// How many of `words` are live at each point.
    pub fn pressure(&self, words: impl Iterator<Item = WordId>) -> Vec<u32> {
        let mut changes = vec![0i32; self.point_count + 1];
        for segment in words.flat_map(|word| &self.segments[word]) {
            changes[segment.first as usize] += 1;
            changes[segment.last as usize + 1] -= 1;
        }
        let running = changes.into_iter().scan(0, |live, change| {
            *live += change;
            Some(*live as u32)
        });
        running.collect()
    }
}

/// Running totals of the points at which more than `limit` words are live.
pub(crate) struct Crowding(Vec<u32>);

impl Crowding {
    pub fn new(pressure: &[u32], limit: u32) -> Self {
        let totals = pressure.iter().scan(0, |total, &live| {
            *total += u32::from(live > limit);
            Some(*total)
        });
        Self(std::iter::once(0).chain(totals).collect())
    }

    /// What spilling `words` together costs for each crowded point that it relieves. Lower is
    /// better.
    pub fn spill_weight(
        &self,
        ranges: &Ranges,
        words: impl Iterator<Item = WordId> + Clone,
    ) -> f32 {
        let crowded =
            |s: &Segment| u64::from(self.0[s.last as usize + 1] - self.0[s.first as usize]);
        let relief: u64 = words.clone().flat_map(|word| &ranges.segments[word]).map(crowded).sum();
        let traffic: f32 = words.map(|word| ranges.traffic[word]).sum();
        (traffic + 1.0) / relief as f32
    }
}
