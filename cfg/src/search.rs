//! Depth-first search without recursion.

use index_vec::{IndexVec, index_vec};

use crate::{Adjacency, BlockId};

/// A depth-first spanning tree. Reached blocks are numbered in preorder, the root being 0.
pub(crate) struct Search {
    pub blocks: Vec<BlockId>,
    pub number: IndexVec<BlockId, Option<u32>>,
    pub parent: Vec<u32>,
    /// One more than the highest number in each subtree.
    pub subtree_end: Vec<u32>,
    pub postorder: Vec<BlockId>,
}

impl Search {
    pub fn new(count: usize, root: BlockId, edges: &Adjacency<BlockId, BlockId>) -> Self {
        let mut search = Self {
            blocks: Vec::with_capacity(count),
            number: index_vec![None; count],
            parent: Vec::with_capacity(count),
            subtree_end: Vec::with_capacity(count),
            postorder: Vec::with_capacity(count),
        };
        // Taking edges last first makes the reverse postorder follow the text where it can.
        let mut stack = vec![(search.discover(root, 0), edges[root].iter().rev())];
        while let Some((number, rest)) = stack.last_mut() {
            let number = *number;
            if let Some(&next) = rest.find(|&&next| search.number[next].is_none()) {
                stack.push((search.discover(next, number), edges[next].iter().rev()));
            } else {
                search.subtree_end[number as usize] = search.blocks.len() as u32;
                search.postorder.push(search.blocks[number as usize]);
                stack.pop();
            }
        }
        search
    }

    fn discover(&mut self, block: BlockId, parent: u32) -> u32 {
        let number = self.blocks.len() as u32;
        self.number[block] = Some(number);
        self.blocks.push(block);
        self.parent.push(parent);
        self.subtree_end.push(0);
        number
    }

    /// By number. A block is its own ancestor.
    pub fn is_ancestor(&self, ancestor: u32, descendant: u32) -> bool {
        (ancestor..self.subtree_end[ancestor as usize]).contains(&descendant)
    }
}

/// A graph's edges, both ways.
#[derive(Debug)]
pub(crate) struct Edges {
    pub count: usize,
    pub forward: Adjacency<BlockId, BlockId>,
    pub backward: Adjacency<BlockId, BlockId>,
}

impl Edges {
    pub fn new(count: usize, pairs: &[(BlockId, BlockId)]) -> Self {
        let flipped: Vec<_> = pairs.iter().map(|&(from, to)| (to, from)).collect();
        Self {
            count,
            forward: Adjacency::new(count, pairs),
            backward: Adjacency::new(count, &flipped),
        }
    }
}
