//! Dominance frontiers, in either direction (Cooper, Harvey and Kennedy, "A Simple, Fast Dominance
//! Algorithm", 2001).
//!
//! In a nest of loops, a block that runs in every iteration has each header around it in its
//! frontier, so all the frontiers together grow with the square of the depth. Seen backwards, a
//! chain of `continue`s is such a nest too. But the header of a
//! cycle has everything beyond the cycle in its own frontier. In a deep nest it therefore *stands
//! for* the blocks of its cycle, whose frontiers stop at it. What can be reached from frontier to
//! frontier stays the same.

use index_vec::{IndexVec, index_vec};

use crate::search::{Edges, Search};
use crate::{Adjacency, BlockId, Dominators};

/// `may_stand_for_cycle` is asked of a header, and of how many cycles a latch of it lies on so far.
pub(crate) fn frontiers(
    edges: &Edges,
    search: &Search,
    tree: &Dominators,
    may_stand_for_cycle: impl Fn(BlockId, u32) -> bool,
) -> Adjacency<BlockId, BlockId> {
    let mut pairs = Vec::new();
    let mut last_added: IndexVec<BlockId, _> = index_vec![None; edges.count];
    let mut cycles: IndexVec<BlockId, u32> = index_vec![0; edges.count];
    let mut stand_ins: IndexVec<BlockId, BlockId> = last_added.indices().collect();
    // Inner cycles first, so that no join lies inside a cycle that has a stand-in.
    for &join in search.blocks.iter().rev() {
        for &from in edges.backward[join].iter().filter(|&&from| search.number[from].is_some()) {
            let is_cycle = tree.dominates(join, from);
            let stands_in = is_cycle && may_stand_for_cycle(join, cycles[from]);
            let mut runner = Some(from);
            while let Some(mut block) = runner.filter(|_| runner != tree.immediate(join)) {
                while stand_ins[block] != block {
                    stand_ins[block] = stand_ins[stand_ins[block]];
                    block = stand_ins[block];
                }
                // An earlier walk came here, and so to all the blocks above.
                if last_added[block].replace(join) == Some(join) {
                    break;
                }
                pairs.push((block, join));
                cycles[block] += u32::from(is_cycle);
                if stands_in {
                    stand_ins[block] = join;
                }
                runner = tree.immediate(block);
            }
        }
    }
    pairs.reverse();
    Adjacency::new(edges.count, &pairs)
}
