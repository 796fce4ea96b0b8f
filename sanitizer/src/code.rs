//! What each instruction means to the sanitizer, read once from its spelling.

use std::sync::OnceLock;

use emulator::events::{Input, Listed};
use emulator::{Program, ShuffleMode};
use ptx_parser::{FuncId, Op, Space, Spelling};
use rustc_hash::FxHashSet;

use crate::order::{Group, Scope, Side};
use crate::overflow::{self, Indexing};
use crate::values::routine::Routine;

/// A program's instructions, ready for any number of runs.
pub struct Code<'p> {
    pub(crate) program: &'p Program,
    pub(crate) listing: Vec<Listed<'p>>,
    pub(crate) meanings: Vec<Meaning>,
    pub(crate) indexing: Indexing,
    /// For the instructions that concern no check but that of values.
    pub(crate) routines: Vec<Option<Routine>>,
    pub(crate) is_plain: bool,
    /// The registers that anything but an `ld` writes, each with its function.
    computed: OnceLock<FxHashSet<(FuncId, u32)>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Meaning {
    pub flow: Flow,
    pub sync: Option<Synchronises>,
    /// Of a load, a store or an atomic that other threads may see while it runs.
    pub strength: Option<Strength>,
    /// Whether its last input is a member mask.
    pub is_masked: bool,
    /// Whether it is a branch that decides how long a loop goes on.
    pub steers_loop: bool,
}

/// How an instruction's inputs reach its results.
#[derive(Clone, Copy)]
pub(crate) enum Flow {
    /// Each lane's results come from its own inputs.
    WithinLane,
    /// The same for `div` and `rem` of integers of this many bits.
    Divides {
        bits: u32,
    },
    /// `selp`.
    Select,
    Shuffle(ShuffleMode),
    /// Any lane's input may reach any lane's result.
    AcrossLanes,
    /// `ld` and `st`, with the size of each element.
    Elements {
        bytes: u32,
    },
    /// An atomic, or the load or store of a matrix.
    Opaque,
    /// From one memory to another.
    Copy,
    /// The results are made-up contents.
    Texture,
    /// It decides where threads go, or whom they wait for.
    Steers,
}

/// What an instruction does for the order of memory, where no other event says so.
#[derive(Clone, Copy)]
pub(crate) enum Synchronises {
    WarpBarrier,
    /// It passes a barrier of the block.
    BlockBarrier,
    ClusterWait,
    Fence {
        scope: Scope,
        acquires: bool,
        releases: bool,
    },
    /// `None` for both.
    ProxyFence(Option<Side>),
    /// A `wgmma.mma_async`.
    Product,
    Commit(Group),
    /// For all but as many groups as its input says.
    Wait {
        group: Group,
        only_for_reads: bool,
    },
    WaitForAllCopies,
}

#[derive(Clone, Copy)]
pub(crate) struct Strength {
    pub scope: Scope,
    pub acquires: bool,
    pub releases: bool,
    pub is_volatile: bool,
    /// A load whose value decides whether a loop spins again, or whether a fence follows.
    pub is_flag: bool,
    pub is_result_used: bool,
}

impl<'p> Code<'p> {
    pub fn new(program: &'p Program) -> Self {
        let listing = program.listing();
        let read = registers_read(&listing);
        let steering = loop_branches(&listing).into_iter().enumerate();
        let meanings: Vec<_> = steering
            .map(|(pc, steers_loop)| Meaning { steers_loop, ..meaning(&listing, pc, &read) })
            .collect();
        let indexing = overflow::find_indexing(&listing);
        // While a `wgmma` runs, any instruction may be an early use of its result.
        let has_wgmma = listing.iter().any(|listed| op_of(listed) == Op::WgmmaMmaAsync);
        let routine = |pc: usize| {
            let is_special = has_wgmma || indexing.is_involved[pc] || meanings[pc].sync.is_some();
            Routine::of(&listing[pc], &meanings[pc]).filter(|_| !is_special)
        };
        let routines = (0..listing.len()).map(routine).collect();
        Self {
            program,
            listing,
            meanings,
            indexing,
            routines,
            is_plain: false,
            computed: OnceLock::new(),
        }
    }

    /// As [`new`](Self::new), but every instruction and each lane of every access is checked on its own.
    /// It is slower and finds the same, which is how the tests judge the faster ways.
    pub fn plain(program: &'p Program) -> Self {
        let mut code = Self { is_plain: true, ..Self::new(program) };
        code.routines.fill_with(|| None);
        code
    }

