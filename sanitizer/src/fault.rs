//! What the sanitizer finds. A fault says what happened and what that rests on, and not how much it
//! matters.

use emulator::events::Direction;
use emulator::{Region, Trap};

use crate::sources::Sources;

/// One thread at one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Act {
    /// An index into the program's listing.
    pub pc: u32,
    pub ctaid: [u32; 3],
    /// Counted through the block.
    pub thread: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub at: Act,
    /// The earlier access of a race, or whatever else [`FaultKind`] says.
    pub other: Option<Act>,
    /// What the addresses or operands of either instruction depend on.
    pub operands: Sources,
    /// What those of each of the two depend on.
    pub of_each: Sources,
    /// What the path to it depends on: every branch and guard that came before.
    pub path: Sources,
}

impl Fault {
    /// The memory that it is about.
    pub fn place(&self) -> Option<Place> {
        match self.kind {
            FaultKind::Race(Race { place, .. })
            | FaultKind::OutOfBounds(Overrun { place, .. })
            | FaultKind::Unwritten { place, .. } => Some(place),
            FaultKind::Trap { place, .. } => place,
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Race(Race),
    /// For a load, `other` is where its value was [used](Use).
    OutOfBounds(Overrun),
    /// `other` is where the value was used.
    Unwritten {
        place: Place,
        used: Use,
        /// Each load had defined bytes too or was from the heap, and was only stored again as it was, as a struct is.
        is_padding: bool,
    },
    /// A shuffle read a lane that took no part. `other` is where the value was used.
    AbsentLane {
        lane: u32,
        why: Absence,
        used: Use,
    },
    /// `at` is the arithmetic, and `other` the access or the test that it went into.
    IndexWraps(Wrap),
    /// `at` is the addition, and `other` the test that it steps over.
    CounterWraps {
        step: i64,
        bound: i128,
        largest: i128,
    },
    /// A lane executed an instruction whose member mask does not name it.
    OutsideMask {
        mask: u32,
    },
    /// The mask names a lane that executes it with another.
    MasksDiffer {
        mask: u32,
        lane: u32,
        its_mask: u32,
    },
    /// `at` waits at a barrier that `other` has gone past.
    BarrierSkipped,
    /// Lanes of one warp met at different instructions, which `.aligned` forbids.
    BarrierSplit,
    Protocol(Breach),
    /// The run ended here.
    Trap {
        trap: Trap,
        place: Option<Place>,
    },
}

/// A byte of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub holder: Holder,
    /// From the holder's start.
    pub offset: i64,
    /// Of the access.
    pub bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// An index into the program's objects.
    Object(usize),
    Buffer(Region),
    /// A real program's, by its address.
    Allocation(u64),
    /// What a kernel has got from `malloc`.
    Heap {
        start: u64,
        is_freed: bool,
    },
    /// Far from all of those.
    Unmapped,
    Stack,
    /// Shared memory that belongs to no array.
    StrayShared,
    /// The first addresses of global memory, which are never mapped.
    Null,
    /// Global memory behind a pointer that was itself loaded.
    Elsewhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Race {
    pub place: Place,
    pub earlier: Direction,
    pub later: Direction,
    pub between: Between,
    pub lacks: Lack,
    /// Either order leaves the same value.
    pub is_same_value: bool,
}

/// How far apart two accesses' threads are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Between {
    Lanes,
    Warps,
    /// One is an asynchronous operation that nobody had waited for.
    ThreadAndCopy,
    Blocks,
}

/// What would have ordered two accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    Barrier,
    /// They are `volatile`, and count on the lanes running in step.
    WarpBarrier,
    Wait(Asynchronous),
    ProxyFence,
    /// The later thread saw the flag, but has no fence after it.
    AcquireFence,
    /// Both are atomic, but not for each other.
    Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asynchronous {
    Copy,
    /// One that an `mbarrier` tracks.
    TrackedBulkCopy,
    GroupedBulkCopy,
    Wgmma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overrun {
    pub place: Place,
    pub direction: Direction,
    /// `None` for a buffer whose size is not known.
    pub size: Option<u64>,
    /// The offset furthest outside that this instruction reached.
    pub furthest: i64,
    /// For a load. `None` if its value was thrown away.
    pub used: Option<Use>,
}

/// How a value that is not defined came to matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub sink: Sink,
    /// A hash of all that reached such places from there. Following a value errs towards too much, so
    /// it matters only if this changes with what the memory or the lane happened to hold.
    pub digest: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sink {
    Address,
    Branch,
    GlobalMemory,
    /// To global memory. The digest says nothing of the bytes.
    BulkCopy,
    /// By a real program's `printf`. The digest says nothing of the text.
    Printed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    /// The block ends before it.
    Nonexistent,
    Exited,
    NotInMask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wrap {
    /// What the index would be in unbounded integers.
    pub exact: i64,
    /// What was widened in its place.
    pub widened: i64,
    pub is_signed: bool,
    /// If the arithmetic that wrapped is a product.
    pub factors: Option<[Factor; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Factor {
    pub value: i64,
    pub sources: Sources,
}

/// A broken rule of the asynchronous instructions that does not stop a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Breach {
    /// `other` is the `wgmma` that may still be writing the register.
    AccumulatorInUse,
    NoWgmmaFence,
    /// The block whose shared memory it accesses may have exited.
    OwnerMayHaveExited,
    /// Or may not have started.
    OwnerMayNotHaveStarted,
    /// The block can exit while this operation still uses its shared memory.
    ExitWhileInFlight,
    /// `other` is the `griddepcontrol.wait` that comes too late.
    BeforeDependencyWait(Direction),
}
