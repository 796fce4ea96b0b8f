//! Compares the predicted merging of shared accesses with what ptxas does. Needs ptxas and nvdisasm.
//!
//! usage: merges FILE...

use ptxlens_tests::merges::{Agreement, compare};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut total = Agreement::default();
    for path in std::env::args().skip(1) {
        let agreement = compare(&std::fs::read_to_string(&path)?);
        println!("{path}: {agreement:?}");
        total += agreement;
    }
    println!("in all: {total:?}");
    Ok(())
}