    /// What [`Act::pc`](crate::Act::pc) indexes.
    pub fn listing(&self) -> &[Listed<'p>] {
        &self.listing
    }

    pub fn op(&self, pc: u32) -> Op {
        op_of(&self.listing[pc as usize])
    }

    pub(crate) fn result_is_used(&self, pc: u32) -> bool {
        self.meanings[pc as usize].strength.is_some_and(|it| it.is_result_used)
    }

    /// Whether an input of the instruction can only hold what was loaded, unchanged.
    pub(crate) fn is_only_loaded(&self, pc: u32, input: &Input) -> bool {
        let computed = self.computed.get_or_init(|| {
            let mut computed = FxHashSet::default();
            for listed in self.listing.iter().filter(|it| op_of(it) != Op::Ld) {
                computed
                    .extend(listed.results.iter().flatten().map(|&it| (listed.site.function, it)));
            }
            computed
        });
        let function = self.listing[pc as usize].site.function;
        matches!(*input, Input::Register(it) if !computed.contains(&(function, it)))
    }

    pub(crate) fn has_word(&self, pc: u32, word: &str) -> bool {
        self.listing[pc as usize].spelling.is_some_and(|spelling| spelling.has_word(word))
    }
}

pub(crate) fn op_of(listed: &Listed<'_>) -> Op {
    listed.spelling.map_or(Op::Ret, |spelling| spelling.op)
}

