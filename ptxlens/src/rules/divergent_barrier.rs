pub const PAGE: &str = "\
Some threads of a block skip a barrier and carry on.

## Why it matters

`__syncthreads()` (`bar.sync`) needs every thread of the block that has not exited to reach the same
instruction. Agreeing within each warp is not enough. Otherwise the kernel may hang, or threads may
pass the barrier early and read shared memory that is not yet written. ptxas accepts such code
silently. A barrier inside a called function counts as one at the call.

## Example

    if (threadIdx.x < 16) {
        tile[threadIdx.x] = in[threadIdx.x];
        __syncthreads();
    }
    out[threadIdx.x] = tile[0];

Move the barrier out of the `if`.

## Severity

An error if the block shape is known and decides the branch. A warning if the shape is a guess, or
the branch also depends on run-time values. A note if the condition went through a shuffle, shared
memory or something else by which the program may have made it uniform.

Threads that return before a barrier are not reported: barriers ignore exited threads. A barrier
with a thread count only needs whole warps.
";

use ptx_parser::{Flag, FuncId, Inst, Op, Operand};
use simt::{Program, Uniformity};

use super::draft::Groups;
use super::skips::{Skip, Skips};
use super::{Rule, Subject, phrases};
use crate::report::{DivergenceSource, Finding, Severity};

pub fn check(subject: &Subject<'_, '_>) -> Vec<Finding> {
    let function = subject.function;
    let mut skips = None;
    let mut groups = Groups::new();
    for (&id, sync) in &function.facts.syncs {
        let inst = function.context.inst(id);
        let Some(level) = forbidden_level(&function.analysis.program, inst) else { continue };
        if sync.guard >= level {
            groups.add(id, inst, 0.0, (inst, sync.guard_decided));
        } else if subject.conditions(inst).by_thread
            && let Some(Skip { branch, facts, has_counterpart }) =
                skips.get_or_insert_with(|| Skips::new(function)).find(inst, level)
            && (!has_counterpart || needs_one_instruction(inst))
        {
            groups.add(branch.id, inst, 0.0, (branch, facts.decided));
        }
    }
    groups.findings(|group| finding(subject, group.inst, group.detail.0, group.detail.1))
}

fn has_thread_count(barrier: Inst<'_>) -> bool {
    barrier.operands().len() > if barrier.op() == Op::BarRed { 3 } else { 1 }
}

fn needs_one_instruction(inst: Inst<'_>) -> bool {
    inst.op() == Op::Call || inst.spelling().has(Flag::Aligned)
}

/// The least disagreement about running `inst` that is a fault; `None` if any is allowed.
fn forbidden_level(program: &Program<'_>, inst: Inst<'_>) -> Option<Uniformity> {
    match inst.call().map(|call| call.target) {
        Some(Operand::Function(callee)) => may_wait(program, callee).then_some(Uniformity::Warp),
        _ if !simt::is_block_barrier(inst.op()) => None,
        _ if !has_thread_count(inst) => Some(Uniformity::Warp),
        _ => inst.spelling().has(Flag::Aligned).then_some(Uniformity::Divergent),
    }
}

/// Whether a call may come to a barrier for the whole block.
fn may_wait(program: &Program<'_>, callee: FuncId) -> bool {
    let waits = |inst: Inst<'_>| simt::is_block_barrier(inst.op()) && !has_thread_count(inst);
    let reached = program.calls.reachable(callee).into_iter();
    reached
        .filter_map(|id| program.device_function(id))
        .any(|callee| callee.body.has_op(simt::is_block_barrier) && callee.body.insts().any(waits))
}

fn finding(subject: &Subject<'_, '_>, barrier: Inst<'_>, test: Inst<'_>, decided: bool) -> Finding {
    let chain = subject.function.chains().of(subject.function.context, test);
    let severity = match chain.cause {
        _ if decided => subject.error_if_shape_is_known(),
        DivergenceSource::ThreadId | DivergenceSource::Atomic if !chain.exchanged => Severity::Warning,
        _ => Severity::Note,
    };
    let what = if barrier.op() == Op::Call { "a call that holds a barrier" } else { "a barrier" };
    let verb = if decided { "skip" } else { "may skip" };
    let label = match test.id == barrier.id {
        true => "its guard differs between threads".to_owned(),
        false => format!("the branch at line {} leads some threads past this", test.line()),
    };
    subject
        .finding(Rule::DivergentBarrier, severity, barrier, format!("some threads {verb} {what} and carry on"))
        .label(label)
        .note(phrases::chain(&chain))
        .resting_on_shape(subject)
        .help("move the barrier out of the branch, or make the condition the same for the whole block")
}
