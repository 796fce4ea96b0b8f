//! Properties of the rewrite, on generated kernels.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ptxlens_tests::generator::{from_seed, kernels};
use ptxlens_tests::rewriting::{Setup, trial};
use ptxlens_tests::tiles;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::with_cases(250) })]

    /// Some of the setups choose the layout for a block shape other than the one that runs.
    #[test]
    fn a_rewrite_keeps_every_result_and_is_its_own_rewrite(kernel in kernels(), seed in any::<u64>().no_shrink()) {
        let setup = Setup::random(kernel.block, seed);
        prop_assert_eq!(trial(&kernel, &setup, seed).err(), None, "{:?}", setup);
    }
}

#[test]
fn shared_addresses_are_right_at_every_block_shape() {
    let mut changed = 0;
    for seed in 0..400 {
        let tile = tiles::from_seed(seed);
        let result = tile.trial(&Setup::random(tile.block, seed), seed);
        let result =
            result.unwrap_or_else(|problem| panic!("seed {seed}: {problem}\n{}", tile.ptx));
        changed += usize::from(result.excess.is_some());
    }
    assert!(changed >= 150, "only {changed} were changed");
}

#[test]
fn excess_wavefronts_do_not_grow_where_every_execution_is_known() {
    let (mut checked, mut totals) = (0, [0, 0]);
    for seed in 0..250 {
        let kernel = from_seed(seed);
        let result = trial(&kernel, &Setup::for_block(kernel.block), seed).unwrap();
        let has_layout = result.report.arrays.iter().any(|array| array.outcome.is_ok());
        let Some([before, after]) = result.excess.filter(|_| has_layout) else { continue };
        let mut changes =
            result.report.arrays.iter().filter_map(|array| array.outcome.as_ref().ok());
        if !kernel.has_runtime_guards && changes.all(|change| change.unknown_accesses == 0) {
            assert!(after <= before, "seed {seed}: {before} -> {after}");
            checked += 1;
        }
        totals = [totals[0] + before, totals[1] + after];
    }
    assert!(checked >= 20 && 5 * totals[1] < totals[0], "{checked} kernels; {totals:?}");
}
