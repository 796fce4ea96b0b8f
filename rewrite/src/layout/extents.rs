//! Bounds on `%tid` that hold in every launch in which the kernel is valid.
//!
//! Directives give some. The arrays give more: if every thread stores to `tile[tid.y + 24][tid.x]`
//! and `tile` has 32 rows, then `tid.y` is below 8. A layout already takes accesses to stay inside
//! their array, so this assumes nothing new, and it gives a tiled kernel its block's shape for free.
//!
//! Real kernels do read past an array and then drop the value. So a load counts only if what it
//! reads is sure to be stored.

use cfg::{BlockId, Cfg};
use machine::BlockShape;
use ptx_parser::{AccessKind, Axis, Inst, Op, Operand, Special};
use ssa::{Atom, Bits, Context, KnownBits, LinearForms, User};

use super::functions::Functions;
use super::survey::Survey;

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];
/// Each is compared with every other block that has an access. Stopping only leaves bounds wider.
const MOST_BLOCKS_TRIED: usize = 64;
pub const ANY_BLOCK: [u32; 3] =
    [BlockShape::MAX_THREADS, BlockShape::MAX_THREADS, BlockShape::MAX_Z];

/// What the launch of a root cannot exceed.
pub fn of_launch(root: &Context<'_>, pinned: Option<BlockShape>) -> [u32; 3] {
    let tuning = &root.function().tuning;
    let limit = tuning.thread_limit().unwrap_or(u32::MAX).max(1);
    let exact = tuning.required_threads.and_then(BlockShape::new).or(pinned);
    exact.map_or(ANY_BLOCK.map(|extent| extent.min(limit)), BlockShape::extents)
}

/// Narrows `extents` to what holds for each thread that accesses shared memory in the kernel's own
/// body.
pub fn narrowed(functions: &Functions<'_>, survey: &Survey<'_>, mut extents: [u32; 3]) -> [u32; 3] {
    let context = functions.get(survey.root);
    let callees = survey.functions[1..].iter().map(|&id| functions.get(id));
    let may_end_unseen = survey.meets_unseen_code
        || callees
            .into_iter()
            .any(|callee| callee.body.has_op(|op| matches!(op, Op::Exit | Op::Trap)));
    let flow = context.flow();
    // The post-dominators make up an exit for an endless loop, which no thread need pass.
    if may_end_unseen || flow.loops.iter().any(|(_, found)| found.exits.is_empty()) {
        return extents;
    }
    let reaches =
        || survey.provenance.reaches.iter().filter(|reach| reach.site.function == survey.root);
    let mut blocks: Vec<BlockId> =
        reaches().map(|reach| flow.cfg.block_of(reach.site.inst)).collect();
    blocks.dedup();
    let goes_with = |a, b| flow.dominators.dominates(a, b) || flow.post_dominators.dominates(a, b);
    let mut is_common = rustc_hash::FxHashMap::default();

    let bits = KnownBits::new(context, extents, &|_| Bits::ANY);
    let mut forms = LinearForms::new(context, &bits);
    let reads_extent = AXES.map(|axis| {
        context.body.symbol_operands().contains(&Operand::Special(Special::Ntid(axis)))
    });
    for reach in reaches() {
        let (inst, block) = (context.inst(reach.site.inst), flow.cfg.block_of(reach.site.inst));
        if inst.guard().is_some() {
            continue;
        }
        let Some(form) = forms.of_operand(inst, reach.access.operand) else { continue };
        let Some(spare_bytes) = spare_bytes(context, &bits, &form, reach.access.width_bytes) else {
            continue;
        };
        // The bound is for threads that get here, and `%ntid` counts the others too.
        let is_for_all = flow.post_dominators.dominates(block, Cfg::ENTRY);
        let bounds =
            AXES.map(|axis| match i64::from(form.factor(Atom::Special(Special::Tid(axis)))) {
                stride if stride > 0 && (is_for_all || !reads_extent[axis as usize]) => {
                    (spare_bytes / stride + 1) as u32
                }
                _ => u32::MAX,
            });
        let narrower = [0, 1, 2].map(|axis| extents[axis].min(bounds[axis]));
        let must_be_inside = || match reach.access.kind {
            AccessKind::Store | AccessKind::Atomic => true,
            AccessKind::Load => is_stored(context, inst),
            _ => false,
        };
        if narrower == extents || is_common.len() == MOST_BLOCKS_TRIED {
            continue;
        }
        let is_with_all = || blocks.iter().all(|&other| goes_with(block, other));
        if *is_common.entry(block).or_insert_with(is_with_all) && must_be_inside() {
            extents = narrower;
        }
    }
    extents
}

/// For an address that is a static array plus a constant plus terms that are neither negative nor
/// able to wrap: how much those terms can add before the access leaves the array.
fn spare_bytes(
    context: &Context<'_>,
    bits: &KnownBits,
    form: &ssa::Linear,
    width_bytes: u32,
) -> Option<i64> {
    let (mut bytes, mut most) = (None, 0i64);
    for term in &form.terms {
        let max = match term.atom {
            Atom::Variable(id) if term.factor == 1 && bytes.is_none() => {
                bytes = Some(context.variable(id).bytes?);
                continue;
            }
            Atom::Value(value) if term.factor > 0 => bits.of(value).max,
            Atom::Special(special) if term.factor > 0 => bits.of_special(special).max,
            _ => return None,
        };
        most = most.saturating_add(i64::from(term.factor) * i64::from(max));
    }
    let spare = bytes?.min(1 << 30) as i64 - i64::from(form.constant) - i64::from(width_bytes);
    (most < 1 << 30 && (0..1 << 30).contains(&spare)).then_some(spare)
}

/// Whether the loaded value is sure to reach a store, through arithmetic that cannot drop it.
fn is_stored(context: &Context<'_>, load: Inst<'_>) -> bool {
    const MOST_STEPS: usize = 256;
    let (ssa, flow) = (context.ssa(), context.flow());
    let start = flow.cfg.block_of(load.id);
    let mut pending = ssa.defs(load).to_vec();
    for _ in 0..MOST_STEPS {
        let Some(value) = pending.pop() else { break };
        for &user in context.users(value) {
            let User::Inst(id) = user else { continue };
            let inst = context.inst(id);
            if inst.guard().is_some()
                || !flow.post_dominators.dominates(flow.cfg.block_of(id), start)
            {
                continue;
            }
            let is_addend = |index| inst.operand(index).as_reg() == Some(ssa[value].reg);
            match inst.op() {
                Op::St if inst.spelling().space() == Some(ptx_parser::Space::Global) => {
                    return true;
                }
                Op::Mov | Op::Cvt | Op::Add | Op::Sub | Op::Xor => pending.extend(ssa.defs(inst)),
                // A factor can be dropped by a zero.
                Op::Mad | Op::Fma if is_addend(3) => pending.extend(ssa.defs(inst)),
                _ => {}
            }
        }
    }
    false
}
