//! A kernel and the functions that it can call, decoded once for any number of runs.

mod asynchronous;
pub(crate) mod code;
mod decode;
pub(crate) mod hosted;
mod images;
mod lifetimes;
mod listing;
mod operands;
mod parameters;
mod rejoin;
mod symbols;
mod transfer;

use std::hash::{Hash, Hasher};
use std::ops::Range;

use code::{Action, Callee, Code, Function, Pc, Source, Transfer};
use decode::{Decoder, Execution};
use machine::BlockShape;
pub use parameters::{Field, FieldKind, Parameter};
use ptx_parser::{
    Body, FuncId, FunctionKind, InstId, Module, Op, ParseError, Space, Special, Spelling, Target,
    Tuning,
};
use rustc_hash::FxHashMap;
use symbols::Symbols;

use crate::clusters::ClusterShape;
use crate::host::Linked;
use crate::launch::Launch;
use crate::memory::map::SLOTS_PER_RANK;
use crate::outcome::Site;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error("only a kernel with a body can be run")]
    NotAKernel,
    #[error("32-bit addressing is unsupported")]
    NarrowAddresses,
    #[error("a cluster cannot have the shape {0:?}")]
    ClusterShape([u32; 3]),
    #[error("`{0}` does not fit its state space")]
    TooLarge(String),
    #[error("`{0}` is a variable of another module")]
    Unlinked(String),
}

#[derive(Clone, Debug)]
pub(crate) struct SharedArray {
    pub name: String,
    /// `None` for the one array that the launch sizes.
    pub bytes: Option<u32>,
    pub alignment: u32,
    /// Of the dynamic array: how far its first name lies before the bytes that the launch gives.
    pub lead_bytes: u32,
    /// It is the driver's, and no part of what the kernel asks for.
    pub is_reserved: bool,
}

impl SharedArray {
    pub fn bytes_in(&self, launch: &Launch) -> u32 {
        self.bytes.unwrap_or(self.lead_bytes.saturating_add(launch.dynamic_shared))
    }
}

/// The addresses set aside for a global or constant variable.
pub(crate) struct NamedRange {
    pub name: String,
    pub range: Range<u64>,
    pub bytes: Option<u64>,
    pub is_initialised: bool,
}

/// A kernel that is ready to run. It borrows nothing from its module.
pub struct Program {
    parameters: Vec<Parameter>,
    pub(crate) target: Target,
    pub(crate) tuning: Tuning,
    pub(crate) cluster: ClusterShape,
    /// Whether shared addresses carry their block's rank.
    pub(crate) uses_clusters: bool,
    pub(crate) uses_wgmma: bool,
    /// Whether any instruction could make a loop seem to wait.
    pub(crate) may_poll: bool,
    pub(crate) code: Code,
    /// For each instruction. The return that ends a function has the id after the last.
    pub(crate) sites: Vec<Site>,
    /// A hash of each instruction's text, without its spacing.
    pub(crate) fingerprints: Vec<u64>,
    /// The opcode of each instruction that is in the text.
    pub(crate) spellings: Vec<Option<Spelling>>,
    /// The kernel comes first.
    pub(crate) callees: Vec<Callee>,
    /// Which of those is at each address.
    addresses: FxHashMap<u64, usize>,
    pub(crate) shared_arrays: Vec<SharedArray>,
    pub(crate) globals: Vec<NamedRange>,
    pub(crate) initial_memory: Vec<(u64, Vec<u8>)>,
    /// The most rows that one instruction reads or writes.
    pub(crate) widest: usize,
}

impl Program {
    pub fn new(module: &Module, kernel: FuncId) -> Result<Self, LoadError> {
        Self::decode(module, kernel, Execution::Fast, None)
    }

    /// For launches that are [hosted](Launch::hosted).
    pub fn linked(module: &Module, kernel: FuncId, linked: Linked<'_>) -> Result<Self, LoadError> {
        Self::decode(module, kernel, Execution::Fast, Some(linked))
    }

    /// As [`new`](Self::new), with every instruction executed in the plain way. It is many times slower
    /// and gives the same runs, which is how the tests judge the faster ways.
    pub fn plain(module: &Module, kernel: FuncId) -> Result<Self, LoadError> {
        Self::decode(module, kernel, Execution::Plain, None)
    }

