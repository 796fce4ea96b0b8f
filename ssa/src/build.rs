//! SSA construction: phis at the iterated dominance frontier of each register's writes, where the
//! register is live (Cytron et al., 1991), and at loop exits.

use std::collections::BTreeSet;

use cfg::{Adjacency, BlockId, Cfg, Flow, LoopId};
use index_vec::{IndexVec, index_vec};
use liveness::Liveness;
use ptx_parser::{Body, Parameter, Reg};

use crate::{Def, Phi, PhiId, Ssa, Value, ValueId};

impl Ssa {
    pub fn new(body: &Body<'_>, flow: &Flow, liveness: &Liveness) -> Self {
        // The blocks in which each register that may need a phi is written.
        let mut writes = Vec::new();
        let mut write_counts: IndexVec<Reg, u32> = index_vec![0; body.registers.len()];
        for &block in flow.loops.order() {
            for &reg in flow.cfg.insts(block).flat_map(|id| body.inst(id).defs()) {
                write_counts[reg] += 1;
                if liveness.crosses(reg) {
                    writes.push((reg, block));
                }
            }
        }
        let write_count = write_counts.iter().sum::<u32>() as usize;
        let undefined = Value { reg: Reg::new(0), def: Def::Entry, block: Cfg::ENTRY, kept: None };
        let mut values = IndexVec::with_capacity(write_count + write_count / 4 + 1);
        values.push(undefined);
        let mut phis = IndexVec::<PhiId, Phi>::new();
        let mut block_phis = Vec::new();
        for (block, reg) in place_phis(body, flow, liveness, &writes) {
            let value =
                values.push(Value { reg, def: Def::Phi(phis.next_idx()), block, kept: None });
            block_phis.push((
                block,
                phis.push(Phi { value, inputs: Default::default(), is_choice: false }),
            ));
        }
        let mut ssa = Self {
            values,
            phis,
            block_phis: Adjacency::new(flow.cfg.block_count(), &block_phis),
            slots: vec![Self::UNDEFINED; body.slot_count()],
            parameters: Vec::new(),
            write_counts,
        };
        ssa.rename(body, flow);
        for phi in &mut ssa.phis {
            let heads = flow.loops.headed_by(ssa.values[phi.value].block);
            let mut first_inputs = [None; 2];
            phi.is_choice = phi.inputs.iter().any(|&(from, input)| {
                let comes_round = heads.is_some_and(|id| flow.loops.contains(id, from));
                *first_inputs[usize::from(comes_round)].get_or_insert(input) != input
            });
        }
        ssa
    }

    /// Walks the dominator tree, keeping each register's current value.
    fn rename(&mut self, body: &Body<'_>, flow: &Flow) {
        let mut current: IndexVec<Reg, ValueId> = index_vec![Self::UNDEFINED; body.registers.len()];
        for parameter in &body.parameters {
            let Parameter::Registers(registers) = parameter else { continue };
            for &reg in registers {
                current[reg] = self.values.push(Value { reg, ..self.values[Self::UNDEFINED] });
                self.parameters.push(current[reg]);
                self.write_counts[reg] += 1;
            }
        }
        let mut undo: Vec<(Reg, ValueId)> = Vec::with_capacity(body.len());
        // The dominators of the current block, each with the length of `undo` before it.
        let mut open: Vec<(BlockId, usize)> = Vec::new();
        for &block in flow.dominators.preorder() {
            while let Some((_, mark)) =
                open.pop_if(|(above, _)| !flow.dominators.dominates(*above, block))
            {
                undo.drain(mark..).rev().for_each(|(reg, value)| current[reg] = value);
            }
            open.push((block, undo.len()));
            for phi in self.phis(block) {
                let reg = self.values[phi.value].reg;
                undo.push((reg, std::mem::replace(&mut current[reg], phi.value)));
            }
            for inst in flow.cfg.insts(block).map(|id| body.inst(id)) {
                let slots = self.slots[inst.use_slots()].iter_mut();
                slots.zip(inst.uses()).for_each(|(slot, &reg)| *slot = current[reg]);
                for (slot, &reg) in inst.def_slots().zip(inst.defs()) {
                    let kept = inst.guard().map(|_| current[reg]);
                    self.slots[slot] =
                        self.values.push(Value { reg, def: Def::Inst(inst.id), block, kept });
                }
                // Only now, since one instruction can name a register twice.
                for (slot, &reg) in inst.def_slots().zip(inst.defs()) {
                    undo.push((reg, std::mem::replace(&mut current[reg], self.slots[slot])));
                }
            }
            for to in flow.cfg.successors(block) {
                for &id in &self.block_phis[to] {
                    let input = current[self.values[self.phis[id].value].reg];
                    self.phis[id].inputs.push((block, input));
                }
            }
        }
    }
}

fn place_phis(
    body: &Body<'_>,
    flow: &Flow,
    liveness: &Liveness,
    writes: &[(Reg, BlockId)],
) -> Vec<(BlockId, Reg)> {
    let (loops, writes) = (&flow.loops, Adjacency::new(body.registers.len(), writes));
    let targets = Adjacency::filled(loops.iter().len(), |id: LoopId, targets| {
        // An edge that leaves several loops needs handling only for the outermost.
        let stays_in_parent =
            |&to: &BlockId| loops[id].parent.is_none_or(|up| loops.contains(up, to));
        let distinct: BTreeSet<_> =
            loops[id].exits.iter().map(|exit| exit.to).filter(stays_in_parent).collect();
        targets.extend(distinct);
    });
    let mut written_in: IndexVec<LoopId, Option<Reg>> = index_vec![None; loops.iter().len()];
    let mut at_exits = Vec::new();
    let mut placed = Vec::new();
    let mut has_phi: IndexVec<BlockId, Option<Reg>> = index_vec![None; flow.cfg.block_count()];
    let mut pending = Vec::new();
    for &reg in liveness.crossing() {
        let extent = liveness.extent(reg);
        let may_leave = |&id: &LoopId| {
            extent.start < loops[id].positions.start || extent.end > loops[id].positions.end
        };
        at_exits.clear();
        for &block in &writes[reg] {
            let around = loops.around(block).take_while(may_leave);
            for id in around.take_while(|&id| written_in[id].replace(reg) != Some(reg)) {
                at_exits.extend(targets[id].iter().filter(|&&to| liveness.is_live_in(to, reg)));
            }
        }
        // A lone write that no read can bypass dominates them all.
        if writes[reg].len() < 2 && at_exits.is_empty() && !liveness.is_live_in(Cfg::ENTRY, reg) {
            continue;
        }
        pending.extend(&writes[reg]);
        pending.dedup();
        let mut candidates = &at_exits[..];
        loop {
            for &block in candidates {
                if has_phi[block] != Some(reg) && liveness.is_live_in(block, reg) {
                    has_phi[block] = Some(reg);
                    placed.push((block, reg));
                    pending.push(block);
                }
            }
            let Some(block) = pending.pop() else { break };
            // What lies beyond a loop is reached from the phis at its exits.
            candidates = flow.near_frontier(block);
        }
    }
    placed
}
