//! Live sets at block boundaries.
//!
//! A dense set for every block would cost blocks times registers. Instead the registers that cross
//! a boundary are numbered first and solved 64 at a time, visiting only the blocks where one of the
//! 64 is live. The cost follows the size of the answer.

use bitvec::prelude::*;
use cfg::{Adjacency, BlockId, Flow, Worklist};
use index_vec::{Idx, IndexVec, index_vec};
use ptx_parser::{Body, Inst, Parameter, Reg};

pub(crate) const WORD_BITS: usize = usize::BITS as usize;

ptx_parser::define_id! {
    /// Registers that are solved together.
    pub struct GroupId;
}

/// One non-zero word of a sparse set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Word {
    pub index: usize,
    pub bits: usize,
}

/// The registers live on entry to each block. Nothing is live in unreachable code.
#[derive(Debug)]
pub struct Liveness<R: Idx = Reg> {
    /// The bit that stands for each register. Those that cross a boundary come first.
    pub(crate) bit_of: IndexVec<R, u32>,
    /// The registers that cross a boundary, by their bits.
    crossing: Vec<R>,
    /// Sorted by index.
    live_in: Adjacency<BlockId, Word>,
}

/// The registers whose old value an instruction ends.
#[inline]
pub(crate) fn killed<'b>(inst: Inst<'b>) -> &'b [Reg] {
    // Lanes whose guard is false keep the old value.
    if inst.guard().is_none() { inst.defs() } else { &[] }
}

impl Liveness {
    pub fn new(body: &Body<'_>, flow: &Flow) -> Self {
        let (exposed, kills) = block_effects(body, flow);
        Self::solve(flow, body.registers.len(), &exposed, &kills)
    }
}

/// Some of the registers of a [`Liveness`], in the order of its bits.
pub struct Subset(BitVec);

impl Subset {
    #[inline]
    pub(crate) fn count_among(&self, word: Word) -> u32 {
        (word.bits & self.0.as_raw_slice()[word.index]).count_ones()
    }
}

/// One group's registers at one block.
#[derive(Clone, Copy, Default)]
struct State {
    live: usize,
    killed: usize,
}

impl<R: Idx> Liveness<R> {
    /// Solves for any `count` registers, given those that each block reads before it kills them,
    /// and those that it kills.
    pub fn solve(
        flow: &Flow,
        count: usize,
        exposed: &[(R, BlockId)],
        kills: &[(R, BlockId)],
    ) -> Self {
        let (bit_of, crossing) = number(count, exposed);
        let words = crossing.len().div_ceil(WORD_BITS);
        let by_group = |pairs: &[(R, BlockId)]| {
            let mut masks: Vec<(GroupId, (usize, usize))> = Vec::new();
            for &(reg, block) in pairs {
                let bit = bit_of[reg] as usize;
                let Some(position) = flow.loops.position(block).filter(|_| bit < crossing.len())
                else {
                    continue;
                };
                let (group, mask) = (GroupId::new(bit / WORD_BITS), 1 << (bit % WORD_BITS));
                match masks.last_mut() {
                    Some((last, (at, bits))) if (*last, *at) == (group, position) => *bits |= mask,
                    _ => masks.push((group, (position, mask))),
                }
            }
            Adjacency::new(words, &masks)
        };
        let (exposed, kills) = (by_group(exposed), by_group(kills));
        let order = flow.loops.order();
        let mut states = vec![State::default(); order.len()];
        let (mut answer, mut touched) = (Vec::new(), Vec::new());
        let mut pending = Worklist::new(order.len());
        for index in 0..words {
            let (exposed, kills) = (&exposed[GroupId::new(index)], &kills[GroupId::new(index)]);
            kills.iter().for_each(|&(position, bits)| states[position].killed |= bits);
            let mut add = |state: &mut State, pending: &mut Worklist, position, bits: usize| {
                if bits & !state.live != 0 {
                    if state.live == 0 {
                        touched.push(position);
                    }
                    state.live |= bits;
                    pending.insert(position);
                }
            };
            exposed.iter().for_each(|&(at, bits)| add(&mut states[at], &mut pending, at, bits));
            // Latest first, so that most blocks are visited once.
            while let Some(position) = pending.pop_last() {
                let live = states[position].live;
                let sources = flow.cfg.predecessors(order[position]);
                for from in sources.filter_map(|from| flow.loops.position(from)) {
                    let through = live & !states[from].killed;
                    add(&mut states[from], &mut pending, from, through);
                }
            }
            answer.extend(touched.drain(..).map(|position| {
                (order[position], Word { index, bits: std::mem::take(&mut states[position].live) })
            }));
            kills.iter().for_each(|&(position, _)| states[position].killed = 0);
        }
        Self { bit_of, crossing, live_in: Adjacency::new(flow.cfg.block_count(), &answer) }
    }

