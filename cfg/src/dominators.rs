//! Dominator trees, in either direction.
//!
//! The tree comes from Semi-NCA (Georgiadis, "Linear-Time Algorithms for Dominators and Related
//! Problems", 2005). The iterative algorithm that petgraph offers is quadratic on a long chain of
//! early exits, which is how unrolled bounds checks look.

use index_vec::{IndexVec, index_vec};

use crate::BlockId;
use crate::search::{Edges, Search};

/// Which blocks lie on every path from a root. A block that the root does not reach has no
/// dominator and dominates nothing.
#[derive(Debug)]
pub struct Dominators {
    immediate: IndexVec<BlockId, Option<BlockId>>,
    /// The tree in preorder, and each block's subtree as a range of that.
    preorder: Vec<BlockId>,
    subtree: IndexVec<BlockId, (u32, u32)>,
}

impl Dominators {
    pub(crate) fn new(edges: &Edges, search: &Search) -> Self {
        let parents = immediate_by_number(edges, search);
        let mut immediate = index_vec![None; edges.count];
        let mut sizes = vec![1u32; parents.len()];
        for number in (1..parents.len()).rev() {
            immediate[search.blocks[number]] = Some(search.blocks[parents[number] as usize]);
            sizes[parents[number] as usize] += sizes[number];
        }
        let mut subtree = index_vec![(0, 0); edges.count];
        let mut preorder = search.blocks.clone();
        // Where the next child of each block goes. Parents have lower numbers than their children.
        let mut next_place = vec![0u32; parents.len()];
        for (number, &block) in search.blocks.iter().enumerate() {
            let place = next_place[parents[number] as usize];
            next_place[parents[number] as usize] += sizes[number];
            next_place[number] = place + 1;
            subtree[block] = (place, place + sizes[number]);
            preorder[place as usize] = block;
        }
        Self { immediate, preorder, subtree }
    }

    /// `None` for the root and for unreached blocks.
    #[inline]
    pub fn immediate(&self, block: BlockId) -> Option<BlockId> {
        self.immediate[block]
    }

    /// A reached block dominates itself.
    #[inline]
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let ((start, end), (place, below_end)) = (self.subtree[above], self.subtree[below]);
        below_end > 0 && (start..end).contains(&place)
    }

    /// Where a reached block stands in [`preorder`](Self::preorder).
    #[inline]
    pub fn place(&self, block: BlockId) -> u32 {
        self.subtree[block].0
    }

    /// The reached blocks, each straight before those that it dominates.
    pub fn preorder(&self) -> &[BlockId] {
        &self.preorder
    }
}

/// The immediate dominator of each reached block, all as preorder numbers.
fn immediate_by_number(edges: &Edges, search: &Search) -> Vec<u32> {
    let count = search.blocks.len();
    let mut semi: Vec<u32> = (0..count as u32).collect();
    // A forest of the blocks done so far, with the least semidominator on the way to each link.
    let (mut link, mut least) = (search.parent.clone(), semi.clone());
    let mut path = Vec::new();
    for number in (1..count).rev() {
        for from in edges.backward[search.blocks[number]].iter().filter_map(|&b| search.number[b]) {
            let mut at = from as usize;
            while at > number && link[at] as usize > number {
                path.push(at);
                at = link[at] as usize;
            }
            for below in path.drain(..).rev() {
                least[below] = least[below].min(least[at]);
                link[below] = link[at];
                at = below;
            }
            semi[number] = semi[number].min(least[from as usize]);
        }
        least[number] = semi[number];
    }
    let mut immediate = search.parent.clone();
    for number in 1..count {
        while immediate[number] > semi[number] {
            immediate[number] = immediate[immediate[number] as usize];
        }
    }
    immediate
}
