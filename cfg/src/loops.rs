//! The loop nesting forest, irreducible cycles included.
//!
//! This is Havlak's algorithm ("Nesting of Reducible and Irreducible Loops", 1997). Each target of
//! an edge from one of its own descendants in a depth-first search heads a cycle. If the cycle can
//! be entered only there, it is a natural loop; several such edges to one header make one loop.

use std::ops::{Index, Range};

use index_vec::{IndexVec, index_vec};
use petgraph::unionfind::UnionFind;

use crate::search::{Edges, Search};
use crate::{Adjacency, BlockId, LoopId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopShape {
    /// One block that branches to itself.
    SelfLoop,
    /// Entered only through its header.
    Natural,
    /// Entered at several blocks. The header is merely the one that the search met first.
    Irreducible,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub from: BlockId,
    pub to: BlockId,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub header: BlockId,
    pub shape: LoopShape,
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// The blocks of the loop that branch to the header.
    pub latches: Vec<BlockId>,
    /// Empty for an endless loop.
    pub exits: Vec<Edge>,
    /// The loop's blocks, as a range of [`Loops::order`].
    pub positions: Range<usize>,
    /// A loop further out, by which any other is reached in a logarithmic number of steps (Myers,
    /// "An Applicative Random-Access Stack", 1983).
    shortcut: Option<LoopId>,
}

impl Loop {
    /// Whether the block at this [`Loops::position`] is one of the loop's.
    #[inline]
    pub fn holds(&self, position: Option<usize>) -> bool {
        position.is_some_and(|position| self.positions.contains(&position))
    }
}

/// The loops of the reachable code, and an order of its blocks that respects them.
#[derive(Debug)]
pub struct Loops {
    loops: IndexVec<LoopId, Loop>,
    innermost: IndexVec<BlockId, Option<LoopId>>,
    order: Vec<BlockId>,
    position: IndexVec<BlockId, Option<u32>>,
}

/// What the search for cycles learns of one block.
#[derive(Clone, Default)]
struct Nesting {
    /// The header of the innermost cycle around this block, other than one that it heads.
    inside: Option<BlockId>,
    heads: Option<LoopShape>,
}

impl Loops {
    pub(crate) fn new(edges: &Edges, search: &Search) -> Self {
        let nesting = find_cycles(edges, search);
        let mut loops = Self {
            loops: IndexVec::new(),
            innermost: index_vec![None; edges.count],
            order: Vec::with_capacity(search.blocks.len()),
            position: index_vec![None; edges.count],
        };
        loops.lay_out(&nesting, search);
        loops.connect(edges);
        loops
    }

    /// Lists the blocks in reverse postorder, except that a header brings its whole loop with it.
    fn lay_out(&mut self, nesting: &IndexVec<BlockId, Nesting>, search: &Search) {
        let outside = nesting.next_idx();
        let by_header = |&block: &BlockId| (nesting[block].inside.unwrap_or(outside), block);
        let members: Vec<_> = search.postorder.iter().rev().map(by_header).collect();
        let members = Adjacency::new(nesting.len() + 1, &members);
        let mut open = vec![(None, members[outside].iter())];
        while let Some((current, rest)) = open.last_mut() {
            let current = *current;
            let Some(&block) = rest.next() else {
                if let Some(id) = current {
                    let finished: &mut Loop = &mut self.loops[id];
                    finished.positions.end = self.order.len();
                }
                open.pop();
                continue;
            };
            self.innermost[block] = current;
            self.position[block] = Some(self.order.len() as u32);
            if let Some(shape) = nesting[block].heads {
                self.innermost[block] = Some(self.loops.push(Loop {
                    header: block,
                    shape,
                    parent: current,
                    shortcut: current.and_then(|parent| self.shortcut_under(parent)),
                    depth: open.len() as u32,
                    latches: Vec::new(),
                    exits: Vec::new(),
                    positions: self.order.len()..self.order.len(),
                }));
                open.push((self.innermost[block], members[block].iter()));
            }
            self.order.push(block);
        }
    }

    /// Two shortcuts of one length make one that is longer.
    fn shortcut_under(&self, parent: LoopId) -> Option<LoopId> {
        let depth = |id: Option<LoopId>| id.map_or(0, |id| self[id].depth);
        let first = self[parent].shortcut;
        let second = first.and_then(|id| self[id].shortcut);
        let are_alike = self[parent].depth - depth(first) == depth(first) - depth(second);
        if are_alike { second } else { Some(parent) }
    }

    fn connect(&mut self, edges: &Edges) {
        for position in 0..self.order.len() {
            let from = self.order[position];
            for &to in &edges.forward[from] {
                let mut around = self.innermost[from];
                while let Some(left) = around.filter(|&id| !self.contains(id, to)) {
                    self.loops[left].exits.push(Edge { from, to });
                    around = self.loops[left].parent;
                }
                if let Some(id) = around.filter(|&id| self.loops[id].header == to) {
                    self.loops[id].latches.push(from);
                }
            }
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (LoopId, &Loop)> + ExactSizeIterator {
        self.loops.iter_enumerated()
    }

    /// The reachable blocks. Each loop is one stretch that starts with its header, and every edge
    /// leads forwards except those from a latch to its header.
    pub fn order(&self) -> &[BlockId] {
        &self.order
    }

    /// The block's index in [`order`](Self::order); `None` if it is unreachable.
    #[inline]
    pub fn position(&self, block: BlockId) -> Option<usize> {
        self.position[block].map(|position| position as usize)
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.position[block].is_some()
    }

    pub fn blocks(&self, id: LoopId) -> &[BlockId] {
        &self.order[self[id].positions.clone()]
    }

    #[inline]
    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self[id].holds(self.position(block))
    }

    #[inline]
    pub fn innermost(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block]
    }

    /// The loops around a block, innermost first.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = LoopId> + '_ {
        std::iter::successors(self.innermost[block], |&id| self[id].parent)
    }

    /// The outermost loop around a block for which `holds`. If it holds for one, it must for those
    /// inside that.
    pub fn outermost_where(&self, block: BlockId, holds: impl Fn(&Loop) -> bool) -> Option<LoopId> {
        let passing = |id: Option<LoopId>| id.filter(|&id| holds(&self[id]));
        let further =
            |&id: &LoopId| passing(self[id].shortcut).or_else(|| passing(self[id].parent));
        std::iter::successors(passing(self.innermost[block]), further).last()
    }

    #[inline]
    pub fn headed_by(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block].filter(|&id| self[id].header == block)
    }

    /// 0 outside every loop.
    #[inline]
    pub fn depth(&self, block: BlockId) -> u32 {
        self.innermost[block].map_or(0, |id| self[id].depth)
    }
}

