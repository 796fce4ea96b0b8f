//! Straight-line code with its words numbered from zero, ready to be put in any order.

use std::ops::Range;

use cfg::{BlockId, Flow};
use index_vec::{IndexVec, index_vec};
use liveness::Subset;

use crate::code::{Code, Kind, Unit};
use crate::live::Live;
use crate::{OpId, WordId};

/// Live words, by [`Kind`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Count(pub [u32; 4]);

impl Count {
    /// What [`weight`](Self::weight) gives one general register.
    pub const REGISTER: u32 = 3;

    /// General registers, in thirds. ptxas recomputes some of the words that it could, and leaves
    /// some uniform ones in general registers.
    #[inline]
    pub fn weight(self) -> u32 {
        Self::REGISTER * self.0[Kind::Varying as usize]
            + 2 * self.0[Kind::Recomputable as usize]
            + self.0[Kind::Uniform as usize]
    }
}

/// An operation, or with no `op` the choice that a phi becomes once its branch is predicated.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub op: Option<OpId>,
    pub unit: Unit,
    pub scratch: u8,
    /// Of [`Region::locals`].
    pub defs: Range<u32>,
    /// Of [`Region::reads`].
    pub uses: Range<u32>,
}

/// A word, or one iteration's copy of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Local {
    pub kind: Kind,
    pub node: Option<u32>,
    /// Its uses, and one more if it outlives the region.
    pub readers: u32,
}

/// The buffers are reused from one region to the next.
pub(crate) struct Region<'c> {
    code: &'c Code,
    flow: &'c Flow,
    live: &'c Live,
    kinds: [Subset; 4],
    local_of: IndexVec<WordId, u32>,
    named: Vec<WordId>,
    remaining: Vec<u32>,
    pub entry: Count,
    pub nodes: Vec<Node>,
    pub locals: Vec<Local>,
    pub reads: Vec<u32>,
}

const UNNAMED: u32 = u32::MAX;

impl<'c> Region<'c> {
    pub fn new(code: &'c Code, flow: &'c Flow, live: &'c Live) -> Self {
        Self {
            code,
            flow,
            live,
            kinds: Kind::ALL.map(|kind| live.sets.subset(|word| code.words[word].kind == kind)),
            local_of: index_vec![UNNAMED; code.words.len()],
            named: Vec::new(),
            remaining: Vec::new(),
            entry: Count::default(),
            nodes: Vec::new(),
            locals: Vec::new(),
            reads: Vec::new(),
        }
    }

    /// What is live at the start of a block, its phis included.
    pub fn live_at_start(&self, block: BlockId) -> Count {
        let mut count =
            Count(self.kinds.each_ref().map(|kind| self.live.sets.count_live_in(block, kind)));
        for word in self.code.entry_words(block) {
            count.0[self.code.words[word].kind as usize] += 1;
        }
        count
    }

    /// Takes up `blocks`. With several `copies` they must be a whole loop, which is unrolled.
    pub fn load(&mut self, blocks: &[BlockId], copies: u32) {
        let (code, first, last) = (self.code, blocks[0], blocks[blocks.len() - 1]);
        self.named.drain(..).for_each(|word| self.local_of[word] = UNNAMED);
        self.nodes.clear();
        self.locals.clear();
        self.reads.clear();
        self.entry = self.live_at_start(first);
        for copy in 0..copies {
            if copy > 0 {
                let carried = code.transfers[last].iter().filter(|transfer| transfer.to == first);
                let next: Vec<_> = carried.map(|step| (step.phi, self.local(step.input))).collect();
                next.into_iter().for_each(|(phi, local)| self.name(phi, local));
            }
            for (index, &block) in blocks.iter().enumerate() {
                for phi in code.entry_words(block).filter(|_| index > 0) {
                    let edges =
                        self.flow.cfg.predecessors(block).flat_map(|from| &code.transfers[from]);
                    let inputs = edges.filter(|edge| edge.phi == phi).map(|edge| edge.input);
                    self.add(None, [phi].into_iter(), inputs);
                }
                for op in code.ops_of(block) {
                    let words = |slots: &'c [crate::code::Slot]| slots.iter().map(|slot| slot.word);
                    self.add(Some(op), words(code.defs(op)), words(code.uses(op)));
                }
            }
        }
        for &word in self.named.iter().filter(|&&word| self.live.flows_on(self.flow, last, word)) {
            self.locals[self.local_of[word] as usize].readers += 1;
        }
        for transfer in &code.transfers[last] {
            let local = self.local(transfer.input);
            self.locals[local as usize].readers += 1;
        }
    }

