//! A simulated register assignment, one instruction at a time.

use std::collections::BTreeSet;

use ptx_parser::InstId;
use regalloc_sim::{Assignment, Location, OpId, Simulation, Slot};

pub const LEGEND: &str = "\
after //: simulated registers, not ptxas's own. Results <- operands; none if dead, constant or folded.
R2<[R1+8]: loaded or copied from there. R2>[R1+8]: stored there. WAR, WAW: a false dependency.
";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Allocated,
    Renamed,
}

/// The registers of each instruction that has any, and what holds it up.
pub fn describe(simulation: &Simulation, stage: Stage) -> Vec<(InstId, String)> {
    let (assignment, dependencies, conflicts) = match stage {
        Stage::Allocated => {
            (&simulation.allocated, &simulation.renaming.before, &simulation.bank_conflicts_before)
        }
        Stage::Renamed => {
            (&simulation.renamed, &simulation.renaming.after, &simulation.bank_conflicts_after)
        }
    };
    let set = |ops: &[OpId]| ops.iter().copied().collect::<BTreeSet<_>>();
    let marks = [
        (set(&dependencies.write_after_read), "  WAR"),
        (set(&dependencies.write_after_write), "  WAW"),
        (set(conflicts), "  bank conflict"),
    ];
    let code = &simulation.code;
    let ops = code.ops.indices().filter(|&op| code.defs(op).len() + code.uses(op).len() > 0);
    ops.map(|op| {
        let results = operands(assignment, code.defs(op), assignment.defs(code, op), '>');
        let sources = operands(assignment, code.uses(op), assignment.uses(code, op), '<');
        let mut text = format!("{results} <- {sources}").trim().to_owned();
        text.extend(marks.iter().filter(|(ops, _)| ops.contains(&op)).map(|&(_, mark)| mark));
        (code.ops[op].inst, text)
    })
    .collect()
}

fn operands(
    assignment: &Assignment,
    slots: &[Slot],
    registers: &[Location],
    arrow: char,
) -> String {
    let pairs: Vec<_> = slots.iter().zip(registers.iter().copied()).collect();
    let groups = pairs.chunk_by(|_, (next, _)| next.group == 0).map(|group| {
        let at_home = group.iter().all(|&(slot, register)| assignment.homes[slot.word] == register);
        let used = match group {
            [(_, first), .., (_, last)] => format!("{first}:{last}"),
            _ => group[0].1.to_string(),
        };
        let homes: Vec<_> =
            group.iter().map(|(slot, _)| assignment.homes[slot.word].to_string()).collect();
        if at_home { used } else { format!("{used}{arrow}{}", homes.join(":")) }
    });
    groups.collect::<Vec<_>>().join(", ")
}
