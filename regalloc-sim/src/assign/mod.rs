//! A register for every word, in text order.
//!
//! Words that must or should share registers are joined into `bundles`. `colour` places those, and
//! moves the ones that do not fit down a level: predicates and uniform words to general registers,
//! and those to the stack. An operand whose words are not where the instruction needs them goes
//! through temporary registers. `banks` and `rename` then move bundles to better registers.

mod banks;
mod bundles;
mod colour;
mod file;
mod rename;

use std::fmt;

use index_vec::IndexVec;
use machine::Arch;
use ssa::Context;

use self::colour::Colouring;
pub use self::rename::{FalseDependencies, Renaming, WINDOW};
use crate::code::Code;
use crate::ranges::Ranges;
use crate::{Cap, Ladder, OpId, WordId};

/// The hardware keeps two registers above the highest that the code names.
const RESERVED: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Location {
    General(u32),
    Uniform(u32),
    Predicate(u32),
    /// A word of the stack frame.
    Stack(u32),
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::General(number) => write!(f, "R{number}"),
            Self::Uniform(number) => write!(f, "UR{number}"),
            Self::Predicate(number) => write!(f, "P{number}"),
            Self::Stack(word) => write!(f, "[R1+{}]", 4 * word),
        }
    }
}

/// Where an operand's register differs from its word's home, a copy runs just before the operation
/// or just after it. Where a phi's home differs from its input's, one runs on the edge.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub homes: IndexVec<WordId, Location>,
    /// By slot of the code.
    operands: Vec<Location>,
    /// Registers that an operation's expansion overwrites, in order of operations.
    pub scratch: Vec<(OpId, Location)>,
}

impl Assignment {
    /// One for each of [`Code::defs`].
    pub fn defs(&self, code: &Code, op: OpId) -> &[Location] {
        &self.operands[code.ops[op].def_slots()]
    }

    /// One for each of [`Code::uses`].
    pub fn uses(&self, code: &Code, op: OpId) -> &[Location] {
        &self.operands[code.ops[op].use_slots()]
    }

    /// General registers, counted as ptxas does.
    pub fn registers(&self) -> u32 {
        self.count(Location::General).max(2) + RESERVED
    }

    /// One more than the highest number among the locations that `make` gives.
    pub fn count(&self, make: fn(u32) -> Location) -> u32 {
        let scratch = self.scratch.iter().map(|(_, location)| location);
        let numbers = self.homes.iter().chain(&self.operands).chain(scratch).map(|&location| {
            let (Location::General(number)
            | Location::Uniform(number)
            | Location::Predicate(number)
            | Location::Stack(number)) = location;
            if make(number) == location { number + 1 } else { 0 }
        });
        numbers.max().unwrap_or(0)
    }

    /// The copies that the assignment implies, each as source and destination.
    pub fn copies<'a>(&'a self, code: &'a Code) -> impl Iterator<Item = (Location, Location)> + 'a {
        let around = code.ops.indices().flat_map(move |op| {
            let ins = code.uses(op).iter().zip(self.uses(code, op));
            let outs = code.defs(op).iter().zip(self.defs(code, op));
            let ins = ins.map(|(slot, &register)| (self.homes[slot.word], register));
            ins.chain(outs.map(|(slot, &register)| (register, self.homes[slot.word])))
        });
        let edges = code.blocks.indices().flat_map(|block| &code.transfers[block]);
        let edges = edges.map(|edge| (self.homes[edge.input], self.homes[edge.phi]));
        around.chain(edges).filter(|(from, to)| from != to)
    }
}

/// An allocation of one function, and what became of it.
#[derive(Debug)]
pub struct Simulation {
    pub code: Code,
    /// With as few registers as the colouring found.
    pub allocated: Assignment,
    /// After `banks` and `rename`.
    pub renamed: Assignment,
    pub renaming: Renaming,
    /// Operations that read three registers of one bank, in `allocated`.
    pub bank_conflicts_before: Vec<OpId>,
    /// Those that still do in `renamed`.
    pub bank_conflicts_after: Vec<OpId>,
    pub spill_store_bytes: u32,
    pub spill_load_bytes: u32,
    /// Copies between registers, in `renamed`.
    pub moves: u32,
}

impl Simulation {
    /// Renaming stays within the occupancy step for blocks of `threads` threads. The cap is
    /// exceeded only if one instruction's operands alone do not fit in it.
    pub fn new(context: &Context<'_>, arch: &Arch, cap: &Cap, threads: u32) -> Self {
        let (code, flow) = (Code::new(context, arch.sm), context.flow());
        let ranges = Ranges::new(&code, flow);
        let mut colouring = Colouring::new(&code, &ranges, cap.registers - RESERVED);
        let allocated = colouring.assignment();
        let step = Ladder::of_threads(arch, threads, allocated.registers()).top_of_step();
        let room = step.min(cap.registers) - RESERVED;
        let bank_conflicts_before = banks::conflicts(&code, &allocated).collect();
        banks::avoid(&mut colouring, room);
        rename::rename(&mut colouring, room);
        let renamed = colouring.assignment();

        let is_stack = |location| matches!(location, Location::Stack(_));
        let (mut stores, mut loads, mut moves) = (0, 0, 0);
        for (from, to) in renamed.copies(&code) {
            stores += u32::from(is_stack(to));
            loads += u32::from(is_stack(from));
            moves += u32::from(!is_stack(from) && !is_stack(to));
        }
        Self {
            renaming: Renaming::compare(&code, &allocated, &renamed),
            bank_conflicts_before,
            bank_conflicts_after: banks::conflicts(&code, &renamed).collect(),
            spill_store_bytes: 4 * stores,
            spill_load_bytes: 4 * loads,
            moves,
            code,
            allocated,
            renamed,
        }
    }
}
