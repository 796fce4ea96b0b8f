//! Finds where two runs of one input differ.

use super::verdict::{Difference, Place, Word};
use crate::launch::Launch;
use crate::memory::map::Region;
use crate::memory::value_of;
use crate::outcome::Position;
use crate::program::Program;
use crate::run::Run;

/// The lowest word of global memory that differs, or else the first `printf` that does.
pub(super) fn difference(before: &Run, after: &Run, launch: &Launch) -> Option<Difference> {
    if let Some(byte) = before.memory.first_difference(&after.memory) {
        let address = byte & !3;
        let word = |run: &Run| Word {
            value: value_of(&run.memory.read(address, 4)) as u32,
            writer: run.memory.writer(byte).map(|writer| Position {
                site: run.program.sites[writer.pc as usize],
                thread: launch.block.thread_id(writer.thread.into()),
            }),
        };
        return Some(Difference::Memory {
            place: place(before.program, address),
            before: word(before),
            after: word(after),
        });
    }
    let said = |run: &Run, index: usize| {
        run.printed.get(index).map(|printed| (printed.at.thread, printed.text.clone()))
    };
    let index = (0..before.printed.len().max(after.printed.len()))
        .find(|&i| said(before, i) != said(after, i))?;
    Some(Difference::Printed {
        before: before.printed.get(index).cloned(),
        after: after.printed.get(index).cloned(),
    })
}

fn place(program: &Program, address: u64) -> Place {
    if let Some(variable) =
        program.globals.iter().find(|variable| variable.range.contains(&address))
    {
        return Place::Variable {
            name: variable.name.clone(),
            offset: address - variable.range.start,
        };
    }
    match Region::holding(address).filter(|region| region.parameter < program.parameters().len()) {
        Some(region) => {
            Place::Pointee { region, offset: address.wrapping_sub(region.address()) as i64 }
        }
        None => Place::Address(address),
    }
}
