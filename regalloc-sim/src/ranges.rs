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
        // Only the changes from one block to the next are visited, so a word that lives through
        // many blocks costs no more than one that does not.
        let mut open: IndexVec<WordId, Option<Point>> = index_vec![None; code.words.len()];
        let (mut pieces, mut touched) = (Vec::new(), Vec::new());
        let mut start = 0;
        let gaps = live.sets.gaps(flow);
        for &block in flow.loops.order() {
            let runs = ITERATIONS.powi(flow.loops.depth(block).min(DEEPEST_WEIGHED) as i32);
            let end = start + 2 * code.blocks[block].ops.len() as Point + 1;
            starts_at[block] = start;
            touched.extend(code.entry_words(block).inspect(|&word| open[word] = Some(start)));
            for (op, point) in code.ops_of(block).zip((start + 1..).step_by(2)) {
                reads_at[op] = point;
                code.uses(op).iter().for_each(|slot| last_read[slot.word] = point);
                code.defs(op).iter().for_each(|slot| open[slot.word] = Some(point + 1));
                for slot in code.uses(op).iter().chain(code.defs(op)) {
                    traffic[slot.word] += runs;
                    touched.push(slot.word);
                }
            }
            for transfer in &code.transfers[block] {
                last_read[transfer.input] = end;
                touched.push(transfer.input);
            }
            let mut close = |word: WordId, last: Point| {
                pieces.extend(
                    open[word].take().map(|first| (word, Segment { first, last: last.max(first) })),
                );
            };
            let dying = touched.iter().filter(|&&word| !live.flows_on(flow, block, word));
            dying.for_each(|&word| close(word, last_read[word]));
            gaps.ending(block).for_each(|word| close(word, end));
            touched.clear();
            start = end + 1;
            gaps.starting(block).for_each(|word| open[word] = Some(start));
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
