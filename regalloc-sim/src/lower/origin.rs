//! Which values are constants, and which ptxas can keep in uniform registers.
//!
//! This is deliberately weaker than the `simt` crate: it follows what ptxas can prove without
//! knowing the block's shape, and what the uniform datapath can compute, which is integer
//! arithmetic in code that the whole warp runs.

use cfg::BlockId;
use index_vec::{IndexVec, index_vec};
use ptx_parser::{FunctionKind, Inst, Op, Operand, Space, Special};
use ssa::{Context, Ssa, ValueId};

/// Ordered so that a result is at least the greatest of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    /// An immediate, or a word of a constant bank. Instructions read these without a register.
    Constant,
    Uniform,
    /// The same in every lane, but computed in the lanes' own registers.
    Agreed,
    /// `%tid` or `%laneid`.
    Thread,
    /// One operation on `Thread` and constants.
    FromThread,
    Varying,
}

/// Loops pass divergence backwards one level of nesting a sweep. Deeper nests stay optimistic.
const MOST_SWEEPS: usize = 3;

struct Solver<'c> {
    context: &'c Context<'c>,
    ssa: &'c Ssa,
    origins: IndexVec<ValueId, Origin>,
    /// Whether only some lanes of a warp may run the block.
    partial: IndexVec<BlockId, bool>,
    /// Whether the branch that ends the block may split a warp for good.
    splits: IndexVec<BlockId, bool>,
}

pub(super) fn origins(context: &Context<'_>) -> IndexVec<ValueId, Origin> {
    let (ssa, flow) = (context.ssa(), context.flow());
    let mut solver = Solver {
        context,
        ssa,
        origins: index_vec![Origin::Constant; ssa.value_count()],
        partial: index_vec![false; flow.cfg.block_count()],
        splits: index_vec![false; flow.cfg.block_count()],
    };
    ssa.parameters().iter().for_each(|&value| solver.origins[value] = Origin::Varying);
    for sweep in 0..MOST_SWEEPS {
        flow.loops.order().iter().for_each(|&block| solver.visit(block, sweep == 0));
        if !flow.loops.iter().any(|(_, found)| solver.is_stale(found.header)) {
            break;
        }
    }
    solver.origins
}

impl Solver<'_> {
    fn is_partial(&self, block: BlockId) -> bool {
        let controllers = self.context.flow().controllers(block);
        self.context.function().kind == FunctionKind::Device
            || controllers.iter().any(|&by| self.splits[by] || self.partial[by])
    }

    fn of_phi(&self, block: BlockId, phi: &ssa::Phi) -> Origin {
        if let [(_, only)] = phi.inputs[..] {
            return self.origins[only];
        }
        let input = |&(from, value): &(BlockId, ValueId)| match self.origins[value] {
            _ if self.partial[from] || self.partial[block] => Origin::Varying,
            Origin::Thread | Origin::FromThread => Origin::Varying,
            origin => origin,
        };
        phi.inputs.iter().map(input).fold(Origin::Uniform, Origin::max)
    }

    fn is_stale(&self, header: BlockId) -> bool {
        self.partial[header] != self.is_partial(header)
            || self.ssa.phis(header).any(|phi| self.origins[phi.value] != self.of_phi(header, phi))
    }

    fn visit(&mut self, block: BlockId, first: bool) {
        self.partial[block] = self.is_partial(block);
        for phi in self.ssa.phis(block) {
            self.origins[phi.value] = self.of_phi(block, phi);
        }
        for inst in self.context.insts(block) {
            let defs = self.ssa.defs(inst);
            if defs.first().is_some_and(|&def| first || self.origins[def] != Origin::Varying) {
                let origin = match self.of_inst(inst) {
                    Origin::Uniform if self.partial[block] => Origin::Agreed,
                    origin => origin,
                };
                defs.iter().for_each(|&def| self.origins[def] = origin);
            }
        }
        let cfg = &self.context.flow().cfg;
        if let Some(branch) = cfg.terminator(&self.context.body, block) {
            // Lanes that leave the kernel do not stop the rest from running together.
            let leaves = |to| {
                let first = self.context.insts(to).next();
                first.is_none_or(|inst| matches!(inst.op(), Op::Ret | Op::Exit | Op::Trap))
            };
            self.splits[block] =
                self.ssa.uses(branch).iter().any(|&guard| self.origins[guard] > Origin::Agreed)
                    && !cfg.successors(block).any(leaves);
        }
    }

    fn of_inst(&self, inst: Inst<'_>) -> Origin {
        let uses = self.ssa.uses(inst);
        let inputs = uses.iter().map(|&value| self.origins[value]).max();
        let inputs = inputs.unwrap_or(Origin::Constant);
        if inputs == Origin::Varying || inst.guard().is_some() {
            return Origin::Varying;
        }
        let spelling = inst.spelling();
        let is_integer =
            || spelling.types.iter().all(|&ty| ty.is_integer() || ty == ptx_parser::Type::Pred);
        let computed = |at_least: Origin| match inputs {
            Origin::Thread if uses.len() == 1 => Origin::FromThread,
            Origin::Thread | Origin::FromThread => Origin::Varying,
            _ => inputs.max(at_least),
        };
        if let Operand::Special(special) = inst.operand(1) {
            return of(special);
        }
        match inst.op() {
            Op::Mov | Op::Cvta => inputs,
            Op::Cvt if is_integer() => inputs,
            Op::Add if inputs == Origin::Constant && uses.len() == 1 && is_integer() => inputs,
            Op::Ld | Op::Ldu => match spelling.space() {
                _ if inputs > Origin::Agreed => Origin::Varying,
                Some(Space::Param) if !self.reads_kernel_parameter(inst) => Origin::Varying,
                Some(Space::Param | Space::Const) => inputs,
                Some(Space::Global | Space::Shared) => Origin::Agreed,
                _ => Origin::Varying,
            },
            Op::Add
            | Op::Sub
            | Op::Mul
            | Op::Mad
            | Op::Neg
            | Op::And
            | Op::Or
            | Op::Xor
            | Op::Not
            | Op::Lop3
            | Op::Shl
            | Op::Shr
            | Op::Shf
            | Op::Prmt
            | Op::Selp
            | Op::Setp
            | Op::Bfe
            | Op::Bfi
            | Op::Popc
            | Op::Clz
            | Op::Brev
                if is_integer() =>
            {
                computed(Origin::Uniform)
            }
            op if op.effects() == ptx_parser::Effects::PURE && inputs <= Origin::Agreed => {
                Origin::Agreed
            }
            _ => Origin::Varying,
        }
    }

    /// Not an argument of a device function or the result of a call, which arrive in registers.
    fn reads_kernel_parameter(&self, load: Inst<'_>) -> bool {
        self.context.function().kind == FunctionKind::Kernel
            && (load.operand(1).variable().is_none()
                || self.context.param_flow().input_load(load).is_some())
    }
}

fn of(special: Special) -> Origin {
    use Special::*;
    match special {
        Tid(_) | LaneId | LanemaskEq | LanemaskLe | LanemaskLt | LanemaskGe | LanemaskGt => {
            Origin::Thread
        }
        Ntid(_) | Nctaid(_) | GridId | DynamicSmemSize | Environment => Origin::Constant,
        Counter | WarpId => Origin::Varying,
        _ => Origin::Uniform,
    }
}
