//! Runs the CUDA tools on `PATH`, and fails if they are missing or refuse.

use std::process::Command;

use tempfile::TempDir;

pub fn run(folder: &TempDir, tool: &str, arguments: &str) -> String {
    let output = Command::new(tool).args(arguments.split(' ')).current_dir(folder).output();
    let output = output.unwrap_or_else(|error| panic!("{tool} must be on PATH: {error}"));
    let (errors, ptx) = (String::from_utf8_lossy(&output.stderr), folder.path().join("k.ptx"));
    assert!(output.status.success(), "{errors}\n{}", std::fs::read_to_string(ptx).unwrap());
    String::from_utf8(output.stdout).unwrap()
}

pub fn assemble(ptx: &str, options: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("k.ptx"), ptx).unwrap();
    run(&folder, "ptxas", &format!("{options} k.ptx -o k.cubin"));
    folder
}

/// One line an instruction, without the padding at the end.
pub fn machine_code(ptx: &str, sm: u32) -> Vec<String> {
    let is_instruction = |line: &&str| line.trim_start().starts_with("/*") && !line.contains("NOP");
    let folder = assemble(ptx, &format!("-arch=sm_{sm}"));
    run(&folder, "nvdisasm", "-c k.cubin")
        .lines()
        .filter(is_instruction)
        .map(String::from)
        .collect()
}