/// Each with its function.
fn registers_read(listing: &[Listed<'_>]) -> FxHashSet<(FuncId, u32)> {
    let mut read = FxHashSet::default();
    for listed in listing {
        let inputs = listed
            .inputs
            .iter()
            .filter_map(|input| if let Input::Register(it) = *input { Some(it) } else { None });
        read.extend(inputs.map(|register| (listed.site.function, register)));
    }
    read
}

/// For each instruction, whether it is a branch back, or out of a loop.
fn loop_branches(listing: &[Listed<'_>]) -> Vec<bool> {
    let mut steers = vec![false; listing.len()];
    // The jumps back that pass over the current instruction, the nearest last.
    let mut around: Vec<std::ops::RangeInclusive<u32>> = Vec::new();
    for (pc, listed) in (0..listing.len() as u32).zip(listing).rev() {
        while around.pop_if(|body| !body.contains(&pc)).is_some() {}
        let Some(target) = listed.target else { continue };
        steers[pc as usize] =
            target <= pc || around.last().is_some_and(|body| target > *body.end());
        around.extend((target <= pc).then_some(target..=pc));
    }
    steers
}

fn meaning(listing: &[Listed<'_>], pc: usize, read: &FxHashSet<(FuncId, u32)>) -> Meaning {
    use Op::*;
    let Some(spelling) = listing[pc].spelling else {
        return Meaning {
            flow: Flow::Steers,
            sync: None,
            strength: None,
            is_masked: false,
            steers_loop: false,
        };
    };
    let is_collective =
        matches!(spelling.op, Shfl | Vote | MatchAny | MatchAll | Redux | Elect | BarWarpSync);
    let with_flag = |strength| Strength {
        is_flag: is_flag(listing, pc),
        is_result_used: listing[pc]
            .results
            .iter()
            .flatten()
            .any(|&it| read.contains(&(listing[pc].site.function, it))),
        ..strength
    };
    Meaning {
        flow: flow(spelling),
        sync: synchronises(spelling),
        strength: strength(spelling).map(with_flag),
        steers_loop: false,
        is_masked: is_collective && spelling.has_word("sync"),
    }
}

fn flow(spelling: &Spelling) -> Flow {
    use Op::*;
    match spelling.op {
        Div | Rem if spelling.is_integer() => {
            Flow::Divides { bits: spelling.ty().map_or(32, |ty| ty.bits()) }
        }
        Selp => Flow::Select,
        Shfl => emulator::shuffle_source(spelling).map_or(Flow::AcrossLanes, Flow::Shuffle),
        Vote | MatchAny | MatchAll | Redux | Movmatrix | Mma | WmmaMma | WgmmaMmaAsync | BarRed => {
            Flow::AcrossLanes
        }
        Ld | Ldu | St => Flow::Elements { bytes: spelling.ty().map_or(4, |ty| ty.bytes()).max(1) },
        Atom | Red | Ldmatrix | Stmatrix | WmmaLoad | WmmaStore | TensormapReplace => Flow::Opaque,
        CpAsync => Flow::Copy,
        Tex | Tld4 | Txq | Suld | Suq => Flow::Texture,
        Bra
        | BrxIdx
        | Call
        | Ret
        | Exit
        | Trap
        | BarSync
        | BarArrive
        | BarWarpSync
        | ClusterArrive
        | ClusterWait
        | CpAsyncBulk
        | CpReduceAsyncBulk
        | CpAsyncBulkTensor
        | CpReduceAsyncBulkTensor
        | MbarrierInit
        | MbarrierExpectTx
        | MbarrierCompleteTx
        | MbarrierArrive
        | MbarrierArriveExpectTx
        | MbarrierArriveDrop
        | MbarrierArriveDropExpectTx
        | MbarrierTestWait
        | MbarrierTryWait => Flow::Steers,
        _ => Flow::WithinLane,
    }
}

fn synchronises(spelling: &Spelling) -> Option<Synchronises> {
    use Op::*;
    let wait = |group| Synchronises::Wait { group, only_for_reads: spelling.has_word("read") };
    Some(match spelling.op {
        BarWarpSync => Synchronises::WarpBarrier,
        BarSync | BarRed => Synchronises::BlockBarrier,
        ClusterWait => Synchronises::ClusterWait,
        Fence | Membar if spelling.has_word("proxy") => {
            let is_async = spelling.words().any(|word| word.starts_with("async"));
            let side = match spelling.space() {
                Some(Space::Global) => Some(Side::Global),
                Some(Space::Shared | Space::SharedCluster) => Some(Side::Shared),
                _ => None,
            };
            return is_async.then_some(Synchronises::ProxyFence(side));
        }
        Fence | Membar => Synchronises::Fence {
            scope: scope(spelling),
            acquires: !spelling.has_word("release"),
            releases: !spelling.has_word("acquire"),
        },
        CpAsyncCommitGroup => Synchronises::Commit(Group::Copies),
        CpAsyncBulkCommitGroup => Synchronises::Commit(Group::BulkCopies),
        WgmmaMmaAsync => Synchronises::Product,
        WgmmaCommitGroup => Synchronises::Commit(Group::Wgmma),
        CpAsyncWaitGroup => wait(Group::Copies),
        CpAsyncBulkWaitGroup => wait(Group::BulkCopies),
        WgmmaWaitGroup => wait(Group::Wgmma),
        CpAsyncWaitAll => Synchronises::WaitForAllCopies,
        _ => return None,
    })
}

fn scope(spelling: &Spelling) -> Scope {
    let named = spelling.words().find_map(|word| match word {
        "cta" => Some(Scope::Block),
        "cluster" => Some(Scope::Cluster),
        _ => None,
    });
    named.unwrap_or(Scope::Grid)
}

/// `.cg` and `.cv` pass by the cache that is not coherent, and code from before sm_70 uses them as
/// later code uses `.relaxed`.
fn strength(spelling: &Spelling) -> Option<Strength> {
    const STRONG: [&str; 6] = ["volatile", "relaxed", "acquire", "release", "mmio", "cv"];
    let has = |word| spelling.has_word(word);
    let is_strong = match spelling.op {
        Op::Atom | Op::Red | Op::RedAsync | Op::CpReduceAsyncBulk | Op::CpReduceAsyncBulkTensor => {
            true
        }
        Op::Ld | Op::St => STRONG.into_iter().any(has) || has("cg") && spelling.spaces.is_empty(),
        _ => false,
    };
    is_strong.then(|| Strength {
        scope: scope(spelling),
        acquires: has("acquire") || has("acq_rel"),
        releases: has("release") || has("acq_rel"),
        is_volatile: has("volatile"),
        is_flag: false,
        is_result_used: false,
    })
}

/// Whether a test, and then a jump back or a fence, follow a load before anything is stored.
fn is_flag(listing: &[Listed<'_>], load: usize) -> bool {
    const MOST_LOOKED_AT: usize = 12;
    if listing[load].results.is_empty() {
        return false;
    }
    let mut loaded: Vec<u32> = listing[load].results.iter().flatten().copied().collect();
    let mut has_branched = false;
    for next in listing.iter().skip(load + 1).take(MOST_LOOKED_AT) {
        let reads_it = |input: &Input| matches!(input, Input::Register(it) if loaded.contains(it));
        has_branched |= next.guard.is_some_and(|guard| loaded.contains(&guard));
        match op_of(next) {
            Op::St | Op::Red => return false,
            Op::Fence | Op::Membar if has_branched => return true,
            Op::Bra if has_branched && next.target.is_some_and(|to| to as usize <= load) => {
                return true;
            }
            _ if next.inputs.iter().any(reads_it) => loaded.extend(next.results.iter().flatten()),
            _ => {}
        }
    }
    false
}
