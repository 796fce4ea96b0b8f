//! Everything that follows from a function's graph alone.

use ptx_parser::Body;

use crate::search::{Edges, Search};
use crate::{BlockId, Cfg, Dominators, Loops};

/// A function's graph with its dominators, post-dominators and loops.
#[derive(Debug)]
pub struct Flow {
    pub cfg: Cfg,
    pub dominators: Dominators,
    /// Of the reachable code. An endless loop counts as leaving from its last latch.
    pub post_dominators: Dominators,
    pub loops: Loops,
}

impl Flow {
    pub fn new(body: &Body<'_>) -> Self {
        let cfg = Cfg::new(body);
        let count = cfg.block_count();
        let mut pairs: Vec<_> =
            cfg.blocks().flat_map(|from| cfg.successors(from).map(move |to| (from, to))).collect();
        let edges = Edges::new(count, &pairs);
        let search = Search::new(count, Cfg::ENTRY, &edges.forward);
        let dominators = Dominators::new(&edges, &search);
        let loops = Loops::new(&edges, &search);

        pairs.retain(|&(from, _)| loops.is_reachable(from));
        let endless = loops.iter().filter(|(_, found)| found.exits.is_empty());
        pairs.extend(endless.filter_map(|(_, found)| Some((*found.latches.last()?, cfg.exit()))));
        pairs.iter_mut().for_each(|(from, to)| std::mem::swap(from, to));
        let reversed = Edges::new(count, &pairs);
        let post_dominators =
            Dominators::new(&reversed, &Search::new(count, cfg.exit(), &reversed.forward));
        Self { cfg, dominators, post_dominators, loops }
    }

    /// The blocks whose branch decides directly whether `block` runs: its control dependences.
    pub fn controllers(&self, block: BlockId) -> &[BlockId] {
        self.post_dominators.frontier(block)
    }

    /// The first block that every path from `block` reaches; at worst the exit.
    pub fn reconvergence(&self, block: BlockId) -> BlockId {
        self.post_dominators.immediate(block).unwrap_or(self.cfg.exit())
    }

    /// The blocks that can run after `branch` and before its paths meet, nearest first. Stops
    /// after `most` of them.
    pub fn region(&self, branch: BlockId, most: usize) -> Vec<BlockId> {
        let meeting = self.reconvergence(branch);
        let mut seen = std::collections::BTreeSet::from([meeting]);
        let mut region: Vec<_> =
            self.cfg.successors(branch).filter(|&to| seen.insert(to)).collect();
        let mut next = 0;
        while next < region.len() && region.len() < most {
            let from = region[next];
            region.extend(self.cfg.successors(from).filter(|&to| seen.insert(to)));
            next += 1;
        }
        region.truncate(most);
        region
    }
}
