//! Dominance frontiers, in either direction (Cooper, Harvey and Kennedy, "A Simple, Fast Dominance
//! Algorithm", 2001).
//!
//! In a nest of loops, a block that runs in every iteration has each header around it in its
//! frontier, so all the frontiers together grow with the square of the depth. But the header of a
//! cycle has everything beyond the cycle in its own frontier. In a deep nest it therefore *stands
//! for* the blocks of its cycle, whose frontiers stop at it. What can be reached from frontier to
//! frontier stays the same.

use index_vec::{IndexVec, index_vec};

use crate::search::{Edges, Search};
use crate::{Adjacency, BlockId, Dominators};

/// `may_stand_for_cycle` says which headers may shorten the frontiers of their cycle.
pub(crate) fn frontiers(
    edges: &Edges,
    search: &Search,
    tree: &Dominators,
    may_stand_for_cycle: impl Fn(BlockId) -> bool,
) -> Adjacency<BlockId, BlockId> {
    let mut pairs = Vec::new();
    let mut last_added: IndexVec<BlockId, _> = index_vec![None; edges.count];
    let mut stand_in: IndexVec<BlockId, Option<BlockId>> = index_vec![None; edges.count];
    // Inner cycles first.
    for &join in search.blocks.iter().rev() {
        let is_outside = |&header: &BlockId| !tree.dominates(header, join);
        for &from in edges.backward[join].iter().filter(|&&from| search.number[from].is_some()) {
            let stands_in = may_stand_for_cycle(join) && tree.dominates(join, from);
            let mut runner = Some(from);
            while let Some(next) = runner.filter(|_| runner != tree.immediate(join)) {
                let block = stand_in[next].filter(is_outside).unwrap_or(next);
                // An earlier walk came here, and so to all the blocks above.
                if last_added[block].replace(join) == Some(join) {
                    break;
                }
                pairs.push((block, join));
                if stands_in {
                    stand_in[block].get_or_insert(join);
                }
                runner = tree.immediate(block);
            }
        }
    }
    pairs.reverse();
    Adjacency::new(edges.count, &pairs)
}
