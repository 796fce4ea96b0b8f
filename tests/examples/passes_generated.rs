//! Runs the passes other than the layouts on generated kernels, and each kernel before and after.
//!
//! `cargo run --release -p ptxlens-tests --example passes_generated -- COUNT [FIRST_SEED]`

use std::process::ExitCode;

use ptxlens_tests::rewriting::{Setup, trial};
use ptxlens_tests::{generator, pointers, scribbles};
use rewrite::Pass;

fn main() -> ExitCode {
    let mut numbers =
        std::env::args().skip(1).map(|text| text.parse::<u64>().expect("a whole number"));
    let (count, first) = (numbers.next().unwrap_or(10_000), numbers.next().unwrap_or(0));
    let mut wrong = 0;
    for pass in [Pass::Spaces, Pass::Vectorize, Pass::Broadcast, Pass::Dce, Pass::Rename] {
        let (setup, mut changed) = (Setup { pointer_alignment: 16, ..Setup::only(pass) }, 0);
        for seed in first..first + count {
            let kernel = match (pass, seed % 8) {
                (_, 0) => generator::from_seed(seed),
                (_, 1) | (Pass::Spaces, 2..7) => pointers::module(seed, true),
                _ => scribbles::kernel(seed),
            };
            match trial(&kernel, &setup, seed) {
                Ok(result) => changed += u64::from(result.excess.is_some()),
                Err(problem) => {
                    println!("{pass}, seed {seed}: {problem}");
                    wrong += 1;
                }
            }
        }
        println!("{pass}: {count} kernels, {changed} changed");
    }
    println!("{wrong} wrong");
    ExitCode::from(u8::from(wrong > 0))
}
