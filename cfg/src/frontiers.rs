//! Dominance frontiers, in either direction (Cooper, Harvey and Kennedy, "A Simple, Fast Dominance
//! Algorithm", 2001).
//!
//! In a nest of loops, a block that runs in every iteration has each header around it in its
//! frontier, so all the frontiers together grow with the square of the depth. Seen backwards, a
//! chain of `continue`s is such a nest too. But the header of a cycle has everything beyond the
//! cycle in its own frontier. In a deep nest it therefore *stands for* the blocks of its cycle,
//! whose frontiers stop at it. What can be reached from frontier to frontier stays the same.

use index_vec::{IndexVec, index_vec};

use crate::search::{Edges, Search};
use crate::{Adjacency, BlockId, Dominators};

/// More entries than this are counted before they are stored.
const FEW_ENTRIES: usize = 1 << 20;

/// `None` if they have more than `most` entries in all. `may_stand_for_cycle` is asked of a header,
/// and of how many cycles a latch of it lies on so far.
pub(crate) fn frontiers(
    edges: &Edges,
    search: &Search,
    tree: &Dominators,
    most: usize,
    may_stand_for_cycle: impl Fn(BlockId, u32) -> bool + Copy,
) -> Option<Adjacency<BlockId, BlockId>> {
    let mut pairs = Vec::new();
    let mut count = 0;
    walk(edges, search, tree, may_stand_for_cycle, |pair| {
        count += 1;
        pairs.extend((count <= FEW_ENTRIES).then_some(pair));
        count <= most
    })?;
    if count > pairs.len() {
        pairs = Vec::with_capacity(count);
        walk(edges, search, tree, may_stand_for_cycle, |pair| {
            pairs.push(pair);
            true
        })?;
    }
    pairs.reverse();
    Some(Adjacency::new(edges.count, &pairs))
}

/// Gives each block with each member of its frontier, and gives up when `add` returns `false`.
fn walk(
    edges: &Edges,
    search: &Search,
    tree: &Dominators,
    may_stand_for_cycle: impl Fn(BlockId, u32) -> bool,
    mut add: impl FnMut((BlockId, BlockId)) -> bool,
) -> Option<()> {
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
                add((block, join)).then_some(())?;
                cycles[block] += u32::from(is_cycle);
                if stands_in {
                    stand_ins[block] = join;
                }
                runner = tree.immediate(block);
            }
        }
    }
    Some(())
}
