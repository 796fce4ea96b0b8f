//! What a traced run tells its listener: every instruction, access and act of synchronisation.
//!
//! Events say what happened, and never whether it was allowed. What follows from an instruction's
//! spelling and inputs alone, such as a fence, a commit or `bar.warp.sync`, has no event but
//! [`Executed`]. [`Program::listing`](crate::Program::listing) describes each instruction once.

use std::ops::Range;

use ptx_parser::{Special, Spelling};

use crate::lanes::Row;
use crate::outcome::Site;

/// Hears the events of a run, in the order in which they happen.
pub trait Listener {
    fn hear(&mut self, event: &Event<'_>);

    /// What it needs to know of an instruction's executions. It is asked once, before the run.
    fn interest(&self, _pc: u32) -> Interest {
        Interest::Values
    }
}

/// What is worth the work of telling. The events other than [`Executed`] are always told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    Nothing,
    /// As the next, but it may be told among [`Event::Computed`] instead.
    Stretches,
    /// [`Executed`], but its rows may mean nothing.
    Executions,
    Values,
}

/// Counts the blocks of a run in the order in which they start, from 0.
pub type BlockNumber = u32;

/// An instruction, as [`At::pc`] indexes it.
#[derive(Clone, Debug)]
pub struct Listed<'p> {
    pub site: Site,
    /// `None` for the return that ends each function, which is not in the text.
    pub spelling: Option<&'p Spelling>,
    /// The register of the guard.
    pub guard: Option<u32>,
    /// One for each row of [`Executed::inputs`]: the scalar operands that are read, in the order of
    /// the text. An address is one.
    pub inputs: Vec<Input>,
    /// The register of each row of [`Executed::results`], unless it is discarded.
    pub results: Vec<Option<u32>>,
    /// Where a `bra` goes.
    pub target: Option<u32>,
}

/// Where a row of input comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// Perhaps negated, or with a constant or a variable's address added.
    Register(u32),
    Special(Special),
    Constant(u64),
    /// The address of a shared or local variable.
    Address,
}

/// A warp at an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct At {
    pub block: BlockNumber,
    pub warp: u32,
    pub pc: u32,
    /// Which of the warp's sets of registers. The kernel's is 0, and others are used again.
    pub frame: u32,
}

/// A state space, once a generic address has been resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    Global,
    /// Constants and the kernel's parameters.
    Constant,
    /// That of this block, which may be another of the cluster. Addresses are the block's own.
    Shared(BlockNumber),
    /// Each thread's stack, with the parameters of calls.
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Read,
    Write,
    /// An atomic or a reduction.
    Update,
}

/// A variable or a parameter of the kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// As the PTX spells it.
    pub name: String,
    pub kind: ObjectKind,
    pub start: u64,
    /// `None` if the module does not say. For dynamic shared memory, what the launch gives.
    pub bytes: Option<u64>,
    /// An address in here that is outside the object is an overrun of this object and no other.
    pub surroundings: Range<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    StaticShared,
    DynamicShared,
    /// Shared memory that the driver sets aside for the toolkit's own code.
    ReservedShared,
    /// A `.global` or `.const` variable.
    Variable {
        is_initialised: bool,
    },
    /// The bytes of the parameter with this index.
    Parameter(usize),
}

/// An instruction that a warp has just executed. A barrier is executed when it is passed, and a call
/// when it is made.
#[derive(Clone, Copy, Debug)]
pub struct Executed<'e> {
    pub at: At,
    /// The lanes that reached it together.
    pub active: u32,
    /// Those of them whose guard was true. If there are none, the rows mean nothing.
    pub executed: u32,
    /// `executed`, and the lanes that met them from another path at a warp-wide instruction.
    pub party: u32,
    /// The lanes of the warp that exist and had not exited before it.
    pub alive: u32,
    /// As they were before it. There may be spare rows at the end. They mean nothing for a barrier.
    pub inputs: &'e [Row],
    /// They may have stray bits above the register's width.
    pub results: &'e [Row],
}

