//! False dependencies: an operation that overwrites a register must wait for those before it that
//! read it (write after read) or wrote it (write after write), although it needs nothing of theirs.
//!
//! The GPU renames nothing at run time. These only limit how ptxas can reorder the code once it has
//! allocated registers.

use super::bundles::Level;
use super::colour::Colouring;
use super::{Assignment, Location};
use crate::OpId;
use crate::code::Code;
use crate::schedule::latency;

/// How many operations apart two can be and still count as in each other's way.
pub const WINDOW: u32 = 8;

/// The false dependencies of an assignment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FalseDependencies {
    /// The operation that has to wait, once for each register.
    pub write_after_read: Vec<OpId>,
    pub write_after_write: Vec<OpId>,
    /// The longest chain of true and false dependencies in each block, summed, in issue slots.
    pub critical_path: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Renaming {
    pub before: FalseDependencies,
    pub after: FalseDependencies,
}

impl Renaming {
    pub(super) fn compare(code: &Code, before: &Assignment, after: &Assignment) -> Self {
        Self {
            before: FalseDependencies::find(code, before),
            after: FalseDependencies::find(code, after),
        }
    }
}

/// The last operations to touch a register.
#[derive(Clone, Copy, Default)]
struct History {
    written: Option<OpId>,
    /// Since `written`.
    read: Option<OpId>,
}

impl FalseDependencies {
    pub fn count(&self) -> usize {
        self.write_after_read.len() + self.write_after_write.len()
    }

    fn find(code: &Code, assignment: &Assignment) -> Self {
        let mut found = Self::default();
        let mut histories = vec![History::default(); assignment.count(Location::General) as usize];
        let mut issued = vec![0u64; code.ops.len()];
        let general = |location: &Location| match *location {
            Location::General(number) => Some(number as usize),
            _ => None,
        };
        for (block, range) in code.blocks.iter_enumerated().map(|(id, block)| (id, &block.ops)) {
            let mut longest = 0;
            for op in code.ops_of(block) {
                let finished =
                    |op: OpId| issued[op.index()] + u64::from(latency(code.ops[op].unit));
                let makers = code.uses(op).iter().filter_map(|slot| code.words[slot.word].op);
                let makers = makers.filter(|maker| range.contains(&maker.index()));
                let mut start = makers.clone().map(finished).max().unwrap_or(0);
                // An operation that it truly depends on is in its way whatever the registers.
                let is_in_the_way = |&other: &OpId| {
                    (range.start..op.index()).contains(&other.index())
                        && op.raw() - other.raw() <= WINDOW
                        && !makers.clone().any(|maker| maker == other)
                };
                for register in assignment.defs(code, op).iter().filter_map(general) {
                    let History { written, read } = histories[register];
                    if let Some(reader) = read.filter(is_in_the_way) {
                        found.write_after_read.push(op);
                        start = start.max(issued[reader.index()] + 1);
                    } else if let Some(writer) =
                        written.filter(is_in_the_way).filter(|_| read.is_none())
                    {
                        found.write_after_write.push(op);
                        start = start.max(finished(writer));
                    }
                }
                longest = longest.max(start + u64::from(latency(code.ops[op].unit)));
                issued[op.index()] = start;
                for register in assignment.uses(code, op).iter().filter_map(general) {
                    histories[register].read = Some(op);
                }
                for register in assignment.defs(code, op).iter().filter_map(general) {
                    histories[register] = History { written: Some(op), read: None };
                }
            }
            found.critical_path += longest;
        }
        found
    }
}

/// Moves each bundle, where it can, to registers below `limit` that nothing else touches within the
/// window. It keeps its bank, so that no conflict comes back.
pub(super) fn rename(colouring: &mut Colouring<'_>, limit: u32) {
    let movable = |&id: &usize| {
        let bundle = &colouring.bundles[id];
        bundle.level == Level::General && !bundle.shape.lanes.is_empty()
    };
    let mut order: Vec<_> = (0..colouring.bundles.len()).filter(movable).collect();
    order.sort_by_cached_key(|&id| colouring.bundles[id].shape.first_point());
    for id in order {
        let bank = colouring.bundles[id].base % 2;
        // Each operation has two points, and a read comes one before its own write.
        colouring.relocate(id, limit, 2 * WINDOW + 1, |place| place % 2 == bank);
    }
}
