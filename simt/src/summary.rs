//! What each value is in *every* execution of a function with given arguments.
//!
//! This is an optimistic fixed point over SSA. A loop's counter starts as its first value and gains
//! an unknown part when the second arrives. A branch that threads disagree on is handed to
//! [`Control`], which says which phis it spoils. Blocks are revisited earliest first, and only
//! their stale instructions are evaluated again.

use std::collections::BTreeSet;

use cfg::{BlockId, Worklist};
use index_vec::{IndexVec, index_vec};
use ptx_parser::{Effects, Inst, InstId, Op, Parameter};
use ssa::{Context, ParamFlow, Phi, Piece, User, ValueId};

use crate::control::Control;
use crate::engine::{Engine, Invocation};
use crate::eval::{Evaluator, Pieces, register_bits};
use crate::lanes::{Lanes, Spread};
use crate::slice::Slice;
use crate::values::Values;
use crate::{Site, Uniformity};

pub struct Summary {
    pub values: Values,
    pub control: Control,
    pub returned: Pieces,
    pub budget_exhausted: bool,
}

/// How often each block may be visited on average, and the steps allowed besides. Values that are
/// handed from register to register need a round of their loop for each.
const VISITS: usize = 64;
const BASE_STEPS: usize = 1 << 17;
/// A phi with more inputs than this is wide.
const WIDE_PHI: usize = 32;

struct Solver<'s, 'p> {
    engine: &'s mut Engine<'p>,
    context: &'p Context<'p>,
    slice: &'s Slice,
    invocation: &'s Invocation,
    values: Values,
    control: Control,
    stale: IndexVec<InstId, bool>,
    /// By position in the block order.
    queue: Worklist,
    /// Blocks whose wide phis have a new input. They wait until nothing else is left, so that they
    /// are not merged again for each.
    postponed: BTreeSet<BlockId>,
    steps_left: usize,
}

impl Summary {
    pub fn new<'p>(
        engine: &mut Engine<'p>,
        context: &'p Context<'p>,
        slice: &Slice,
        invocation: &Invocation,
    ) -> Self {
        let flow = context.flow();
        let mut solver = Solver {
            engine,
            context,
            slice,
            invocation,
            values: Values::new(context.ssa().value_count(), slice.needed_count),
            control: Control::new(flow, invocation.control),
            stale: index_vec![true; context.body.len()],
            queue: Worklist::new(flow.loops.order().len()),
            postponed: BTreeSet::new(),
            steps_left: BASE_STEPS
                + VISITS * (context.body.len() + context.ssa().phi_input_count()),
        };
        (0..flow.loops.order().len()).for_each(|position| solver.queue.insert(position));
        solver.bind_register_parameters();
        while let Some(block) = solver
            .queue
            .pop_first()
            .map(|at| flow.loops.order()[at])
            .or_else(|| solver.postponed.pop_first())
        {
            solver.visit(block);
        }
        let returned = solver.returned();
        let budget_exhausted = solver.steps_left == 0 || solver.control.has_given_up();
        Self { values: solver.values, control: solver.control, returned, budget_exhausted }
    }
}

