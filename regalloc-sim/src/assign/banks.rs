//! Operand bank conflicts. Even and odd registers are in different banks, and an instruction that
//! reads three from one bank takes an extra cycle. The reuse cache, which hides some, is left out.

use smallvec::SmallVec;

use super::bundles::{Level, Seat};
use super::colour::Colouring;
use super::{Assignment, Location};
use crate::OpId;
use crate::code::{Code, Slot, Unit};

/// Whether the operation is arithmetic on lone words, three of which come from one bank.
fn has_conflict(code: &Code, op: OpId, location: impl Fn(usize) -> Location) -> bool {
    let is_source = |(slot, _): &(&Slot, usize)| slot.group == 1 && slot.tied.is_none();
    let sources = code.uses(op).iter().zip(code.ops[op].use_slots()).filter(is_source);
    let general = sources.filter_map(|(_, index)| match location(index) {
        Location::General(number) => Some(number),
        _ => None,
    });
    let mut registers: SmallVec<[u32; 4]> = general.collect();
    registers.sort_unstable();
    registers.dedup();
    code.ops[op].unit == Unit::Arithmetic
        && registers.len() == 3
        && registers.iter().all(|number| number % 2 == registers[0] % 2)
}

pub(super) fn conflicts<'a>(
    code: &'a Code,
    assignment: &'a Assignment,
) -> impl Iterator<Item = OpId> + 'a {
    code.ops.indices().filter(|&op| has_conflict(code, op, |slot| assignment.operands[slot]))
}

/// Moves lone words to the other bank, below `limit`, wherever that leaves fewer conflicts.
pub(super) fn avoid(colouring: &mut Colouring<'_>, limit: u32) {
    let code = colouring.code;
    let mut readers: Vec<(usize, OpId)> = code
        .ops
        .iter_enumerated()
        .filter(|(_, op)| op.unit == Unit::Arithmetic && op.uses >= 3)
        .flat_map(|(id, op)| {
            colouring.operands[op.use_slots()].iter().map(move |seat| (seat.bundle, id))
        })
        .collect();
    readers.sort_unstable();
    readers.dedup();

    for readers in readers.chunk_by(|(a, _), (b, _)| a == b) {
        let id = readers[0].0;
        let bundle = &colouring.bundles[id];
        if bundle.level != Level::General || bundle.shape.lanes.len() != 1 {
            continue;
        }
        let base = bundle.base;
        // A register that nothing uses stands for the whole bank.
        let conflicts_in = |bank: usize| {
            let location = |slot: usize| match colouring.operands[slot] {
                Seat { bundle, .. } if bundle == id => {
                    Location::General(u32::MAX - 1 + bank as u32)
                }
                seat => colouring.location(seat),
            };
            readers.iter().filter(|&&(_, op)| has_conflict(code, op, location)).count()
        };
        if conflicts_in(1 - base % 2) < conflicts_in(base % 2) {
            colouring.relocate(id, limit, 0, |place| place % 2 != base % 2);
        }
    }
}
