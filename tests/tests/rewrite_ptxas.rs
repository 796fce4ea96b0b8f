//! What ptxas makes of rewritten code.

use ptxlens_tests::corpus::{self, Case, cases};
use ptxlens_tests::rewriting::Setup;
use ptxlens_tests::toolkit::{assemble, machine_code};
use ptxlens_tests::{generator, tiles};

#[test]
#[ignore = "needs ptxas"]
fn ptxas_accepts_every_output() {
    let mut inputs: Vec<_> =
        cases().iter().map(|case| (case.default_ptx(), Setup::pinned(case.block))).collect();
    for entry in std::fs::read_dir(corpus::root().join("variants")).unwrap() {
        let path = entry.unwrap().path();
        inputs.extend(
            path.is_file().then(|| (std::fs::read_to_string(&path).unwrap(), Setup::default())),
        );
    }
    for seed in 0..15 {
        let (kernel, tile) = (generator::from_seed(seed), tiles::from_seed(seed));
        inputs.push((kernel.ptx, Setup::random(kernel.block, seed)));
        inputs.push((tile.ptx, Setup::random(tile.block, seed)));
    }
    let mut changed = 0;
    for (ptx, setup) in inputs {
        let (text, _) = setup.rewrite(&ptx);
        if text != ptx {
            assemble(&text, "-arch=sm_90 -O0 -c");
            changed += 1;
        }
    }
    assert!(changed >= 30, "only {changed} were changed");
}

/// Prints the table of `docs/passes.md` with `--nocapture`.
#[test]
#[ignore = "needs ptxas"]
fn a_rewrite_takes_about_as_many_machine_instructions_as_padding_the_source() {
    for case in cases() {
        let Some(twin) = case.get("twin").map(Case::named) else { continue };
        let sm = case.min_sm.max(80);
        let ptx = case.ptx(sm);
        let [any_block, pinned] = [Setup::for_block(case.block), Setup::pinned(case.block)]
            .map(|setup| setup.rewrite(&ptx).0);
        let [original, padded, any_block, pinned] =
            [ptx, twin.ptx(sm), any_block, pinned].map(|ptx| machine_code(&ptx, sm).len());
        let [any_ratio, pinned_ratio] =
            [any_block, pinned].map(|count| count as f64 / padded as f64);
        println!(
            "| `{}` | {original} | {padded} | {any_block} ({any_ratio:.2}) | {pinned} ({pinned_ratio:.2}) |",
            case.name
        );
        assert!(any_ratio <= 1.15 && pinned_ratio <= 1.1, "{}", case.name);
    }
}