    fn decode(
        module: &Module,
        kernel: FuncId,
        execution: Execution,
        linked: Option<Linked<'_>>,
    ) -> Result<Self, LoadError> {
        let header = &module.functions[kernel];
        if header.kind != FunctionKind::Kernel || header.body.is_none() {
            return Err(LoadError::NotAKernel);
        }
        if module.address_bits != 64 {
            return Err(LoadError::NarrowAddresses);
        }
        let bodies = symbols::reachable(module, kernel, linked.is_some())?;
        let symbols = Symbols::new(module, &bodies, linked)?;
        let mut tuning = header.tuning.clone();
        tuning.required_cluster = tuning.required_cluster.or(linked.and_then(|it| it.cluster));
        let extents = tuning.required_cluster.unwrap_or(ClusterShape::SINGLE.0);
        let cluster = ClusterShape::new(extents).ok_or(LoadError::ClusterShape(extents))?;
        let names_ranks =
            |body: &Body| body.insts().any(|it| matches!(it.op(), Op::Mapa | Op::Getctarank));
        let uses_clusters = cluster != ClusterShape::SINGLE || bodies.iter().any(names_ranks);
        if uses_clusters && let Some(array) = symbols.shared_arrays.get(SLOTS_PER_RANK - 1) {
            return Err(LoadError::TooLarge(array.name.clone()));
        }
        let mut decoder =
            Decoder::new(module, &symbols, uses_clusters, execution, linked.is_some());
        let (mut sites, mut fingerprints, mut callees) = (Vec::new(), Vec::new(), Vec::new());
        let mut spellings = Vec::new();
        for (body, &frame) in bodies.iter().zip(&symbols.frames) {
            let (function, declared) = (body.function, &module.functions[body.function]);
            callees.push(match (declared.body, declared.name) {
                (None, "vprintf") => Callee::Printf,
                (None, "__assertfail") => Callee::AssertFail,
                // Another kernel's address is only good for a launch from the device.
                _ if declared.body.is_none()
                    || (function != kernel && declared.kind == FunctionKind::Kernel) =>
                {
                    Callee::Undefined(declared.name.into())
                }
                _ => {
                    for inst in body.insts() {
                        sites.push(Site { function, inst: inst.id, line: inst.line() });
                        fingerprints.push(fingerprint(&module.text[inst.span().range()]));
                        spellings.push(Some(inst.spelling().clone()));
                    }
                    let line = body.insts().next_back().map_or(declared.line, |last| last.line());
                    sites.push(Site { function, inst: InstId::new(body.len()), line });
                    fingerprints.push(0);
                    spellings.push(None);
                    Callee::Defined(decoder.function(body, frame, function == kernel))
                }
            });
        }
        let code = decoder.code;
        let rows = |instruction: &code::Instruction| match &instruction.action {
            Action::Compute(compute) => compute.sources.max(compute.results),
            _ => instruction.sources.len().max(instruction.targets.len()),
        };
        Ok(Self {
            parameters: parameters::describe(module, &symbols, &bodies[0]),
            target: module.target,
            tuning,
            cluster,
            uses_clusters,
            uses_wgmma: spellings.iter().flatten().any(|it| it.op == Op::WgmmaMmaAsync),
            may_poll: code.instructions.iter().any(|it| may_poll(&it.action)),
            // Spare rows let an instruction look at an optional operand that it does not have,
            // and the last holds the undefined value.
            widest: code.instructions.iter().map(rows).max().unwrap_or(0) + 3,
            code,
            sites,
            fingerprints,
            spellings,
            callees,
            addresses: bodies
                .iter()
                .filter_map(|body| symbols.function(body.function))
                .zip(0..)
                .collect(),
            shared_arrays: symbols.shared_arrays,
            globals: symbols.globals,
            initial_memory: symbols.initial_memory,
        })
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The shape of `.reqntid`.
    pub fn required_block(&self) -> Option<BlockShape> {
        self.tuning.required_threads.and_then(BlockShape::new)
    }

    /// The shape of `.reqnctapercluster`, in blocks.
    pub fn cluster_shape(&self) -> Option<[u32; 3]> {
        self.tuning.required_cluster
    }

    /// Whether the kernel looks for the workspace that only a cooperative launch has.
    pub fn is_cooperative(&self) -> bool {
        self.reads(Special::Environment(2))
    }

    /// Whether the kernel's directives let it be launched with this shape.
    pub fn allows(&self, block: BlockShape) -> bool {
        self.tuning.required_threads.is_none_or(|required| required == block.extents())
            && self.tuning.thread_limit().is_none_or(|limit| block.threads() <= limit)
    }

    /// Whether it can call `malloc` or `free`.
    pub fn uses_heap(&self) -> bool {
        let is_of_heap = |name: &str| name == "malloc" || name == "free";
        self.callees.iter().any(|it| matches!(it, Callee::Undefined(name) if is_of_heap(name)))
    }

    /// Whether it has an atomic that the host's may meet.
    pub fn has_system_atomics(&self) -> bool {
        let mut spellings = self.spellings.iter().flatten();
        spellings.any(|it| matches!(it.op, Op::Atom | Op::Red) && it.has_word("sys"))
    }

    pub fn uses_shared_memory(&self) -> bool {
        self.shared_arrays.iter().any(|array| !array.is_reserved)
    }

    pub fn uses_dynamic_shared(&self) -> bool {
        self.shared_arrays.iter().any(|array| array.bytes.is_none())
    }

    pub fn static_shared_bytes(&self) -> u64 {
        self.shared_arrays
            .iter()
            .filter(|array| !array.is_reserved)
            .filter_map(|array| array.bytes)
            .map(u64::from)
            .sum()
    }

    pub(crate) fn kernel(&self) -> &Function {
        match &self.callees[0] {
            Callee::Defined(function) => function,
            _ => unreachable!("the kernel was checked to have a body"),
        }
    }

    /// In the order of their code.
    pub(crate) fn functions(&self) -> impl Iterator<Item = &Function> {
        self.callees.iter().filter_map(|callee| match callee {
            Callee::Defined(function) => Some(function),
            _ => None,
        })
    }

    pub(crate) fn pc_of(&self, site: Site) -> Option<Pc> {
        self.sites.iter().position(|&own| own == site).map(|pc| pc as Pc)
    }

    pub(crate) fn op(&self, pc: Pc) -> Op {
        self.spellings[pc as usize].as_ref().map_or(Op::Ret, |spelling| spelling.op)
    }

    pub(crate) fn opcode(&self, pc: Pc) -> &str {
        self.spellings[pc as usize].as_ref().map_or("ret", |spelling| &spelling.text)
    }

    pub(crate) fn callee(&self, address: u64) -> Option<&Callee> {
        Some(&self.callees[*self.addresses.get(&address)?])
    }

    pub(crate) fn reads(&self, wanted: Special) -> bool {
        self.code
            .sources
            .iter()
            .any(|source| matches!(source, Source::Special(special) if *special == wanted))
    }

    /// Whether it has the kind of load that a spin wait makes.
    pub(crate) fn polls(&self) -> bool {
        let mut actions = self.code.instructions.iter().map(|instruction| &instruction.action);
        actions.any(
            |action| matches!(action, Action::Transfer(Transfer::Load(access)) if access.polls),
        )
    }

    /// Whether an instruction is in the text, rather than the return added after a function.
    pub(crate) fn is_written(&self, pc: Pc) -> bool {
        let function = self.sites[pc as usize].function;
        self.sites.get(pc as usize + 1).is_some_and(|next| next.function == function)
    }

    /// The state space of a memory instruction, which is `Some(None)` for a generic one.
    pub(crate) fn space_of(&self, pc: Pc) -> Option<Option<Space>> {
        let Action::Transfer(transfer) = &self.code.instructions[pc as usize].action else {
            return None;
        };
        Some(match transfer {
            Transfer::Load(access) | Transfer::Store(access) | Transfer::Atomic(access, _) => {
                access.space
            }
            Transfer::Bulk(bulk) => bulk.space,
            Transfer::Wgmma(_) => Some(Space::Shared),
            Transfer::Surface(surface) => surface.access.space,
            Transfer::Hosted(_) => Some(Space::Global),
            Transfer::AsyncCopy { space, .. }
            | Transfer::Matrices { space, .. }
            | Transfer::Tile { space, .. } => *space,
        })
    }

    /// Whether an instruction is known from its text to access shared memory.
    pub(crate) fn names_shared(&self, pc: Pc) -> bool {
        let is_matrix = matches!(
            self.code.instructions[pc as usize].action,
            Action::Transfer(Transfer::Matrices { .. })
        );
        is_matrix || matches!(self.space_of(pc), Some(Some(Space::Shared | Space::SharedCluster)))
    }
}

fn may_poll(action: &Action) -> bool {
    match action {
        Action::Transfer(Transfer::Load(access)) => access.polls,
        Action::Transfer(Transfer::Atomic(..) | Transfer::Surface(_)) => true,
        Action::Mbarrier { .. } => true,
        _ => false,
    }
}

fn fingerprint(text: &[u8]) -> u64 {
    let mut hasher = rustc_hash::FxHasher::default();
    text.iter().filter(|byte| !byte.is_ascii_whitespace()).for_each(|byte| byte.hash(&mut hasher));
    hasher.finish()
}
