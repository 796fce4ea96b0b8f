//! Lets tests check generated kernels on a machine that has the CUDA tools but no GPU.

/// The machine code of `ptx` for sm_90, one instruction an element, without its address.
pub fn sass(ptx: &str) -> Vec<String> {
    let lines = ptxlens_tests::toolkit::machine_code(ptx, 90);
    lines.iter().filter_map(|line| Some(line.split_once("*/")?.1.trim().to_owned())).collect()
}
