//! How many registers are live at each instruction.

use bitvec::prelude::*;
use cfg::Flow;
use index_vec::{IndexVec, index_vec};
use ptx_parser::{Body, InstId, Reg, Type};

use crate::Liveness;
use crate::in_flight::held_registers;
use crate::sets::killed;

/// Registers that take the same room in the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Predicates and the carry flag, which have a register file of their own.
    Predicate,
    /// 8 and 16 bits. Each still takes a whole register.
    Bits16,
    Bits32,
    Bits64,
    Bits128,
}

impl Class {
    pub const ALL: [Self; 5] =
        [Self::Predicate, Self::Bits16, Self::Bits32, Self::Bits64, Self::Bits128];

    pub fn of(ty: Type) -> Self {
        match ty.bits() {
            1 => Self::Predicate,
            ..=16 => Self::Bits16,
            17..=32 => Self::Bits32,
            33..=64 => Self::Bits64,
            _ => Self::Bits128,
        }
    }

    /// The 32-bit machine registers that one value takes.
    pub fn machine_registers(self) -> u32 {
        [0, 1, 1, 2, 4][self as usize]
    }
}

/// Live values, by class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pressure([u32; Class::ALL.len()]);

impl Pressure {
    pub fn of(self, class: Class) -> u32 {
        self.0[class as usize]
    }

    /// In 32-bit registers; predicates stand apart.
    pub fn machine_registers(self) -> u32 {
        Class::ALL.iter().map(|&class| self.of(class) * class.machine_registers()).sum()
    }

    /// Whichever needs more machine registers, with the larger number of predicates.
    fn larger(self, other: Self) -> Self {
        let mut larger =
            if other.machine_registers() > self.machine_registers() { other } else { self };
        larger.0[Class::Predicate as usize] =
            self.of(Class::Predicate).max(other.of(Class::Predicate));
        larger
    }
}

/// The pressure at each instruction: the larger of what is live before it, and what is live after
/// it together with what it writes. A result may reuse the register of an operand that dies.
#[derive(Debug)]
pub struct PressureCurve {
    pub at: IndexVec<InstId, Pressure>,
}

/// A set of registers that keeps its own count.
struct LiveSet<'l> {
    liveness: &'l Liveness,
    classes: Vec<Class>,
    bits: BitVec,
    pressure: Pressure,
}

impl LiveSet<'_> {
    /// Returns whether that changed anything.
    #[inline]
    fn set(&mut self, reg: Reg, live: bool) -> bool {
        let bit = self.liveness.bit_of[reg] as usize;
        let changed = self.bits.replace(bit, live) != live;
        let count = &mut self.pressure.0[self.classes[bit] as usize];
        *count = if live { *count + u32::from(changed) } else { *count - u32::from(changed) };
        changed
    }

    /// The pressure if `extra` were live too.
    #[inline]
    fn with(&mut self, extra: impl Iterator<Item = Reg>, scratch: &mut Vec<Reg>) -> Pressure {
        scratch.extend(extra.filter(|&reg| self.set(reg, true)));
        let pressure = self.pressure;
        scratch.drain(..).for_each(|reg| _ = self.set(reg, false));
        pressure
    }
}

impl PressureCurve {
    pub fn new(body: &Body<'_>, flow: &Flow, liveness: &Liveness) -> Self {
        let classes: Vec<_> =
            liveness.registers.iter().map(|&reg| Class::of(body.registers[reg].ty)).collect();
        let members =
            Class::ALL.map(|class| classes.iter().map(|&of| of == class).collect::<BitVec>());
        let mut live = LiveSet {
            liveness,
            bits: bitvec![0; classes.len()],
            classes,
            pressure: Pressure::default(),
        };
        let held = held_registers(body, flow);
        let mut at: IndexVec<InstId, _> = index_vec![Pressure::default(); body.len()];
        let mut scratch = Vec::new();
        for &block in flow.loops.order() {
            // On raw words, which is far quicker than bitvec's own operators.
            for word in liveness.live_out(flow, block) {
                let current = &mut live.bits.as_raw_mut_slice()[word.index];
                for (count, members) in live.pressure.0.iter_mut().zip(&members) {
                    *count +=
                        (word.bits & !*current & members.as_raw_slice()[word.index]).count_ones();
                }
                *current |= word.bits;
            }
            for inst in flow.cfg.insts(block).rev().map(|id| body.inst(id)) {
                let after = live.with(inst.defs().iter().copied(), &mut scratch);
                killed(inst).iter().for_each(|&reg| _ = live.set(reg, false));
                inst.uses().iter().for_each(|&reg| _ = live.set(reg, true));
                let before =
                    live.with(held.get(&inst.id).into_iter().flatten().copied(), &mut scratch);
                at[inst.id] = before.larger(after);
            }
            for word in liveness.live_in_words(block) {
                live.bits.as_raw_mut_slice()[word.index] = 0;
            }
            live.pressure = Pressure::default();
        }
        Self { at }
    }

    /// The first instruction at which the most machine registers are live.
    pub fn peak(&self) -> Option<InstId> {
        self.at.indices().rev().max_by_key(|&inst| self.at[inst].machine_registers())
    }

    /// The most values of one class that are ever live together.
    pub fn most(&self, class: Class) -> u32 {
        self.at.iter().map(|pressure| pressure.of(class)).max().unwrap_or(0)
    }
}
