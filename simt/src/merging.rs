//! Adjacent shared accesses that ptxas turns into one wider instruction.
//!
//! It merges loads, or stores, of one block that lie in one aligned 8 or 16 bytes from a common
//! base, when it can prove the alignment for every launch. A barrier, a possibly aliasing access
//! of the other kind, a different guard or `.volatile` keeps them apart. Three loads of four words
//! become one that reads a word too many.

use index_vec::{IndexVec, index_vec};
use machine::BlockShape;
use ptx_parser::{AccessKind, Base, Effects, Flag, Inst, InstId, Op, Operand, Space, VarId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use ssa::{Atom, Bits, Context, KnownBits, Linear, LinearForms, Term, ValueId};

/// Accesses that run as one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MergeGroup {
    /// In order; the first stands for the group.
    pub members: SmallVec<[InstId; 4]>,
    pub width_bytes: u32,
    /// From the first member's address back to the start of the wide access.
    pub lead_bytes: u32,
}

#[derive(Debug, Default)]
pub struct Merges {
    groups: Vec<MergeGroup>,
    group_of: IndexVec<InstId, Option<u32>>,
}

/// What accesses must have in common to merge.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    /// Numbers the distinct sums of terms.
    sum: u32,
    /// The term that is an array's address.
    variable: Option<Term>,
    /// Which aligned 16 bytes from the terms' sum, or which 8 if that is all the alignment.
    line: i32,
    guard: Option<(ValueId, bool)>,
}

#[derive(Clone, Copy)]
struct Candidate {
    inst: InstId,
    /// Within the line.
    offset: u32,
    width_bytes: u32,
}

/// Finds the line of each access.
struct Lines<'c> {
    context: &'c Context<'c>,
    bits: &'c KnownBits,
    forms: LinearForms<'c>,
    addresses: &'c FxHashMap<VarId, Bits>,
    sums: FxHashMap<SmallVec<[Term; 4]>, u32>,
    /// Most accesses share their base with many others.
    bases: FxHashMap<ValueId, Start>,
}

/// What the base of an address says of it.
#[derive(Clone, Copy)]
struct Start {
    key: Key,
    line_bytes: i32,
    /// From the start of line zero.
    offset: i32,
}

/// Open lines that may be compared with a clashing access, for each instruction of a function.
/// Beyond that, any such access is taken to alias them all.
const COMPARISONS_PER_INSTRUCTION: usize = 256;

impl Merges {
    pub fn new(context: &Context<'_>) -> Self {
        Self::placed(context, 1)
    }

    /// As it would be if every shared variable started on a 16-byte boundary.
    pub fn if_aligned(context: &Context<'_>) -> Self {
        Self::placed(context, 16)
    }

    fn placed(context: &Context<'_>, least_alignment: u32) -> Self {
        let is_candidate = |spelling: &ptx_parser::Spelling| {
            matches!(spelling.op, Op::Ld | Op::St) && spelling.space() == Some(Space::Shared)
        };
        if !context.body.spellings.iter().any(is_candidate) {
            return Self::default();
        }
        let addresses = placement(context, least_alignment);
        let address_of = |id| addresses.get(&id).copied().unwrap_or(Bits::ANY);
        let bits = KnownBits::of_addresses(
            context,
            &[Space::Shared],
            [BlockShape::MAX_THREADS; 3],
            &address_of,
        );
        let (forms, sums, bases) =
            (LinearForms::new(context, &bits), FxHashMap::default(), FxHashMap::default());
        let mut lines = Lines { context, bits: &bits, forms, addresses: &addresses, sums, bases };
        let mut comparisons_left = COMPARISONS_PER_INSTRUCTION * context.body.len();
        let mut merges =
            Self { groups: Vec::new(), group_of: index_vec![None; context.body.len()] };
        // Loads, then stores.
        let mut open: [FxHashMap<Key, SmallVec<[Candidate; 4]>>; 2] = Default::default();
        for &block in context.flow().loops.order() {
            for inst in context.insts(block).filter(|inst| inst.op().effects() != Effects::PURE) {
                let access = inst.access();
                let in_shared = access.is_none_or(|access| {
                    matches!(access.space, None | Some(Space::Shared | Space::SharedCluster))
                });
                let effects = inst.op().effects();
                let found = lines.candidate(inst);
                for (is_store, open) in [false, true].into_iter().zip(&mut open) {
                    let clashes =
                        effects.contains(if is_store { Effects::READS } else { Effects::WRITES });
                    if !open.is_empty()
                        && (effects.contains(Effects::ORDERS) || clashes && in_shared)
                    {
                        comparisons_left = comparisons_left.saturating_sub(open.len());
                        let may_alias = |key: &Key| match found.filter(|_| comparisons_left > 0) {
                            Some((own, _)) if own.sum == key.sum => own.line == key.line,
                            Some((own, _)) => {
                                own.variable.zip(key.variable).is_none_or(|(a, b)| a == b)
                            }
                            None => true,
                        };
                        open.extract_if(|key, _| may_alias(key))
                            .for_each(|(_, line)| merges.close(&line, is_store));
                        // A search goes through all the room that the map ever needed.
                        open.shrink_to(2 * open.len() + 16);
                    }
                }
                if let Some((key, candidate)) = found {
                    open[usize::from(inst.op() == Op::St)].entry(key).or_default().push(candidate);
                }
            }
            for (is_store, open) in [false, true].into_iter().zip(&mut open) {
                open.drain().for_each(|(_, line)| merges.close(&line, is_store));
                open.shrink_to(16);
            }
        }
        merges
    }

