//! Prints the generator's kernel for a seed.
//!
//! `cargo run -p ptxlens-tests --example generate -- SEED`

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let seed = std::env::args().nth(1).ok_or("usage: generate SEED")?.parse()?;
    print!("{}", ptxlens_tests::generator::from_seed(seed).ptx);
    Ok(())
}
