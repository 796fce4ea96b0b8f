//! Adjacent shared accesses that ptxas turns into one wider instruction.
//!
//! It merges loads, or stores, of one block that lie in one aligned 8 or 16 bytes from a common
//! base, when it can prove the alignment for every launch. A barrier, a possibly aliasing access
//! of the other kind, a different guard or `.volatile` keeps them apart. Three loads of four words
//! become one that reads a word too many.

use index_vec::{IndexVec, index_vec};
use machine::BlockShape;
use ptx_parser::{AccessKind, Effects, Flag, Inst, InstId, Op, Space, VarId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use ssa::{Atom, Bits, Context, KnownBits, LinearForms, Term, ValueId};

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
#[derive(PartialEq, Eq, Hash)]
struct Key {
    terms: SmallVec<[Term; 4]>,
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
        let mut forms = LinearForms::new(context, &bits);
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
                let found = candidate(context, inst, &bits, &mut forms, &address_of);
                let variable = |key: &Key| {
                    key.terms.iter().find(|term| matches!(term.atom, Atom::Variable(_))).copied()
                };
                for (is_store, open) in [false, true].into_iter().zip(&mut open) {
                    let clashes =
                        effects.contains(if is_store { Effects::READS } else { Effects::WRITES });
                    if !open.is_empty()
                        && (effects.contains(Effects::ORDERS) || clashes && in_shared)
                    {
                        let may_alias = |key: &Key| match &found {
                            Some((own, _)) if own.terms == key.terms => own.line == key.line,
                            Some((own, _)) => {
                                variable(own).zip(variable(key)).is_none_or(|(a, b)| a == b)
                            }
                            None => true,
                        };
                        open.extract_if(|key, _| may_alias(key))
                            .for_each(|(_, line)| merges.close(&line, is_store));
                    }
                }
                if let Some((key, candidate)) = found {
                    open[usize::from(inst.op() == Op::St)].entry(key).or_default().push(candidate);
                }
            }
            for (is_store, open) in [false, true].into_iter().zip(&mut open) {
                std::mem::take(open).into_values().for_each(|line| merges.close(&line, is_store));
            }
        }
        merges
    }

    /// Merges what it can of the accesses to one line.
    fn close(&mut self, line: &[Candidate], is_store: bool) {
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

fn candidate(
    context: &Context<'_>,
    inst: Inst<'_>,
    bits: &KnownBits,
    forms: &mut LinearForms<'_>,
    address_of: &dyn Fn(VarId) -> Bits,
) -> Option<(Key, Candidate)> {
    let access = inst
        .access()
        .filter(|access| matches!(access.kind, AccessKind::Load | AccessKind::Store))?;
    let is_plain = !inst.spelling().has(Flag::Volatile) && !inst.spelling().has(Flag::Ordered);
    if access.space != Some(Space::Shared)
        || !is_plain
        || access.width_bytes < 4
        || access.width_bytes > 16
    {
        return None;
    }
    let form = forms.of_operand(inst, access.operand)?;
    let of_term = |term: &Term| {
        Bits::constant(term.factor as u32).times(match term.atom {
            Atom::Value(value) => bits.of(value),
            Atom::Special(special) => bits.of_special(special),
            Atom::Variable(id) => address_of(id),
        })
    };
    let base = form.terms.iter().map(of_term).fold(Bits::constant(0), Bits::plus);
    let line_bytes = 1i32 << base.known.min(4);
    let at = form.constant.wrapping_add(base.residue as i32 & (line_bytes - 1));
    let guard = context.ssa().guard(inst).zip(inst.guard().map(|guard| guard.negated));
    let key = Key { terms: form.terms, line: at.div_euclid(line_bytes), guard };
    Some((
        key,
        Candidate {
            inst: inst.id,
            offset: at.rem_euclid(line_bytes) as u32,
            width_bytes: access.width_bytes,
        },
    ))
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