    /// Merges what it can of the accesses to one line.
    fn close(&mut self, line: &[Candidate], is_store: bool) {
        if line.len() < 2 {
            return;
        }
        for (start, width_bytes) in [(0, 16), (0, 8), (8, 8)] {
            let inside = |c: &&Candidate| {
                (start..start + width_bytes).contains(&c.offset)
                    && c.width_bytes < width_bytes
                    && self.group_of[c.inst].is_none()
            };
            let members: SmallVec<[Candidate; 4]> = line.iter().filter(inside).copied().collect();
            let covered = members
                .iter()
                .fold(0u32, |bytes, c| bytes | ((1 << c.width_bytes) - 1) << c.offset)
                .count_ones();
            if members.len() > 1 && (covered == width_bytes || !is_store && covered == 12) {
                members
                    .iter()
                    .for_each(|member| self.group_of[member.inst] = Some(self.groups.len() as u32));
                let lead_bytes = members[0].offset - start;
                self.groups.push(MergeGroup {
                    members: members.iter().map(|member| member.inst).collect(),
                    width_bytes,
                    lead_bytes,
                });
            }
        }
    }

    pub fn group_of(&self, inst: InstId) -> Option<&MergeGroup> {
        Some(&self.groups[(*self.group_of.get(inst)?)? as usize])
    }
}

impl Lines<'_> {
    fn candidate(&mut self, inst: Inst<'_>) -> Option<(Key, Candidate)> {
        let access = inst.access().filter(|access| {
            matches!(access.kind, AccessKind::Load | AccessKind::Store)
                && access.space == Some(Space::Shared)
                && (4..=16).contains(&access.width_bytes)
        })?;
        if inst.spelling().has(Flag::Volatile) || inst.spelling().has(Flag::Ordered) {
            return None;
        }
        let (ssa, width_bytes) = (self.context.ssa(), access.width_bytes);
        let (base, displacement) = match inst.operand(access.operand) {
            Operand::Address(Base::Reg(reg), bytes) => (Some(ssa.read(inst, reg)), bytes as i32),
            _ => (None, 0),
        };
        let Start { key, line_bytes, offset } = match base.and_then(|base| self.bases.get(&base)) {
            Some(&start) => start,
            None => {
                let mut form = self.forms.of_operand(inst, access.operand)?;
                form.constant = form.constant.wrapping_sub(displacement);
                let start = self.start(form);
                self.bases.extend(base.map(|base| (base, start)));
                start
            }
        };
        let at = offset.wrapping_add(displacement);
        let guard = ssa.guard(inst).zip(inst.guard().map(|guard| guard.negated));
        let candidate =
            Candidate { inst: inst.id, offset: (at & (line_bytes - 1)) as u32, width_bytes };
        Some((Key { line: at >> line_bytes.ilog2(), guard, ..key }, candidate))
    }

    fn start(&mut self, form: Linear) -> Start {
        let of_term = |term: &Term| {
            Bits::constant(term.factor as u32).times(match term.atom {
                Atom::Value(value) => self.bits.of(value),
                Atom::Special(special) => self.bits.of_special(special),
                Atom::Variable(id) => self.addresses.get(&id).copied().unwrap_or(Bits::ANY),
            })
        };
        let base = form.terms.iter().map(of_term).fold(Bits::constant(0), Bits::plus);
        let line_bytes = 1i32 << base.known.min(4);
        let offset = form.constant.wrapping_add(base.residue as i32 & (line_bytes - 1));
        let variable =
            form.terms.iter().find(|term| matches!(term.atom, Atom::Variable(_))).copied();
        let next = self.sums.len() as u32;
        let sum = *self.sums.entry(form.terms).or_insert(next);
        Start { key: Key { sum, variable, line: 0, guard: None }, line_bytes, offset }
    }
}

/// What ptxas knows of each shared variable's address. It lays them out itself, so it knows more
/// than their declared alignment.
fn placement(context: &Context<'_>, least_alignment: u32) -> FxHashMap<VarId, Bits> {
    let mut end = 0u64;
    let shared = context
        .body
        .named_variables()
        .into_iter()
        .filter(|&id| context.variable(id).space == Space::Shared);
    let place = |id| {
        let variable = context.variable(id);
        let Some(bytes) = variable.bytes else { return (id, Bits::multiple_of(16)) };
        let start = end.next_multiple_of(variable.alignment.max(least_alignment).into());
        end = (start + bytes) % (1 << 32);
        (id, Bits::multiple_of(16).plus(Bits::constant(start as u32 % 16)))
    };
    shared.map(place).collect()
}
