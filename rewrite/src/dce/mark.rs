//! Finds the instructions that matter: those with an effect, and all that they depend on through
//! values or through control (Cytron et al., 1991, section 7.1).

use cfg::{BlockId, Loop, LoopId, LoopShape};
use index_vec::{IndexVec, index_vec};
use ptx_parser::{Effects, Flag, Inst, InstId, Op, Operand, Parameter, Special, Spelling};
use ssa::{Context, Def, ValueId};

use super::termination::ends;

/// Whether an instruction does nothing but write registers or choose the next instruction.
///
/// Which lanes run it plays no part. An instruction that lanes run together stays even if its result
/// is unused, since its partners wait for it.
fn is_removable(spelling: &Spelling) -> bool {
    match spelling.op {
        Op::Ld | Op::Ldu => !spelling.has(Flag::Volatile) && !spelling.has(Flag::Ordered),
        Op::Bra | Op::Tex | Op::Tld4 | Op::Txq | Op::Suq => true,
        op => op.effects() == Effects::PURE,
    }
}

/// Reads of clocks are volatile.
fn reads_counter(inst: Inst<'_>) -> bool {
    matches!(inst.op(), Op::Mov | Op::Cvt) && inst.operand(1) == Operand::Special(Special::Counter)
}

struct Marker<'c> {
    context: &'c Context<'c>,
    insts: IndexVec<InstId, bool>,
    values: IndexVec<ValueId, bool>,
    /// Whether it matters which lanes reach the block.
    blocks: IndexVec<BlockId, bool>,
    pending_values: Vec<ValueId>,
    pending_blocks: Vec<BlockId>,
}

/// An unconditional branch is never marked: it only joins blocks.
pub fn live_instructions(context: &Context<'_>) -> IndexVec<InstId, bool> {
    let (body, flow, ssa) = (&context.body, context.flow(), context.ssa());
    let mut marker = Marker {
        context,
        insts: index_vec![false; body.len()],
        values: index_vec![false; ssa.value_count()],
        blocks: index_vec![false; flow.cfg.block_count()],
        pending_values: Vec::new(),
        pending_blocks: Vec::new(),
    };
    let removable: Vec<_> = body.spellings.iter().map(is_removable).collect();
    // A `.reg` result is returned without any instruction reading it.
    let is_result = |reg| {
        let holds =
            |result: &Parameter| matches!(result, Parameter::Registers(all) if all.contains(reg));
        body.results.iter().any(holds)
    };
    marker.sweep(|inst| {
        !removable[inst.spelling_index()]
            || reads_counter(inst)
            || !body.results.is_empty() && inst.defs().iter().any(is_result)
    });
    marker.propagate();
    for (id, found) in flow.loops.iter() {
        marker.keep_unless_it_ends(id, found);
    }
    marker.insts
}

impl<'c> Marker<'c> {
    /// Marks the effects and most of what they read, in one backward pass that needs no worklist.
    /// What flows round a loop or into a branch is left pending.
    fn sweep(&mut self, has_effect: impl Fn(Inst<'c>) -> bool) {
        let (context, ssa, loops) = (self.context, self.context.ssa(), &self.context.flow().loops);
        for &block in loops.order().iter().rev() {
            for inst in context.insts(block).rev() {
                let defs = ssa.defs(inst);
                if defs.iter().any(|&value| self.values[value]) || has_effect(inst) {
                    self.insts[inst.id] = true;
                    self.reach(block);
                    ssa.uses(inst).iter().for_each(|&value| self.values[value] = true);
                    for &value in defs.iter().filter(|_| inst.guard().is_some()) {
                        if let Some(kept) = ssa[value].kept.filter(|_| self.values[value]) {
                            self.values[kept] = true;
                        }
                    }
                }
            }
            for phi in ssa.phis(block) {
                if !self.values[phi.value] {
                    continue;
                }
                for &(from, input) in &phi.inputs {
                    match loops.position(from) < loops.position(block) {
                        true => self.values[input] = true,
                        false => self.need(input),
                    }
                }
            }
        }
    }

    fn mark(&mut self, inst: Inst<'_>) {
        if std::mem::replace(&mut self.insts[inst.id], true) {
            return;
        }
        self.context.ssa().uses(inst).iter().for_each(|&value| self.need(value));
        self.reach(self.context.flow().cfg.block_of(inst.id));
    }

    fn need(&mut self, value: ValueId) {
        if !std::mem::replace(&mut self.values[value], true) {
            self.pending_values.push(value);
        }
    }

    fn reach(&mut self, block: BlockId) {
        if !std::mem::replace(&mut self.blocks[block], true) {
            self.pending_blocks.push(block);
        }
    }

    /// Keeps the block's choice of successor, and the choices that lead to it.
    fn keep_branch(&mut self, block: BlockId) {
        self.reach(block);
        let last = self.context.flow().cfg.terminator(&self.context.body, block);
        if let Some(branch) = last.filter(|inst| inst.guard().is_some()) {
            self.mark(branch);
        }
    }

    /// A phi needs no branches of its own: its inputs are real writes to one register, and the
    /// branches that decide whether those run are kept for them.
    fn propagate(&mut self) {
        let (context, ssa) = (self.context, self.context.ssa());
        loop {
            if let Some(value) = self.pending_values.pop() {
                ssa[value].kept.into_iter().for_each(|kept| self.need(kept));
                match ssa[value].def {
                    Def::Inst(id) => self.mark(context.inst(id)),
                    Def::Phi(id) => ssa[id].inputs.iter().for_each(|&(_, input)| self.need(input)),
                    Def::Entry => {}
                }
            } else if let Some(block) = self.pending_blocks.pop() {
                context.flow().controllers(block).iter().for_each(|&by| self.keep_branch(by));
            } else {
                return;
            }
        }
    }

    /// Never getting past a loop is an effect too.
    fn keep_unless_it_ends(&mut self, id: LoopId, found: &Loop) {
        let flow = self.context.flow();
        let is_odd = found.exits.is_empty() || found.shape == LoopShape::Irreducible;
        let is_kept = |block| {
            let last = flow.cfg.terminator(&self.context.body, block);
            last.is_some_and(|inst| self.insts[inst.id])
        };
        let is_settled = self.blocks[found.header]
            && found.latches.iter().all(|&latch| self.blocks[latch])
            && found.exits.iter().all(|exit| is_kept(exit.from));
        if is_odd {
            let blocks = &flow.loops.order()[found.positions.clone()];
            blocks.iter().for_each(|&block| self.keep_branch(block));
        } else if !is_settled && !ends(self.context, id) {
            self.reach(found.header);
            let exits = found.exits.iter().map(|exit| exit.from);
            exits.chain(found.latches.iter().copied()).for_each(|block| self.keep_branch(block));
        }
        self.propagate();
    }
}
