//! Basic blocks and the edges between them.

use std::ops::Range;

use index_vec::IndexVec;
pub use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use ptx_parser::{Body, Effects, Inst, InstId, Op};

use crate::BlockId;

/// A function's control-flow graph. Two blocks have at most one edge between them, each way.
///
/// `ret`, `exit`, `trap` and the end of the body lead to [`exit`](Self::exit). A guard on any of
/// them, as on a branch, adds an edge to the next block.
#[derive(Debug)]
pub struct Cfg {
    graph: DiGraph<Range<u32>, ()>,
    block_of: IndexVec<InstId, BlockId>,
}

fn node(block: BlockId) -> NodeIndex {
    NodeIndex::new(block.index())
}

fn ends_block(inst: Inst<'_>) -> bool {
    inst.op().effects().contains(Effects::CONTROL)
}

impl Cfg {
    /// The empty block before the first instruction. Nothing leads to it.
    pub const ENTRY: BlockId = BlockId::from_raw_unchecked(0);

    pub fn new(body: &Body<'_>) -> Self {
        let mut starts_block = vec![false; body.len() + 1];
        for inst in body.insts().filter(|&inst| ends_block(inst)) {
            starts_block[inst.id.index() + 1] = true;
            inst.branch_targets().for_each(|target| starts_block[target.index()] = true);
        }
        let mut cfg = Self { graph: DiGraph::new(), block_of: IndexVec::with_capacity(body.len()) };
        let mut start = 0;
        cfg.graph.add_node(0..0);
        for end in (1..=body.len()).filter(|&end| starts_block[end] || end == body.len()) {
            let block = cfg.graph.add_node(start..end as u32);
            cfg.block_of.resize(end, BlockId::new(block.index()));
            start = end as u32;
        }
        cfg.graph.add_node(start..start);

        let mut targets = Vec::new();
        for block in (0..cfg.exit().index()).map(BlockId::new) {
            let last = cfg.terminator(body, block);
            targets.extend(last.iter().flat_map(|&inst| cfg.jump_targets(inst)));
            targets.extend(last.is_none_or(|inst| inst.guard().is_some()).then_some(block + 1));
            // petgraph lists neighbours newest first, so this gives them in text order.
            targets.sort_unstable_by(|a, b| b.cmp(a));
            targets.dedup();
            for target in targets.drain(..) {
                cfg.graph.add_edge(node(block), node(target), ());
            }
        }
        cfg
    }

    /// The empty block after the function.
    pub fn exit(&self) -> BlockId {
        BlockId::new(self.block_count() - 1)
    }

    pub fn block_count(&self) -> usize {
        self.graph.node_count()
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
        let range = &self.graph[node(block)];
        range.start as usize..range.end as usize
    }

    #[inline]
    pub fn insts(&self, block: BlockId) -> impl DoubleEndedIterator<Item = InstId> + use<> {
        self.range(block).map(InstId::new)
    }

    /// The branch, return or trap that ends the block, if it does not just run into the next.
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
    pub fn neighbours(
        &self,
        block: BlockId,
        direction: Direction,
    ) -> impl Iterator<Item = BlockId> + '_ {
        self.graph.neighbors_directed(node(block), direction).map(|node| BlockId::new(node.index()))
    }

    #[inline]
    pub fn successors(&self, block: BlockId) -> impl Iterator<Item = BlockId> + '_ {
        self.neighbours(block, Direction::Outgoing)
    }

    /// Unreachable ones too, in an order that never changes.
    #[inline]
    pub fn predecessors(&self, block: BlockId) -> impl Iterator<Item = BlockId> + '_ {
        self.neighbours(block, Direction::Incoming)
    }
}
