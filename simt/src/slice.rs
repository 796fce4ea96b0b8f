//! The part of a function that addresses, guards and calls depend on. Nothing else is evaluated.

use cfg::{Adjacency, BlockId};
use index_vec::{IndexVec, index_vec};
use ptx_parser::{Inst, InstId, Op, Space};
use ssa::{Context, Def, ValueId};

pub struct Slice {
    pub needed: IndexVec<ValueId, bool>,
    /// The instructions of each block that write a needed value or are watched.
    pub steps: Adjacency<BlockId, InstId>,
    /// How many instructions are watched.
    pub watched: usize,
}

/// The operand that names the lanes taking part, for the instructions that have one.
pub fn member_mask(inst: Inst<'_>) -> Option<usize> {
    let has_mask = matches!(
        inst.op(),
        Op::Shfl | Op::Vote | Op::MatchAll | Op::MatchAny | Op::Redux | Op::BarWarpSync
    );
    (has_mask && inst.spelling().has(ptx_parser::Flag::Sync)).then(|| inst.operands().len() - 1)
}

pub fn is_block_barrier(op: Op) -> bool {
    matches!(op, Op::BarSync | Op::BarRed | Op::BarArrive)
}

/// Whether a block barrier says how many threads it waits for, which may be fewer than all.
pub fn has_thread_count(barrier: Inst<'_>) -> bool {
    barrier.operands().len() > if barrier.op() == Op::BarRed { 3 } else { 1 }
}

/// Whether the analysis records something about the instruction itself.
pub fn is_watched(inst: Inst<'_>) -> bool {
    inst.op() == Op::Call
        || is_block_barrier(inst.op())
        || member_mask(inst).is_some()
        || inst
            .access()
            .is_some_and(|access| !matches!(access.space, Some(Space::Param | Space::Const)))
}

impl Slice {
    pub fn new(context: &Context<'_>, every_value: bool) -> Self {
        let ssa = context.ssa();
        let mut pending = Vec::new();
        let mut watched: IndexVec<InstId, bool> = index_vec![false; context.body.len()];
        for inst in context.reachable_insts() {
            watched[inst.id] = is_watched(inst);
            let is_parameter_store =
                inst.op() == Op::St && inst.spelling().space() == Some(Space::Param);
            if is_parameter_store
                || matches!(
                    inst.op(),
                    Op::Call | Op::Bra | Op::BrxIdx | Op::Ret | Op::Exit | Op::Trap
                )
            {
                pending.extend(ssa.uses(inst));
            } else if watched[inst.id] {
                pending.extend(ssa.guard(inst));
                pending.extend(
                    member_mask(inst)
                        .and_then(|index| inst.operand(index).as_reg())
                        .map(|reg| ssa.read(inst, reg)),
                );
                for access in inst.accesses() {
                    match ssa.address(inst, access.operand) {
                        Some(address) => pending.push(address),
                        None if matches!(
                            inst.operand(access.operand),
                            ptx_parser::Operand::Element { .. }
                        ) =>
                        {
                            pending.extend(ssa.uses(inst))
                        }
                        None => {}
                    }
                }
            }
        }
        let mut needed: IndexVec<ValueId, bool> = index_vec![every_value; ssa.value_count()];
        while let Some(value) = pending.pop() {
            if std::mem::replace(&mut needed[value], true) {
                continue;
            }
            match ssa[value].def {
                Def::Inst(id) => {
                    let inst = context.inst(id);
                    // A matrix result differs in every lane, whatever went in.
                    if !matches!(inst.op(), Op::Mma | Op::WmmaMma | Op::WgmmaMmaAsync) {
                        pending.extend(ssa.uses(inst));
                    }
                    pending.extend(ssa.guard(inst).into_iter().chain(ssa[value].kept));
                }
                Def::Phi(id) => pending.extend(ssa[id].inputs.iter().map(|&(_, input)| input)),
                Def::Entry => {}
            }
        }
        let is_step = |inst: &Inst<'_>| {
            watched[inst.id] || ssa.defs(*inst).iter().any(|&value| needed[value])
        };
        let cfg = &context.flow().cfg;
        let steps: Vec<_> = context
            .reachable_insts()
            .filter(is_step)
            .map(|inst| (cfg.block_of(inst.id), inst.id))
            .collect();
        let watched = watched.iter().filter(|&&is_watched| is_watched).count();
        Self { needed, watched, steps: Adjacency::new(cfg.block_count(), &steps) }
    }
}
