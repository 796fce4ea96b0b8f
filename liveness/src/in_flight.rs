//! Registers that an asynchronous `wgmma` still owns.
//!
//! Its accumulator and A registers cannot be reused until the `wgmma.wait_group` that retires its
//! group, even if the program never reads them again.

use std::collections::BTreeMap;

use cfg::Flow;
use ptx_parser::{Body, InstId, Op, Operand, Reg};
use rustc_hash::FxHashSet;

/// The hardware tracks no more pending groups than this.
const MOST_GROUPS: i64 = 8;

/// For each instruction that runs while some `wgmma` is in flight, the registers held.
pub(crate) fn held_registers(body: &Body<'_>, flow: &Flow) -> BTreeMap<InstId, Vec<Reg>> {
    let mut held = BTreeMap::<_, Vec<_>>::new();
    if !body.has_op(|op| op == Op::WgmmaMmaAsync) {
        return held;
    }
    for mma in body.insts().filter(|inst| inst.op() == Op::WgmmaMmaAsync) {
        let fragments = mma.operands().iter().take(2).filter_map(|&operand| match operand {
            Operand::List(list) => Some(mma.list(list)),
            _ => None,
        });
        let registers: Vec<_> =
            fragments.flatten().filter_map(|element| element.as_reg()).collect();
        let mut seen = FxHashSet::default();
        // An instruction just executed, and the commits since the `wgmma`.
        let mut pending = vec![(mma.id, 0)];
        while let Some((done, commits)) = pending.pop() {
            let block = flow.cfg.block_of(done);
            let next: Vec<InstId> = match flow.cfg.range(block).contains(&(done.index() + 1)) {
                true => vec![done + 1],
                false => {
                    flow.cfg.successors(block).filter_map(|to| flow.cfg.insts(to).next()).collect()
                }
            };
            for inst in
                next.into_iter().filter(|&id| seen.insert((id, commits))).map(|id| body.inst(id))
            {
                held.entry(inst.id).or_default().extend(&registers);
                match (inst.op(), inst.guard(), inst.operand(0)) {
                    (Op::WgmmaWaitGroup, None, Operand::Int(may_stay)) if commits > may_stay => {}
                    (Op::WgmmaCommitGroup, None, _) => {
                        pending.push((inst.id, MOST_GROUPS.min(commits + 1)))
                    }
                    _ => pending.push((inst.id, commits)),
                }
            }
        }
    }
    for registers in held.values_mut() {
        registers.sort_unstable();
        registers.dedup();
    }
    held
}
