//! Traces a value on which threads disagree back to what first made them differ.
//!
//! One forward pass links each such value to an input that is at least as divergent, so all the
//! chains of a function share their links.

use index_vec::{IndexVec, index_vec};
use ptx_parser::{Inst, Op, Operand, Special};
use simt::{Facts, Uniformity};
use ssa::{Context, Def, ValueId};

use crate::report::DivergenceSource;

/// Lines shown before a chain skips to its cause.
const MOST_LINKS: usize = 6;

#[derive(Clone, Copy)]
struct Link {
    /// `None` for a value that is its own cause.
    from: Option<ValueId>,
    cause: ValueId,
    /// Somewhere along the chain, lanes exchange values or read memory that other threads write.
    exchanged: bool,
}

pub struct Chains {
    links: IndexVec<ValueId, Option<Link>>,
}

pub struct Chain {
    pub cause: DivergenceSource,
    /// From the condition back to the cause.
    pub lines: Vec<u32>,
    /// The value went through a shuffle, a vote or shared memory. Programs do that to make threads
    /// agree, often in ways that no analysis can prove.
    pub exchanged: bool,
}

impl Chains {
    pub fn new(context: &Context<'_>, facts: &Facts) -> Self {
        let ssa = context.ssa();
        let varies = |&&value: &&ValueId| level(facts, value) > Some(Uniformity::Block);
        let mut chains = Self { links: index_vec![None; ssa.value_count()] };
        for &value in ssa.parameters().iter().filter(varies) {
            chains.link(facts, value, std::iter::empty(), false);
        }
        for &block in context.flow().loops.order() {
            for phi in ssa.phis(block).filter(|phi| varies(&&phi.value)) {
                chains.link(facts, phi.value, phi.inputs.iter().map(|&(_, input)| input), false);
            }
            for inst in context.insts(block) {
                for &value in ssa.defs(inst).iter().filter(varies) {
                    // An atomic's result differs whatever its address is.
                    let inputs = if inst.op() == Op::Atom { &[] } else { ssa.uses(inst) };
                    chains.link(
                        facts,
                        value,
                        inputs.iter().copied().chain(ssa[value].kept),
                        exchanges(inst),
                    );
                }
            }
        }
        chains
    }

    fn link(
        &mut self,
        facts: &Facts,
        value: ValueId,
        inputs: impl Iterator<Item = ValueId>,
        exchanges: bool,
    ) {
        // An input from a back edge has no link yet, which keeps chains free of cycles.
        let linked = inputs.filter_map(|input| Some((input, self.links[input]?)));
        let best = linked.max_by_key(|&(input, link)| (level(facts, input), !link.exchanged));
        self.links[value] =
            Some(match best.filter(|&(input, _)| level(facts, input) >= level(facts, value)) {
                Some((input, link)) => Link {
                    from: Some(input),
                    cause: link.cause,
                    exchanged: link.exchanged || exchanges,
                },
                None => Link { from: None, cause: value, exchanged: exchanges },
            });
    }

    /// The chain behind a branch's condition or an instruction's guard.
    pub fn of(&self, context: &Context<'_>, inst: Inst<'_>) -> Chain {
        let ssa = context.ssa();
        let mut conditions = ssa.guard(inst).into_iter().chain(ssa.uses(inst).iter().copied());
        let Some((start, link)) = conditions.find_map(|value| Some((value, self.links[value]?)))
        else {
            return Chain {
                cause: DivergenceSource::ControlFlow,
                lines: Vec::new(),
                exchanged: false,
            };
        };
        let line = |value: ValueId| match ssa[value].def {
            Def::Inst(id) => Some(context.inst(id).line()),
            Def::Phi(_) if value != link.cause => None,
            Def::Phi(_) => context.insts(ssa[value].block).next().map(Inst::line),
            Def::Entry => Some(context.function().line),
        };
        let links = std::iter::successors(Some(start), |&value| self.links[value]?.from);
        let mut lines: Vec<_> =
            links.take(MOST_LINKS).chain([link.cause]).filter_map(line).collect();
        lines.dedup();
        Chain { cause: cause(context, link.cause), lines, exchanged: link.exchanged }
    }
}

fn level(facts: &Facts, value: ValueId) -> Option<Uniformity> {
    facts.uniformity.get(value).copied().flatten()
}

fn exchanges(inst: Inst<'_>) -> bool {
    matches!(inst.op(), Op::Shfl | Op::Vote | Op::Redux | Op::MatchAll | Op::MatchAny)
        || inst.op() == Op::Ld && inst.spelling().space() == Some(ptx_parser::Space::Shared)
}

fn cause(context: &Context<'_>, value: ValueId) -> DivergenceSource {
    let inst = match context.ssa()[value].def {
        Def::Entry => return DivergenceSource::Argument,
        Def::Phi(_) => return DivergenceSource::ControlFlow,
        Def::Inst(id) => context.inst(id),
    };
    let special = inst.operands().iter().find_map(|operand| match operand {
        Operand::Special(special) => Some(*special),
        _ => None,
    });
    match (inst.op(), special) {
        (_, Some(Special::Counter)) => DivergenceSource::Counter,
        (_, Some(_)) => DivergenceSource::ThreadId,
        (Op::Atom, _) => DivergenceSource::Atomic,
        (Op::Call, _) => DivergenceSource::CallResult,
        (Op::Ld, _) if context.param_flow().result_load(inst.id).is_some() => {
            DivergenceSource::CallResult
        }
        (Op::Ld, _) if context.param_flow().input_load(inst).is_some() => {
            DivergenceSource::Argument
        }
        (Op::Ld, _) => DivergenceSource::Load,
        _ => DivergenceSource::Instruction,
    }
}
