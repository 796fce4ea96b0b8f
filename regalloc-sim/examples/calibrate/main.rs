//! Fits the constants of the register model to ptxas, and measures its accuracy.
//!
//! ```text
//! calibrate fit DIR       prints the constants, and the accuracy with each library left out
//! calibrate list DIR      prints each kernel's demand, prediction and measurement
//! calibrate measure DIR   runs the ptxas on PATH over the sample, and prints a new labels.txt
//! ```
//!
//! `DIR` is where `scripts/get-real-ptx.sh` put the libraries. Those that are missing are skipped.

mod fit;
mod labels;
mod score;

use std::collections::BTreeSet;
use std::error::Error;
use std::path::Path;

use labels::Sample;
use ptxlens_regalloc_sim::{Model, Prediction};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments[..] {
        [command, directory] if command == "fit" => report(&labels::samples(Path::new(directory))?),
        [command, directory] if command == "measure" => labels::measure(Path::new(directory))?,
        [command, directory] if command == "list" => list(&labels::samples(Path::new(directory))?),
        _ => return Err("usage: calibrate fit|list|measure DIR".into()),
    }
    Ok(())
}

fn report(samples: &[Sample]) {
    let libraries: BTreeSet<_> = samples.iter().map(|sample| sample.library).collect();
    let mut held_out: Vec<(&Sample, Prediction)> = Vec::new();
    for &library in &libraries {
        let (tested, others): (Vec<_>, Vec<_>) = samples.iter().partition(|s| s.library == library);
        let model = fit::fit(&others);
        held_out.extend(tested.into_iter().map(|sample| (sample, sample.predict(&model))));
    }
    let select = |wanted: &dyn Fn(&Sample) -> bool| -> Vec<_> {
        held_out.iter().copied().filter(|(sample, _)| wanted(sample)).collect()
    };
    println!("| Left out | Kernels | Median error | 90th percentile | Right step | In range |");
    println!("|---|--:|--:|--:|--:|--:|");
    for &library in &libraries {
        score::accuracy(library, &select(&|sample| sample.library == library && !sample.forced));
    }
    score::accuracy("All", &select(&|sample| !sample.forced));
    for sm in samples.iter().map(|sample| sample.arch.sm).collect::<BTreeSet<_>>() {
        score::accuracy(
            &format!("sm_{sm}"),
            &select(&|sample| sample.arch.sm == sm && !sample.forced),
        );
    }
    score::accuracy("With a forced cap", &select(&|sample| sample.forced));
    println!();
    score::spills("As compiled", &select(&|sample| !sample.forced));
    score::spills("With a forced cap", &select(&|sample| sample.forced));
    println!("\n{:#.3?}", fit::fit(&samples.iter().collect::<Vec<_>>()));
}

fn list(samples: &[Sample]) {
    println!(
        "kernel\tsm\tcap\tbudget\tforced\tfrugal\teager\tcalls\tpredicted\treal\tpredicted_spill\treal_spill"
    );
    for sample @ Sample { name, arch, cap, forced, demand, .. } in samples {
        let predicted = sample.predict(&Model::FITTED);
        print!("{name}\t{}\t{}\t{}\t{forced}\t", arch.sm, cap.registers, cap.is_budget);
        print!("{:.1}\t{:.1}\t{:.1}\t", demand.frugal, demand.eager, demand.at_calls);
        println!(
            "{}\t{}\t{}\t{}",
            predicted.registers, sample.registers, predicted.spill_bytes, sample.spill_bytes
        );
    }
}
