//! Addresses that reach a callee through `.param` variables.

use ptx_parser::{Inst, InstId, Linkage, Op, Operand, Parameter, Reg, Space, VarId};
use rustc_hash::{FxHashMap, FxHashSet};
use ssa::{Context, ParamFlow};

use super::Tracer;
use super::origin::Origin;

pub struct Arguments {
    /// For each function, the calls of it: the caller's index and the instruction.
    calls: Vec<Vec<(usize, InstId)>>,
    /// The `st.param`s whose value is read by the callee's `ld.param`s and by nothing else.
    followed: FxHashSet<(usize, InstId)>,
}

/// How the instructions of a function name one `.param` variable.
#[derive(Clone, Copy, Default)]
struct Mentions {
    loads: u32,
    stores: u32,
    others: u32,
}

fn mentions(context: &Context<'_>) -> FxHashMap<VarId, Mentions> {
    let mut all = FxHashMap::<VarId, Mentions>::default();
    for inst in context.body.insts() {
        for operand in (0..inst.operands().len()).flat_map(|index| inst.elements(index)) {
            let Some(id) = operand.variable() else { continue };
            let counts = all.entry(id).or_default();
            let is_direct = matches!(operand, Operand::Address(..))
                && inst.spelling().space() == Some(Space::Param);
            match inst.op() {
                Op::Ld if is_direct => counts.loads += 1,
                Op::St if is_direct => counts.stores += 1,
                _ => counts.others += 1,
            }
        }
    }
    all
}

impl Arguments {
    pub fn new(functions: &[&Context<'_>]) -> Self {
        let mut arguments =
            Self { calls: vec![Vec::new(); functions.len()], followed: FxHashSet::default() };
        if functions.len() == 1 && !functions[0].body.has_op(|op| op == Op::Call) {
            return arguments;
        }
        let index_of: FxHashMap<_, _> =
            functions.iter().map(|context| context.id()).zip(0..).collect();
        let mentions: Vec<_> = functions.iter().map(|context| mentions(context)).collect();
        let of = |function: usize, id| mentions[function].get(&id).copied().unwrap_or_default();
        for (caller, context) in functions.iter().enumerate() {
            for inst in context.reachable_insts() {
                let Some(call) = inst.call() else { continue };
                let Operand::Function(target) = call.target else { continue };
                let Some(&callee) = index_of.get(&target) else { continue };
                let called: &Context<'_> = functions[callee];
                arguments.calls[callee].push((caller, inst.id));
                // The linker may put another body in a weak function's place.
                if called.function().linkage == Linkage::Weak {
                    continue;
                }
                for &(store, index) in context.param_flow().argument_stores(inst.id) {
                    let sent = call.arguments[index as usize].variable().map(|id| of(caller, id));
                    let received = match called.body.parameters.get(index as usize) {
                        Some(&Parameter::Variable(id)) => Some(of(callee, id)),
                        _ => None,
                    };
                    if sent.is_some_and(|sent| (sent.loads, sent.others) == (0, 1))
                        && received
                            .is_some_and(|received| (received.stores, received.others) == (0, 0))
                    {
                        arguments.followed.insert((caller, store));
                    }
                }
            }
        }
        arguments
    }

    pub fn has_calls(&self) -> bool {
        self.calls.iter().any(|calls| !calls.is_empty())
    }

    pub fn follows(&self, function: usize, store: InstId) -> bool {
        self.followed.contains(&(function, store))
    }
}

impl Tracer<'_> {
    /// If `load` reads a device function's parameter, the origin of what it puts in `reg`.
    pub(super) fn argument(&self, function: usize, load: Inst<'_>, reg: Reg) -> Option<Origin> {
        let calls = &self.arguments.calls[function];
        if load.op() != Op::Ld || calls.is_empty() {
            return None;
        }
        let index = self.functions[function].param_flow().input_load(load)?;
        let (wanted, _) =
            ParamFlow::pieces(load, index).find(|&(_, to)| to == Operand::Reg(reg))?;
        // A function that can be called unseen is also a root, where it may be given anything.
        let mut origin = if function == 0 { Origin::Plain } else { Origin::Undefined };
        for &(caller, call) in calls {
            let context = self.functions[caller];
            let mut is_set = false;
            for &(store, index) in context.param_flow().argument_stores(call) {
                let store = context.inst(store);
                for (piece, operand) in
                    ParamFlow::pieces(store, index).filter(|(piece, _)| piece.overlaps(wanted))
                {
                    let sent = self.origin(caller, store, operand);
                    let is_whole = piece == wanted && piece.bytes >= 4 && store.guard().is_none();
                    origin = origin.join(&if is_whole { sent } else { sent.spoiled() });
                    is_set = true;
                }
            }
            if !is_set {
                origin = origin.join(&Origin::Plain);
            }
        }
        Some(origin)
    }
}