    /// `None` for a register that is live at no block boundary.
    #[inline]
    pub fn group_of(&self, reg: R) -> Option<GroupId> {
        let bit = self.bit_of[reg] as usize;
        (bit < self.crossing.len()).then(|| GroupId::new(bit / WORD_BITS))
    }

    /// The registers that are live at some block boundary, in order.
    pub fn crossing(&self) -> &[R] {
        &self.crossing
    }

    pub fn group_count(&self) -> usize {
        self.crossing.len().div_ceil(WORD_BITS)
    }

    #[inline]
    pub fn is_live_in(&self, block: BlockId, reg: R) -> bool {
        let (words, bit) = (&self.live_in[block], self.bit_of[reg] as usize);
        let found = words.binary_search_by_key(&(bit / WORD_BITS), |word| word.index);
        found.is_ok_and(|at| words[at].bits >> (bit % WORD_BITS) & 1 != 0)
    }

    fn members(&self, Word { index, mut bits }: Word) -> impl Iterator<Item = R> + '_ {
        std::iter::from_fn(move || {
            let bit = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(self.crossing[index * WORD_BITS + bit])
        })
    }

    /// What is live on entry to `block`, among the groups that are `wanted`.
    pub fn live_in(
        &self,
        block: BlockId,
        wanted: impl Fn(GroupId) -> bool,
    ) -> impl Iterator<Item = R> {
        let words = self.live_in[block].iter().filter(move |word| wanted(GroupId::new(word.index)));
        words.flat_map(|&word| self.members(word))
    }

    /// What is live on entry to `block` but not to `other`, found a word at a time.
    pub fn live_in_except(&self, block: BlockId, other: BlockId) -> impl Iterator<Item = R> + '_ {
        let mut others = self.live_in[other].iter().peekable();
        self.live_in[block].iter().flat_map(move |&word| {
            while others.next_if(|next| next.index < word.index).is_some() {}
            let excluded =
                others.next_if(|next| next.index == word.index).map_or(0, |next| next.bits);
            self.members(Word { bits: word.bits & !excluded, ..word })
        })
    }

    pub fn subset(&self, member: impl Fn(R) -> bool) -> Subset {
        let words = self.crossing.chunks(WORD_BITS).map(|word| {
            word.iter().rev().fold(0, |bits, &reg| bits << 1 | usize::from(member(reg)))
        });
        Subset(BitVec::from_vec(words.collect()))
    }

    /// How many registers of `subset` are live on entry to `block`, counted a word at a time.
    pub fn count_live_in(&self, block: BlockId, subset: &Subset) -> u32 {
        self.live_in[block].iter().map(|&word| subset.count_among(word)).sum()
    }

    pub(crate) fn live_in_words(&self, block: BlockId) -> &[Word] {
        &self.live_in[block]
    }
}

/// The bit of each register, and the registers that are `exposed` somewhere, whose bits come first.
fn number<R: Idx>(count: usize, exposed: &[(R, BlockId)]) -> (IndexVec<R, u32>, Vec<R>) {
    let mut bit_of: IndexVec<R, u32> = index_vec![0; count];
    exposed.iter().for_each(|&(reg, _)| bit_of[reg] = 1);
    let crossing_count: u32 = bit_of.iter().sum();
    // With room for one more, so that the loop needs no branch.
    let mut crossing = vec![R::from_usize(0); crossing_count as usize + 1];
    let (mut next_crossing, mut next_other) = (0, crossing_count);
    for (reg, bit) in bit_of.iter_mut_enumerated() {
        let crosses = *bit;
        crossing[next_crossing as usize] = reg;
        *bit = if crosses == 1 { next_crossing } else { next_other };
        (next_crossing, next_other) = (next_crossing + crosses, next_other + 1 - crosses);
    }
    crossing.pop();
    (bit_of, crossing)
}

type Mentions = Vec<(Reg, BlockId)>;

/// The registers that each block reads before it kills them, and those that it kills.
fn block_effects(body: &Body<'_>, flow: &Flow) -> (Mentions, Mentions) {
    let (mut exposed, mut kills) = (Vec::new(), Vec::with_capacity(body.len()));
    let mut mentioned_in: IndexVec<Reg, _> = index_vec![None; body.registers.len()];
    for &block in flow.loops.order() {
        for inst in flow.cfg.insts(block).map(|id| body.inst(id)) {
            for &reg in inst.uses() {
                if mentioned_in[reg].replace(block) != Some(block) {
                    exposed.push((reg, block));
                }
            }
            for &reg in killed(inst) {
                mentioned_in[reg] = Some(block);
                kills.push((reg, block));
            }
        }
    }
    // The caller reads the results.
    for result in &body.results {
        if let Parameter::Registers(registers) = result {
            exposed.extend(registers.iter().map(|&reg| (reg, flow.cfg.exit())));
        }
    }
    (exposed, kills)
}