impl<'p> Solver<'_, 'p> {
    fn evaluator(&mut self, block: BlockId) -> Evaluator<'_> {
        self.engine.evaluator(
            self.context,
            self.invocation,
            &self.values,
            None,
            self.control.reached(block),
        )
    }

    fn bind_register_parameters(&mut self) {
        let mut entries = self.context.ssa().parameters().iter();
        for (parameter, index) in self.context.body.parameters.iter().zip(0..) {
            let Parameter::Registers(registers) = parameter else { continue };
            let given = self
                .invocation
                .arguments
                .iter()
                .find(|(piece, _)| *piece == Piece::register(index));
            for (&reg, &entry) in registers.iter().zip(&mut entries) {
                let any = self.engine.tables.spread_of(Uniformity::Divergent, None);
                let bits = register_bits(self.context, reg);
                let value = match given {
                    Some(&(_, value)) if registers.len() == 1 && bits > 1 => value,
                    _ => Lanes::any(bits, any),
                };
                self.values.set(entry, Some(&value));
            }
        }
    }

    fn enqueue(&mut self, block: BlockId) {
        if let Some(position) = self.context.flow().loops.position(block) {
            self.queue.insert(position);
        }
    }

    fn visit(&mut self, block: BlockId) {
        let (context, slice) = (self.context, self.slice);
        let (flow, ssa) = (context.flow(), context.ssa());
        self.steps_left = self.steps_left.saturating_sub(slice.steps[block].len());
        for phi in ssa.phis(block).filter(|phi| slice.needed[phi.value]) {
            self.steps_left = self.steps_left.saturating_sub(phi.inputs.len());
            let merged = self.merge(block, phi);
            self.set(block, phi.value, merged.as_ref());
        }
        for inst in slice.steps[block].iter().map(|&id| context.inst(id)) {
            let is_needed = || ssa.defs(inst).iter().any(|&value| slice.needed[value]);
            // A result's load does not use the arguments, so it is never told that they changed.
            let call =
                (inst.op() == Op::Ld).then(|| context.param_flow().result_load(inst.id)).flatten();
            if (std::mem::take(&mut self.stale[inst.id]) || call.is_some()) && is_needed() {
                self.evaluate(block, inst, call.map(|(call, _)| context.inst(call)));
            }
        }
        if let Some(branch) = flow.cfg.terminator(&context.body, block) {
            let mut evaluator = self.evaluator(block);
            let conditions = [
                evaluator.guard(branch),
                (branch.op() == Op::BrxIdx).then(|| evaluator.operand(branch, 0)),
            ];
            let level =
                conditions.iter().flatten().map(|value| self.engine.tables.uniformity(value)).max();
            self.control.split(flow, block, level.unwrap_or(Uniformity::Block));
        }
        while let Some(block) = self.control.stale_phis.pop() {
            self.enqueue(block);
        }
        while let Some(block) = self.control.stale_effects.pop() {
            for &id in slice.steps[block]
                .iter()
                .filter(|&&id| context.inst(id).op().effects() != Effects::PURE)
            {
                self.stale[id] = true;
                self.enqueue(block);
            }
        }
    }

    fn evaluate(&mut self, block: BlockId, inst: Inst<'p>, call: Option<Inst<'p>>) {
        let callee = call.and_then(|call| {
            let invocation = Invocation::of(&mut self.evaluator(block), call)?;
            self.engine.callee_summary(&invocation)
        });
        let results =
            self.evaluator(block).results(inst, callee.as_ref().map(|callee| &callee.returned));
        let in_step = if inst.op().effects() == Effects::PURE {
            Uniformity::Block
        } else {
            self.control.in_step(self.context.flow(), block)
        };
        // What an unneeded result keeps under a guard was not evaluated.
        let defs = self.context.ssa().defs(inst).iter().zip(&results);
        for (&value, result) in defs.filter(|&(&value, _)| self.slice.needed[value]) {
            if in_step == Uniformity::Block {
                self.set(block, value, Some(result));
            } else {
                let blurred = self.engine.blur(self.context, value, *result, in_step);
                self.set(block, value, Some(&blurred));
            }
        }
    }

    fn merge(&mut self, block: BlockId, phi: &Phi) -> Option<Lanes> {
        let (context, flow) = (self.context, self.context.flow());
        let bits = register_bits(context, context.ssa()[phi.value].reg);
        if self.steps_left == 0 && flow.loops.headed_by(block).is_some() {
            return Some(Lanes::any(
                bits,
                self.engine.tables.spread_of(Uniformity::Divergent, None),
            ));
        }
        let choice = self.engine.tables.spread_of(self.control.choice(flow, block, phi), None);
        let mut merged: Option<Lanes> = None;
        for &(_, input) in &phi.inputs {
            let Some(&value) = self.values.get(input) else { continue };
            let value =
                self.engine.blur(context, input, value, self.control.timing(context, block, input));
            merged =
                Some(merged.map_or(value, |earlier| {
                    self.engine.tables.either(bits, earlier, value, choice)
                }));
        }
        // Every cycle passes through a header, so never going back there is enough to end.
        match (self.values.get(phi.value).copied(), merged) {
            (Some(old), Some(new)) if old != new && flow.loops.headed_by(block).is_some() => {
                let mut widened = self.engine.tables.either(bits, old, new, Spread::NONE);
                if !old.unknown.is_none() {
                    widened.possible =
                        if widened.possible & !old.possible != 0 { u64::MAX } else { old.possible };
                    widened.unknown.source = old
                        .unknown
                        .source
                        .filter(|_| old.unknown.varies() == widened.unknown.varies())
                        .or(widened.unknown.source);
                }
                Some(widened)
            }
            _ => merged,
        }
    }

    fn set(&mut self, current: BlockId, value: ValueId, new: Option<&Lanes>) {
        if !self.values.set(value, new) {
            return;
        }
        let (ssa, cfg) = (self.context.ssa(), &self.context.flow().cfg);
        for &user in &self.slice.users[value] {
            match user {
                User::Inst(id) => {
                    self.stale[id] = true;
                    // In this block, every use is still to come.
                    if cfg.block_of(id) != current {
                        self.enqueue(cfg.block_of(id));
                    }
                }
                User::Phi(id) => match ssa[ssa[id].value].block {
                    header
                        if ssa[id].inputs.len() > WIDE_PHI
                            && self.context.flow().loops.headed_by(header).is_some() =>
                    {
                        _ = self.postponed.insert(header)
                    }
                    block => self.enqueue(block),
                },
            }
        }
    }

    /// The pieces of the results that every return path stores whole.
    fn returned(&mut self) -> Pieces {
        let (context, flow) = (self.context, self.context.flow());
        let mut stored: Vec<(Piece, Option<Lanes>)> = Vec::new();
        for &(store, index) in context.param_flow().result_stores().unwrap_or_default() {
            let (store, block) = (context.inst(store), flow.cfg.block_of(store));
            let is_last_word = flow.loops.depth(block) == 0 && store.guard().is_none();
            for (piece, operand) in ParamFlow::pieces(store, index) {
                let value = self.evaluator(block).value(store, operand);
                let source = Some(Site { function: context.id(), inst: store.id });
                let choice = flow
                    .loops
                    .order()
                    .iter()
                    .map(|&block| self.control.branch(block))
                    .max()
                    .unwrap_or(Uniformity::Block);
                let choice = self.engine.tables.spread_of(choice, source);
                let mut merged = Some(value).filter(|_| is_last_word);
                for (other, earlier) in
                    stored.extract_if(.., |(other, _)| other.overlaps(piece)).collect::<Vec<_>>()
                {
                    let both = merged.zip(earlier).filter(|_| other == piece);
                    merged = both.map(|(a, b)| {
                        self.engine.tables.either((8 * piece.bytes).clamp(8, 64), a, b, choice)
                    });
                    stored.extend((other != piece).then_some((other, None)));
                }
                stored.push((piece, merged));
            }
        }
        stored.into_iter().filter_map(|(piece, value)| Some((piece, value?))).collect()
    }
}
