//! The shared memory that a root pays for without naming it.
//!
//! ptxas allocates every array that a function declares, used or not. And nvlink, like ptxas in a
//! debug build, gives an array that several kernels use the same address in all of them. A kernel
//! with one such *common* array may so have holes for all the others, and grow when they do.

use machine::STATIC_SHARED_LIMIT;
use ptx_parser::{Space, VarId, Variable};
use rustc_hash::{FxHashMap, FxHashSet};
use simt::ArrayId;
use ssa::Context;

use super::array::{Array, Key};
use super::room::{WIDEST_BYTES, footprint};
use super::survey::Survey;

/// The most that `bytes` of a variable take, with the gap that its alignment may leave.
fn with_gap(variable: &Variable<'_>, bytes: u64) -> u64 {
    let gap = variable.alignment.saturating_sub(WIDEST_BYTES);
    bytes.next_multiple_of(WIDEST_BYTES.into()) + u64::from(gap)
}

/// The room for the arrays that `functions` declare, and that are not among the `named`.
pub fn unused_bytes(functions: &[&Context<'_>], named: &[Array<'_>]) -> u64 {
    let named: FxHashSet<_> = named.iter().map(|array| array.id).collect();
    let mut bytes = 0;
    for context in functions {
        let locals = context.body.locals.iter().zip(context.module.variables.len()..);
        for (variable, index) in locals.filter(|(variable, _)| variable.space == Space::Shared) {
            let id = ArrayId::of(context, VarId::new(index));
            if !named.contains(&id) {
                bytes += with_gap(variable, variable.bytes.unwrap_or(0).min(1 << 32));
            }
        }
    }
    bytes
}

/// Adds the holes for common arrays to each root's `unnamed_bytes`. Where they might not fit, the
/// arrays must keep their size.
pub fn reserve_holes(surveys: &mut [Survey<'_>]) {
    // Arrays of different roots are laid out apart, so each is taken to grow all that it can: a
    // padding is at most half a row, and a swizzle fills up one line.
    let grown = |array: &Array<'_>| {
        with_gap(&array.variable, array.static_bytes() + array.static_bytes() / 2 + 128)
    };
    let mut common = FxHashMap::<Key, (usize, u64)>::default();
    for array in surveys.iter().flat_map(|survey| &survey.arrays) {
        common.entry(array.key).or_insert((0, grown(array))).0 += 1;
    }
    common.retain(|_, (roots, _)| *roots > 1);
    let all_bytes: u64 = common.values().map(|&(_, bytes)| bytes).sum();

    let (mut full_roots, mut full_users) = (0, FxHashMap::<Key, usize>::default());
    for survey in surveys.iter_mut() {
        let own = survey.arrays.iter().filter_map(|array| common.get(&array.key));
        let own_bytes: u64 = own.map(|&(_, bytes)| bytes).sum();
        if own_bytes == 0 {
            continue;
        }
        survey.unnamed_bytes += all_bytes - own_bytes;
        let sizes: Vec<_> = survey.arrays.iter().map(Array::static_bytes).collect();
        if footprint(survey, &sizes).is_none_or(|bytes| bytes > STATIC_SHARED_LIMIT) {
            full_roots += 1;
            survey.arrays.iter().for_each(|array| *full_users.entry(array.key).or_default() += 1);
        }
    }
    for array in surveys.iter_mut().flat_map(|survey| &mut survey.arrays) {
        let users = full_users.get(&array.key).copied().unwrap_or(0);
        array.may_overfill_others = common.contains_key(&array.key) && users < full_roots;
    }
}
