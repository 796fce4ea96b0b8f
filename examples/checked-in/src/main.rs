//! Prints the PTX that a real program would hand to the CUDA driver.

const TRANSPOSE: &str = include_str!(concat!(env!("OUT_DIR"), "/transpose.ptx"));

fn main() {
    print!("{TRANSPOSE}");
}
