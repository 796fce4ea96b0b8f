//! Lane-instructions a second, with every access measured.
//!
//! `cargo bench -p ptxlens-tests --bench emulator`

use divan::Bencher;
use divan::counter::ItemsCount;
use ptxlens_tests::corpus::Case;
use ptxlens_tests::load;

#[divan::bench(args = ["attention", "bitonic_sort", "gemm_mma", "gemm_register", "gemm_tiled", "scan_blelloch", "softmax", "transpose32"])]
fn run(bencher: Bencher, name: &str) {
    let case = Case::named(name);
    let program = load(&case.default_ptx());
    let launch = case.launch(&program);
    let lane_instructions = program.run(&launch).lane_instructions;
    bencher.counter(ItemsCount::new(lane_instructions)).bench(|| program.run(&launch));
}

fn main() {
    divan::main();
}
