//! Runs the analyses over one kernel and the functions that it calls.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use ptx_parser::{FuncId, FunctionKind, Inst, Operand};
use rustc_hash::FxHashMap;
use ssa::{Context, ValueId};

use crate::eval::{Evaluator, Pieces, register_bits};
use crate::lanes::{Lanes, Mask, Tables};
use crate::measure::Meter;
use crate::merging::Merges;
use crate::slice::Slice;
use crate::summary::Summary;
use crate::values::Values;
use crate::workspace::Workspace;
use crate::{Detail, Facts, Launch, Program, Uniformity, walk};

/// Calls nested deeper than this are analysed without their arguments.
const DEEPEST_CALL: usize = 24;
/// Instructions that may be spent on each kernel's loop iterations and call contexts, besides
/// [`STEPS_PER_INSTRUCTION`].
const BASE_STEPS: usize = 30_000;
const STEPS_PER_INSTRUCTION: usize = 6;

/// A function with what is known of one way of calling it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Invocation {
    pub function: FuncId,
    pub arguments: Pieces,
    /// How far the threads agree on making the call.
    pub control: Uniformity,
}

impl Invocation {
    /// `None` for an indirect call.
    pub fn of(evaluator: &mut Evaluator<'_>, call: Inst<'_>) -> Option<Self> {
        let Operand::Function(function) = call.call()?.target else { return None };
        let guard = evaluator
            .guard(call)
            .map_or(Uniformity::Block, |guard| evaluator.tables.uniformity(&guard));
        Some(Self {
            function,
            arguments: evaluator.call_arguments(call),
            control: evaluator.control.max(guard),
        })
    }
}

/// What does not depend on how a function is called.
pub struct Prepared {
    pub slice: Slice,
    pub merges: Merges,
}

pub struct Engine<'p> {
    pub program: &'p Program<'p>,
    root: &'p Context<'p>,
    pub launch: &'p Launch,
    pub detail: Detail,
    pub tables: Tables,
    pub meter: Meter,
    pub judged: FxHashMap<walk::Judged, crate::BranchFacts>,
    pub facts: BTreeMap<FuncId, Facts>,
    /// Functions that are called in a way that was not followed.
    pub unfollowed: BTreeSet<FuncId>,
    pub steps_left: usize,
    pub depth: usize,
    /// The walk is in a cycle where it cannot tell which of the threads run together.
    pub is_flat: bool,
    prepared: FxHashMap<FuncId, Rc<Prepared>>,
    summaries: FxHashMap<Invocation, Rc<Summary>>,
}

/// Analyses `root` as launched or, for a device function, as called with any arguments. Gives the
/// facts of every function that can run under it. Under a device function, those that others can
/// call too may lack some executions, since they have to be analysed as roots themselves.
pub fn analyze(
    program: &Program<'_>,
    root: &Context<'_>,
    launch: &Launch,
    detail: Detail,
) -> BTreeMap<FuncId, Facts> {
    let Workspace { tables, meter, judged } = program.workspaces.take(launch.shape);
    let mut engine = Engine {
        program,
        root,
        launch,
        detail,
        tables,
        meter,
        judged,
        facts: BTreeMap::new(),
        unfollowed: BTreeSet::from([root.id()]),
        steps_left: (BASE_STEPS + STEPS_PER_INSTRUCTION * root.body.len())
            * if detail.samples { 8 } else { 1 },
        depth: 0,
        is_flat: false,
        prepared: FxHashMap::default(),
        summaries: FxHashMap::default(),
    };
    let mut done = BTreeSet::new();
    while let Some(function) = engine.unfollowed.pop_first() {
        let Some(context) = engine.context(function).filter(|_| done.insert(function)) else {
            continue;
        };
        // Each function of a long exported chain would otherwise walk all the rest of it.
        let calls = &program.calls;
        if function != root.id()
            && root.function().kind == FunctionKind::Device
            && calls.has_unseen_callers(function)
            && !calls.is_recursive(function)
        {
            engine.facts.entry(function).or_default();
            continue;
        }
        let is_kernel = context.function().kind == FunctionKind::Kernel;
        let control = if is_kernel { Uniformity::Block } else { Uniformity::Divergent };
        let invocation = Invocation { function, arguments: Pieces::new(), control };
        let summary = engine.summary(context, &invocation);
        walk::function(&mut engine, context, &invocation, &summary, Mask::ALL, 1.0);
    }
    let Engine { tables, meter, judged, facts, .. } = engine;
    program.workspaces.give_back(Workspace { tables, meter, judged });
    facts
}

impl<'p> Engine<'p> {
    /// `None` for a function without a body.
    pub fn context(&self, function: FuncId) -> Option<&'p Context<'p>> {
        if function == self.root.id() {
            Some(self.root)
        } else {
            self.program.device_function(function)
        }
    }

    pub fn prepared(&mut self, context: &Context<'_>) -> Rc<Prepared> {
        let prepare = || {
            Rc::new(Prepared {
                slice: Slice::new(context, self.detail.every_value),
                merges: Merges::new(context),
            })
        };
        self.prepared.entry(context.id()).or_insert_with(prepare).clone()
    }

    #[inline]
    pub fn evaluator<'e>(
        &'e mut self,
        context: &'e Context<'e>,
        invocation: &'e Invocation,
        values: &'e Values,
        refined: Option<&'e Values>,
        control: Uniformity,
    ) -> Evaluator<'e> {
        Evaluator {
            tables: &mut self.tables,
            context,
            launch: self.launch,
            arguments: &invocation.arguments,
            values,
            refined,
            control,
        }
    }

    fn summary(&mut self, context: &'p Context<'p>, invocation: &Invocation) -> Rc<Summary> {
        if let Some(summary) = self.summaries.get(invocation) {
            return summary.clone();
        }
        let prepared = self.prepared(context);
        self.depth += 1;
        let summary = Rc::new(Summary::new(self, context, &prepared.slice, invocation));
        self.depth -= 1;
        self.summaries.insert(invocation.clone(), summary.clone());
        summary
    }

    /// `None` where the call is not followed: it is external, recursive or too costly.
    pub fn callee_summary(&mut self, invocation: &Invocation) -> Option<Rc<Summary>> {
        let callee = self.program.device_function(invocation.function)?;
        if self.program.calls.is_recursive(invocation.function) || self.depth >= DEEPEST_CALL {
            return None;
        }
        self.steps_left = self.steps_left.checked_sub(callee.body.len() + 1)?;
        Some(self.summary(callee, invocation))
    }

    /// The value as seen by threads that computed it at different times.
    #[inline]
    pub fn blur(
        &mut self,
        context: &Context<'_>,
        id: ValueId,
        value: Lanes,
        timing: Uniformity,
    ) -> Lanes {
        if timing == Uniformity::Block {
            return value;
        }
        let when = self.tables.spread_of(timing, None);
        self.tables.either(register_bits(context, context.ssa()[id].reg), value, value, when)
    }
}
