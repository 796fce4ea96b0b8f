pub const PAGE: &str = "\
A load, store or atomic goes through a generic address.

## Why it matters

The hardware must find the space of a generic address on every access, the address takes two
registers where a shared one takes one, and ptxas can neither merge nor reorder such accesses as
freely. If the space is not known at all, ptxlens cannot tell the access's cost either.

## Example

    __device__ __noinline__ float sum(const float* row);   // called with a shared array

Inline the function, or let `ptxlens rewrite` specialise it. `__builtin_assume(__isShared(row))` tells
the compiler the same.

## Severity

Always a note.
";

use super::draft::Groups;
use super::{Rule, Subject};
use crate::report::{Finding, Severity};

pub fn check(subject: &Subject<'_, '_>) -> Vec<Finding> {
    let function = subject.function;
    let mut groups = Groups::new();
    for (key, facts) in &function.facts.accesses {
        let inst = function.context.inst(key.inst);
        let is_matrix = matches!(inst.op(), ptx_parser::Op::Ldmatrix | ptx_parser::Op::Stmatrix);
        if facts.access.space.is_none() && facts.wrong_space.is_none() && !is_matrix {
            groups.add(key.space, inst, facts.costs.totals.executions, (key.space, facts));
        }
    }
    groups.findings(|group| {
        let finding = |message| subject.finding(Rule::GenericAccess, Severity::Note, group.inst, message);
        match group.detail {
            (Some(space), _) => finding(format!("a generic address is used for {} memory", space.name()))
                .help("`ptxlens rewrite` gives the access its space where it can prove it"),
            (None, facts) => {
                let origin = function.culprit(group.inst, facts).map(|culprit| {
                    format!("the pointer depends on {} (line {})", culprit.description(), culprit.inst.line())
                });
                finding("the space of a generic address is unknown, and so is its cost".to_owned())
                    .label(origin.unwrap_or_default())
                    .help("if you know the space, say so with `__builtin_assume(__isGlobal(p))` or `__isShared`")
            }
        }
    })
}