    #[inline]
    fn name(&mut self, word: WordId, local: u32) {
        if std::mem::replace(&mut self.local_of[word], local) == UNNAMED {
            self.named.push(word);
        }
    }

    #[inline]
    fn fresh(&mut self, word: WordId, node: Option<u32>) {
        self.name(word, self.locals.len() as u32);
        self.locals.push(Local { kind: self.code.words[word].kind, node, readers: 0 });
    }

    #[inline]
    fn local(&mut self, word: WordId) -> u32 {
        if self.local_of[word] == UNNAMED {
            self.fresh(word, None);
        }
        self.local_of[word]
    }

    #[inline]
    fn add(
        &mut self,
        op: Option<OpId>,
        defs: impl Iterator<Item = WordId>,
        uses: impl Iterator<Item = WordId>,
    ) {
        let first_use = self.reads.len() as u32;
        for word in uses {
            let local = self.local(word);
            self.locals[local as usize].readers += 1;
            self.reads.push(local);
        }
        let (first_def, node) = (self.locals.len() as u32, self.nodes.len() as u32);
        defs.for_each(|word| self.fresh(word, Some(node)));
        let operation = op.map(|op| &self.code.ops[op]);
        self.nodes.push(Node {
            op,
            unit: operation.map_or(Unit::Arithmetic, |operation| operation.unit),
            scratch: operation.map_or(0, |operation| operation.scratch),
            defs: first_def..self.locals.len() as u32,
            uses: first_use..self.reads.len() as u32,
        });
    }

    /// No order can hold more words than this [`Count::weight`].
    pub fn ceiling(&self) -> u32 {
        let made = self
            .locals
            .iter()
            .filter(|local| local.node.is_some() && local.kind != Kind::Predicate);
        self.entry.weight() + Count::REGISTER * made.count() as u32
    }

    #[inline]
    pub fn uses(&self, node: &Node) -> &[u32] {
        &self.reads[node.uses.start as usize..node.uses.end as usize]
    }

    /// The highest [`Count::weight`] when the nodes run in `order`.
    /// A result may take the register of an operand that dies.
    /// `at_call` hears what is live at each call.
    pub fn peak(
        &mut self,
        order: impl Iterator<Item = u32>,
        mut at_call: impl FnMut(OpId, Count),
    ) -> u32 {
        let mut remaining = std::mem::take(&mut self.remaining);
        remaining.clear();
        remaining.extend(self.locals.iter().map(|local| local.readers));
        let mut live = self.entry;
        let mut peak = live.weight();
        for node in order.map(|index| &self.nodes[index as usize]) {
            for &read in self.uses(node) {
                remaining[read as usize] -= 1;
                live.0[self.locals[read as usize].kind as usize] -=
                    u32::from(remaining[read as usize] == 0);
            }
            let mut here = live;
            for local in &self.locals[node.defs.start as usize..node.defs.end as usize] {
                here.0[local.kind as usize] += 1;
                live.0[local.kind as usize] += u32::from(local.readers > 0);
            }
            if let (Unit::Call, Some(op)) = (node.unit, node.op) {
                at_call(op, here);
            } else {
                here.0[Kind::Varying as usize] += u32::from(node.scratch);
            }
            peak = peak.max(here.weight());
        }
        self.remaining = remaining;
        peak
    }
}
