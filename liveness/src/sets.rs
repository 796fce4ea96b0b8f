//! Live sets at block boundaries.
//!
//! A dense set for every block would cost blocks times registers. Instead the registers that cross
//! a boundary are numbered first and solved 64 at a time, visiting only the blocks where one of the
//! 64 is live. The cost follows the size of the answer.

use std::collections::BinaryHeap;

use bitvec::prelude::*;
use cfg::{Adjacency, BlockId, Flow};
use index_vec::{Idx, IndexVec, index_vec};
use ptx_parser::{Body, Inst, Parameter, Reg};

const WORD_BITS: usize = usize::BITS as usize;

ptx_parser::define_id! {
    /// A group of registers that are solved together.
    struct WordId;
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
    /// The bit that stands for each register, and the reverse.
    pub(crate) bit_of: IndexVec<R, u32>,
    pub(crate) registers: Vec<R>,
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

impl<R: Idx> Liveness<R> {
    /// Solves for any `count` registers, given those that each block reads before it kills them,
    /// and those that it kills.
    pub fn solve(
        flow: &Flow,
        count: usize,
        exposed: &[(R, BlockId)],
        kills: &[(R, BlockId)],
    ) -> Self {
        let mut crosses = bitvec![0; count];
        exposed.iter().for_each(|&(reg, _)| crosses.set(reg.index(), true));
        let registers: Vec<R> =
            crosses.iter_ones().chain(crosses.iter_zeros()).map(R::from_usize).collect();
        let mut bit_of: IndexVec<R, u32> = index_vec![0; registers.len()];
        registers.iter().zip(0..).for_each(|(&reg, bit)| bit_of[reg] = bit);

        let words = crosses.count_ones().div_ceil(WORD_BITS);
        let by_word = |pairs: &[(R, BlockId)]| {
            let crossing = pairs.iter().filter(|(reg, _)| crosses[reg.index()]);
            let split = |&(reg, block): &(R, BlockId)| {
                let bit = bit_of[reg] as usize;
                (WordId::new(bit / WORD_BITS), (block, 1usize << (bit % WORD_BITS)))
            };
            Adjacency::new(words, &crossing.map(split).collect::<Vec<_>>())
        };
        let (exposed, kills) = (by_word(exposed), by_word(kills));

        let count = flow.cfg.block_count();
        let mut live: IndexVec<BlockId, usize> = index_vec![0; count];
        let mut dead = live.clone();
        let (mut answer, mut touched, mut pending) = (Vec::new(), Vec::new(), BinaryHeap::new());
        for index in 0..words {
            let (exposed, kills) = (&exposed[WordId::new(index)], &kills[WordId::new(index)]);
            kills.iter().for_each(|&(block, bit)| dead[block] |= bit);
            let mut add = |live: &mut IndexVec<BlockId, usize>,
                           pending: &mut BinaryHeap<_>,
                           block: BlockId,
                           bits: usize| {
                if bits & !live[block] != 0 {
                    touched.extend((live[block] == 0).then_some(block));
                    live[block] |= bits;
                    pending.push((flow.loops.position(block), block));
                }
            };
            exposed.iter().for_each(|&(block, bit)| add(&mut live, &mut pending, block, bit));
            // Latest first, so that most blocks are visited once.
            while let Some(entry @ (_, block)) = pending.pop() {
                if pending.peek() != Some(&entry) {
                    for from in
                        flow.cfg.predecessors(block).filter(|&from| flow.loops.is_reachable(from))
                    {
                        let through = live[block] & !dead[from];
                        add(&mut live, &mut pending, from, through);
                    }
                }
            }
            answer.extend(
                touched
                    .drain(..)
                    .map(|block| (block, Word { index, bits: std::mem::take(&mut live[block]) })),
            );
            kills.iter().for_each(|&(block, _)| dead[block] = 0);
        }
        Self { bit_of, registers, live_in: Adjacency::new(count, &answer) }
    }

    pub fn is_live_in(&self, block: BlockId, reg: R) -> bool {
        let (words, bit) = (&self.live_in[block], self.bit_of[reg] as usize);
        let found = words.binary_search_by_key(&(bit / WORD_BITS), |word| word.index);
        found.is_ok_and(|at| words[at].bits >> (bit % WORD_BITS) & 1 != 0)
    }

    pub fn live_in(&self, block: BlockId) -> impl Iterator<Item = R> + '_ {
        self.live_in[block].iter().flat_map(move |word| {
            let ones = word.bits.view_bits::<Lsb0>().iter_ones();
            ones.map(move |bit| self.registers[word.index * WORD_BITS + bit])
        })
    }

    /// What is live on entry to `block` but not to `other`, found a word at a time.
    pub fn live_in_except(&self, block: BlockId, other: BlockId) -> impl Iterator<Item = R> + '_ {
        let mut others = self.live_in[other].iter().peekable();
        self.live_in[block].iter().flat_map(move |word| {
            while others.next_if(|next| next.index < word.index).is_some() {}
            let excluded =
                others.next_if(|next| next.index == word.index).map_or(0, |next| next.bits);
            let rest = std::iter::successors(Some(word.bits & !excluded), |bits| {
                Some(bits & bits.wrapping_sub(1))
            });
            let bits =
                rest.take_while(|&bits| bits != 0).map(|bits| bits.trailing_zeros() as usize);
            bits.map(move |bit| self.registers[word.index * WORD_BITS + bit])
        })
    }

    pub fn subset(&self, member: impl Fn(R) -> bool) -> Subset {
        let words = self.registers.chunks(WORD_BITS).map(|word| {
            word.iter().rev().fold(0, |bits, &reg| bits << 1 | usize::from(member(reg)))
        });
        Subset(BitVec::from_vec(words.collect()))
    }

    /// How many registers of `subset` are live on entry to `block`, counted a word at a time.
    pub fn count_live_in(&self, block: BlockId, subset: &Subset) -> u32 {
        let members = subset.0.as_raw_slice();
        self.live_in[block].iter().map(|word| (word.bits & members[word.index]).count_ones()).sum()
    }

    /// The words of every successor's set. One index may come several times.
    pub(crate) fn live_out<'s>(
        &'s self,
        flow: &'s Flow,
        block: BlockId,
    ) -> impl Iterator<Item = Word> + 's {
        flow.cfg.successors(block).flat_map(|to| &self.live_in[to]).copied()
    }

    pub(crate) fn live_in_words(&self, block: BlockId) -> &[Word] {
        &self.live_in[block]
    }
}

type Mentions = Vec<(Reg, BlockId)>;

/// The registers that each block reads before it kills them, and those that it kills.
fn block_effects(body: &Body<'_>, flow: &Flow) -> (Mentions, Mentions) {
    let (mut exposed, mut kills) = (Vec::new(), Vec::new());
    let mut exposed_in: IndexVec<Reg, _> = index_vec![flow.cfg.exit(); body.registers.len()];
    let mut killed_in = exposed_in.clone();
    for &block in flow.loops.order() {
        for inst in flow.cfg.insts(block).map(|id| body.inst(id)) {
            for &reg in inst.uses() {
                if killed_in[reg] != block
                    && std::mem::replace(&mut exposed_in[reg], block) != block
                {
                    exposed.push((reg, block));
                }
            }
            for &reg in killed(inst) {
                if std::mem::replace(&mut killed_in[reg], block) != block {
                    kills.push((reg, block));
                }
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
