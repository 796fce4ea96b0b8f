//! Basic blocks and the edges between them.

use std::ops::Range;

use index_vec::IndexVec;
use ptx_parser::{Body, Effects, Inst, InstId, Op};

use crate::BlockId;
use crate::search::Edges;

/// A function's control-flow graph. Two blocks have at most one edge between them, each way.
///
/// `ret`, `exit`, `trap` and the end of the body lead to [`exit`](Self::exit). A guard on any of
/// them, as on a branch, adds an edge to the next block.
#[derive(Debug)]
pub struct Cfg {
    /// The first instruction of each block, and last the end of the body.
    starts: Vec<u32>,
    block_of: IndexVec<InstId, BlockId>,
    /// Each list is in text order.
    pub(crate) edges: Edges,
}

fn ends_block(inst: Inst<'_>) -> bool {
    inst.op().effects().contains(Effects::CONTROL)
}

impl Cfg {
    /// The empty block before the first instruction. Nothing leads to it.
    pub const ENTRY: BlockId = BlockId::new(0);

    pub fn new(body: &Body<'_>) -> Self {
        let mut starts_block = vec![false; body.len() + 1];
        for inst in body.insts().filter(|&inst| ends_block(inst)) {
            starts_block[inst.id.index() + 1] = true;
            inst.branch_targets().for_each(|target| starts_block[target.index()] = true);
        }
        let (mut starts, mut block_of) = (vec![0, 0], IndexVec::with_capacity(body.len()));
        for end in (1..=body.len()).filter(|&end| starts_block[end] || end == body.len()) {
            block_of.resize(end, BlockId::new(starts.len() - 1));
            starts.push(end as u32);
        }
        starts.push(body.len() as u32);
        let mut cfg = Self { starts, block_of, edges: Edges::new(0, &[]) };
        let (mut pairs, mut targets) = (Vec::with_capacity(2 * cfg.block_count()), Vec::new());
        for block in (0..cfg.exit().index()).map(BlockId::new) {
            let last = cfg.terminator(body, block);
            targets.extend(last.is_none_or(|inst| inst.guard().is_some()).then_some(block + 1));
            last.inspect(|&inst| cfg.jump_targets(inst).for_each(|target| targets.push(target)));
            targets.sort_unstable();
            targets.dedup();
            pairs.extend(targets.drain(..).map(|target| (block, target)));
        }
        cfg.edges = Edges::new(cfg.block_count(), &pairs);
        cfg
    }

    /// The empty block after the function.
    pub fn exit(&self) -> BlockId {
        BlockId::new(self.block_count() - 1)
    }

    pub fn block_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.block_count()).map(BlockId::new)
    }

    #[inline]
    pub fn block_of(&self, inst: InstId) -> BlockId {
        self.block_of[inst]
    }

    /// The block's instructions, as indices.
    #[inline]
    pub fn range(&self, block: BlockId) -> Range<usize> {
        self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize
    }

    #[inline]
    pub fn insts(&self, block: BlockId) -> impl DoubleEndedIterator<Item = InstId> + use<> {
        self.range(block).map(InstId::new)
    }

    /// The branch, return or trap that ends the block, if it does not just run into the next.
    #[inline]
    pub fn terminator<'b>(&self, body: &'b Body<'_>, block: BlockId) -> Option<Inst<'b>> {
        self.insts(block).next_back().map(|last| body.inst(last)).filter(|&inst| ends_block(inst))
    }

    /// Where lanes that execute a terminator go: for `brx.idx`, one block for each index.
    pub fn jump_targets<'s>(&'s self, inst: Inst<'s>) -> impl Iterator<Item = BlockId> + 's {
        let leaves = !matches!(inst.op(), Op::Bra | Op::BrxIdx);
        let block_at = |target| self.block_of.get(target).copied().unwrap_or(self.exit());
        inst.branch_targets().map(block_at).chain(leaves.then(|| self.exit()))
    }

    #[inline]
    pub fn successors(&self, block: BlockId) -> impl Iterator<Item = BlockId> + '_ {
        self.edges.forward[block].iter().copied()
    }

    /// Unreachable ones too.
    #[inline]
    pub fn predecessors(&self, block: BlockId) -> impl Iterator<Item = BlockId> + '_ {
        self.edges.backward[block].iter().copied()
    }
}