impl Index<LoopId> for Loops {
    type Output = Loop;

    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id]
    }
}

/// Collapses cycles into their headers, innermost first. Works on preorder numbers.
fn find_cycles(edges: &Edges, search: &Search) -> IndexVec<BlockId, Nesting> {
    let count = search.blocks.len();
    let mut nesting = index_vec![Nesting::default(); edges.count];
    let mut collapsed = UnionFind::<u32>::new(count);
    // The header that stands for each set, by the set's representative.
    let mut standing_for: Vec<u32> = (0..count as u32).collect();
    // Edges that enter a collapsed cycle somewhere other than at its header, by their source.
    let mut side_entries = vec![Vec::new(); count];
    let predecessors = |number: u32| {
        edges.backward[search.blocks[number as usize]]
            .iter()
            .filter_map(|&from| search.number[from])
    };
    for header in (0..count as u32).rev() {
        let block = search.blocks[header as usize];
        let mut pending: Vec<u32> =
            predecessors(header).filter(|&from| search.is_ancestor(header, from)).collect();
        if pending.is_empty() {
            continue;
        }
        let (mut shape, mut entries) = (LoopShape::SelfLoop, Vec::new());
        while let Some(from) = pending.pop() {
            if !search.is_ancestor(header, from) {
                entries.push(from);
                continue;
            }
            let member = standing_for[collapsed.find_mut(from) as usize];
            if member != header {
                shape = LoopShape::Natural;
                let member_nesting: &mut Nesting = &mut nesting[search.blocks[member as usize]];
                member_nesting.inside = Some(block);
                collapsed.union(header, member);
                standing_for[collapsed.find_mut(header) as usize] = header;
                pending.extend(predecessors(member));
                pending.append(&mut side_entries[member as usize]);
            }
        }
        nesting[block].heads =
            Some(if entries.is_empty() { shape } else { LoopShape::Irreducible });
        side_entries[header as usize] = entries;
    }
    nesting
}
