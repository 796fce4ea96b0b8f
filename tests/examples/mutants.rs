//! Measures how many mutants of the corpus's shared addresses `verify` refuses.
//!
//! `cargo run --release -p ptxlens-tests --example mutants -- PER_KERNEL`

use ptxlens_tests::mutants::trials;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let trials = trials(std::env::args().nth(1).ok_or("usage: mutants PER_KERNEL")?.parse()?, 0);
    for trial in trials.iter().filter(|trial| !trial.is_caught()) {
        println!("{}:{}: {:?}: {:?}", trial.case, trial.line, trial.mutation, trial.verdict);
    }
    let caught = trials.iter().filter(|trial| trial.is_caught()).count();
    println!(
        "{caught} of {} differ ({:.1}%)",
        trials.len(),
        100.0 * caught as f64 / trials.len() as f64
    );
    Ok(())
}
