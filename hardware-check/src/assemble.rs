//! Lets tests check generated kernels on a machine that has the CUDA tools but no GPU.

use std::process::Command;

/// The machine code of `ptx` for sm_90, one instruction an element.
pub fn sass(ptx: &str) -> Vec<String> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("k.ptx"), ptx).unwrap();
    let run = |program: &str, arguments: &[&str]| {
        let output =
            Command::new(program).args(arguments).current_dir(&directory).output().unwrap();
        assert!(output.status.success(), "{}\n{ptx}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    run("ptxas", &["-arch=sm_90", "k.ptx", "-o", "k.cubin"]);
    let listing = run("nvdisasm", &["--print-code", "k.cubin"]);
    listing.lines().filter_map(|line| Some(line.split_once("*/")?.1.trim().to_owned())).collect()
}
