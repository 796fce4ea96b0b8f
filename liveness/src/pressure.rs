//! How many registers are live at each instruction.

use cfg::Flow;
use index_vec::{IndexVec, index_vec};
use ptx_parser::{Body, InstId, Reg, Type};

use crate::in_flight::held_registers;
use crate::sets::{Gap, WORD_BITS, killed};
use crate::{Liveness, Subset};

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

    #[inline]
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
    pub const fn machine_registers(self) -> u32 {
        [0, 1, 1, 2, 4][self as usize]
    }
}

/// Live values by class, and last the machine registers that they take. Two counts share a word,
/// so that all of them are added at once and stay in the processor's registers.
#[derive(Clone, Copy, Default)]
struct Counts([u64; 3]);

impl Counts {
    /// One value of each class.
    const ONE: [Self; Class::ALL.len()] = {
        let (mut all, mut class) = ([Self([0; 3]); Class::ALL.len()], 0);
        while class < all.len() {
            all[class].0[class / 2] = 1 << (class % 2 * 32);
            all[class].0[2] |= (Class::ALL[class].machine_registers() as u64) << 32;
            class += 1;
        }
        all
    };

    #[inline]
    fn of(self, class: Class) -> u32 {
        (self.0[class as usize / 2] >> (class as usize % 2 * 32)) as u32
    }

    #[inline]
    fn machine_registers(self) -> u32 {
        (self.0[2] >> 32) as u32
    }

    /// `values` may be negative.
    #[inline]
    fn add(&mut self, class: Class, values: i64) {
        for (own, one) in self.0.iter_mut().zip(Self::ONE[class as usize].0) {
            *own = own.wrapping_add(one.wrapping_mul(values as u64));
        }
    }
}

/// The pressure at each instruction: the larger of what is live before it, and what is live after
/// it together with what it writes. A result may reuse the register of an operand that dies.
#[derive(Debug)]
pub struct PressureCurve {
    /// In 32-bit registers; predicates stand apart.
    pub at: IndexVec<InstId, u32>,
    most: [u32; Class::ALL.len()],
}

/// A set of registers, by the bits that [`Liveness`] gives them.
struct LiveSet {
    places: IndexVec<Reg, (u32, Class)>,
    classes: [Subset; Class::ALL.len()],
    words: Vec<usize>,
}

impl LiveSet {
    /// Returns whether that changed anything.
    #[inline(always)]
    fn set(&mut self, reg: Reg, live: bool, counts: &mut Counts) -> bool {
        let (bit, class) = self.places[reg];
        let (word, shift) = (&mut self.words[bit as usize / WORD_BITS], bit as usize % WORD_BITS);
        let was_live = *word >> shift & 1 != 0;
        *word = *word & !(1 << shift) | usize::from(live) << shift;
        counts.add(class, i64::from(live) - i64::from(was_live));
        was_live != live
    }

    /// The counts if `extra` were live too.
    fn with(&mut self, extra: &[Reg], counts: Counts) -> Counts {
        let mut more = counts;
        let added: Vec<_> = extra.iter().filter(|&&reg| self.set(reg, true, &mut more)).collect();
        added.into_iter().for_each(|&reg| _ = self.set(reg, false, &mut Counts::default()));
        more
    }

    /// Goes back from the start of one block to the end of the one before it.
    fn cross(&mut self, gap: &Gap, counts: &mut Counts) {
        self.words[gap.group] = gap.live_out;
        for (class, members) in Class::ALL.into_iter().zip(&self.classes) {
            let [out, next] = [gap.live_out, gap.live_into_next]
                .map(|bits| i64::from(members.count_among(gap.group, bits)));
            counts.add(class, out - next);
        }
    }
}

impl PressureCurve {
    pub fn new(body: &Body<'_>, flow: &Flow, liveness: &Liveness) -> Self {
        let classes = body.registers.iter().map(|register| Class::of(register.ty));
        let places: IndexVec<Reg, _> = liveness.bit_of.iter().copied().zip(classes).collect();
        let mut live = LiveSet {
            classes: Class::ALL.map(|class| liveness.subset(|reg| places[reg].1 == class)),
            words: vec![0; places.len().div_ceil(WORD_BITS)],
            places,
        };
        let held = held_registers(body, flow);
        let mut curve = Self { at: index_vec![0; body.len()], most: Default::default() };
        let (gaps, mut here) = (liveness.gaps(flow), Counts::default());
        for &block in flow.loops.order().iter().rev() {
            gaps.after[block].iter().for_each(|gap| live.cross(gap, &mut here));
            for inst in flow.cfg.insts(block).rev().map(|id| body.inst(id)) {
                let after = match killed(inst) {
                    [] if inst.defs().is_empty() => here,
                    [] => live.with(inst.defs(), here),
                    defs => {
                        defs.iter().for_each(|&reg| _ = live.set(reg, true, &mut here));
                        let after = here;
                        defs.iter().for_each(|&reg| _ = live.set(reg, false, &mut here));
                        after
                    }
                };
                inst.uses().iter().for_each(|&reg| _ = live.set(reg, true, &mut here));
                let before = held.get(&inst.id).map_or(here, |held| live.with(held, here));
                curve.record(inst.id, before, after);
            }
        }
        curve
    }

    #[inline(always)]
    fn record(&mut self, inst: InstId, before: Counts, after: Counts) {
        let is_after = after.machine_registers() > before.machine_registers();
        let larger = Counts([0, 1, 2].map(|at| if is_after { after.0[at] } else { before.0[at] }));
        self.at[inst] = larger.machine_registers();
        for (most, class) in self.most.iter_mut().zip(Class::ALL) {
            *most = (*most).max(match class {
                Class::Predicate => before.of(class).max(after.of(class)),
                _ => larger.of(class),
            });
        }
    }

    /// The first instruction at which the most machine registers are live.
    pub fn peak(&self) -> Option<InstId> {
        let most = self.at.iter().copied().max()?;
        self.at.position(|&live| live == most)
    }

    /// The most values of one class that are ever live together.
    pub fn most(&self, class: Class) -> u32 {
        self.most[class as usize]
    }
}
