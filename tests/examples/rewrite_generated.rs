//! Rewrites generated kernels under random options, and runs each before and after. Even seeds
//! come from the general generator, and odd ones from that of tiles.
//!
//! `cargo run --release -p ptxlens-tests --example rewrite_generated -- COUNT [FIRST_SEED]`

use std::collections::BTreeMap;
use std::process::ExitCode;

use ptxlens_tests::rewriting::{Setup, trial};
use ptxlens_tests::{generator, tiles};

fn main() -> ExitCode {
    let mut numbers =
        std::env::args().skip(1).map(|text| text.parse::<u64>().expect("a whole number"));
    let (count, first) = (numbers.next().unwrap_or(100_000), numbers.next().unwrap_or(0));
    let (mut changed, mut grew, mut wrong, mut excess) = (0, 0, 0, [0, 0]);
    let mut outcomes = BTreeMap::<&str, u64>::new();
    for seed in first..first + count {
        let outcome = if seed % 2 == 0 {
            let kernel = generator::from_seed(seed);
            trial(&kernel, &Setup::random(kernel.block, seed), seed)
        } else {
            let tile = tiles::from_seed(seed);
            tile.trial(&Setup::random(tile.block, seed), seed)
        };
        let result = match outcome {
            Ok(result) => result,
            Err(problem) => {
                println!("seed {seed}: {problem}");
                wrong += 1;
                continue;
            }
        };
        for array in &result.report.arrays {
            *outcomes
                .entry(
                    array
                        .outcome
                        .as_ref()
                        .map_or_else(|refusal| refusal.reason.code(), |_| "changed"),
                )
                .or_default() += 1;
        }
        if let Some([before, after]) = result.excess {
            changed += 1;
            grew += u64::from(after > before);
            excess = [excess[0] + before, excess[1] + after];
        }
    }
    println!("{count} kernels, {changed} changed, {wrong} wrong");
    println!(
        "excess wavefronts of those changed: {} -> {}; more than before in {grew}",
        excess[0], excess[1]
    );
    println!("arrays with a conflict: {outcomes:?}");
    ExitCode::from(u8::from(wrong > 0))
}