/// An access that lanes are about to make, each at its own address. It is told even if it then traps.
///
/// A generic instruction has one for each memory that it reaches. `cp.async` has a read and then a
/// write when it is issued, and `wmma` has one for each element of a lane's fragment.
#[derive(Clone, Copy, Debug)]
pub struct Access<'e> {
    pub at: At,
    pub memory: Memory,
    pub direction: Direction,
    pub lanes: u32,
    pub addresses: &'e Row,
    /// The lowest and the highest of those of `lanes`, if they are known to be aligned.
    pub bounds: Option<[u64; 2]>,
    /// For each lane.
    pub bytes: u32,
    /// As [`Executed::inputs`].
    pub inputs: &'e [Row],
}

/// Bytes that a bulk copy, `st.async` or `wgmma` will access at some time before it completes. It is
/// told when the instruction is issued, reads before writes.
#[derive(Clone, Debug)]
pub struct Span {
    pub at: At,
    /// The lane that issues it, or the lowest of them.
    pub lane: u32,
    pub memory: Memory,
    pub direction: Direction,
    pub addresses: Range<u64>,
    pub completion: Completion,
}

/// How threads can learn that an asynchronous operation is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// A multicast has a write, and later a [`MbarrierStep::Landed`], for each block that it reaches.
    Mbarrier(Mbarrier),
    BulkGroup,
    WgmmaGroup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mbarrier {
    /// Whose shared memory holds it.
    pub block: BlockNumber,
    pub address: u32,
}

/// What one lane does to an `mbarrier`. These have no [`Access`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MbarrierUse {
    Init,
    Invalidate,
    Arrive,
    /// `cp.async.mbarrier.arrive`, when it is issued.
    ArriveAfterCopies,
    /// `expect_tx` or `complete_tx` on its own, or a wait that fails.
    Touch,
    /// A wait that sees its phase complete.
    Pass,
}

/// What happens to an `mbarrier` as a consequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MbarrierStep {
    /// The oldest write [`Span`] that it tracks is done. This comes before its bytes are counted.
    Landed,
    PhaseCompleted,
}

/// Where an argument or result of a call is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Register {
        frame: u32,
        register: u32,
    },
    Stack {
        address: u32,
        bytes: u32,
    },
    /// A constant, or a result that is discarded.
    Nowhere,
}

/// One of a block's named barriers, or its cluster's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    Named(u32),
    Cluster,
}

#[derive(Clone, Debug)]
pub enum Event<'e> {
    /// The blocks of a cluster start one after another, before any of them runs. `cluster` is the
    /// number of the first, and the block's own if the launch has no clusters.
    BlockStarted {
        block: BlockNumber,
        cluster: BlockNumber,
        ctaid: [u32; 3],
    },
    /// Its last thread has exited.
    BlockEnded {
        block: BlockNumber,
    },
    Executed(Executed<'e>),
    /// Lanes have executed `count` instructions from `at` on, which have no guard and only compute.
    /// It stands for their `Executed`, where the listener's [`Interest`] allows.
    Computed {
        at: At,
        count: u32,
        lanes: u32,
        alive: u32,
    },
    Access(Access<'e>),
    Span(Span),
    /// Lanes exit, also by reaching the end of the kernel. It follows any `Executed`.
    Exited {
        at: At,
        lanes: u32,
    },
    /// Lanes arrive at a barrier, whether or not they will wait there.
    Arrived {
        at: At,
        lanes: u32,
        barrier: Barrier,
    },
    /// Enough have arrived. Those that wait then each have their `Executed`: at once for a named
    /// barrier, and at `barrier.cluster.wait` for a cluster's, whose `block` is its first.
    Opened {
        block: BlockNumber,
        barrier: Barrier,
        is_for_all: bool,
    },
    /// It is told before it takes effect, and also if it then traps.
    MbarrierUsed {
        at: At,
        lane: u32,
        mbarrier: Mbarrier,
        how: MbarrierUse,
    },
    MbarrierStepped {
        mbarrier: Mbarrier,
        step: MbarrierStep,
    },
    /// Lanes at a call get a new set of registers and a new part of the stack.
    Entered {
        at: At,
        lanes: u32,
        frame: u32,
        stack: Range<u32>,
    },
    /// A thread has got so many bytes from `malloc`.
    Allocated {
        address: u64,
        bytes: u64,
    },
    /// It has given `free` a live allocation.
    Freed {
        address: u64,
    },
    /// An argument after `Entered`, or a result at a return.
    Passed {
        at: At,
        lanes: u32,
        from: Slot,
        to: Slot,
    },
}
