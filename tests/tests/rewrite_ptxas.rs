//! What ptxas makes of rewritten code.

use std::process::Command;

use ptxlens_tests::corpus::{self, Case, cases};
use ptxlens_tests::rewriting::Setup;
use ptxlens_tests::{generator, tiles};
use tempfile::TempDir;

fn run(folder: &TempDir, tool: &str, arguments: &str) -> String {
    let output = Command::new(tool).args(arguments.split(' ')).current_dir(folder).output();
    let output = output.unwrap_or_else(|error| panic!("{tool} must be on PATH: {error}"));
    let (errors, ptx) = (String::from_utf8_lossy(&output.stderr), folder.path().join("k.ptx"));
    assert!(output.status.success(), "{errors}\n{}", std::fs::read_to_string(ptx).unwrap());
    String::from_utf8(output.stdout).unwrap()
}

fn assemble(ptx: &str, options: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("k.ptx"), ptx).unwrap();
    run(&folder, "ptxas", &format!("{options} k.ptx -o k.cubin"));
    folder
}

/// Without the padding at the end.
fn machine_instructions(ptx: &str, sm: u32) -> usize {
    let is_instruction = |line: &&str| line.trim_start().starts_with("/*") && !line.contains("NOP");
    let folder = assemble(ptx, &format!("-arch=sm_{sm}"));
    run(&folder, "nvdisasm", "-c k.cubin").lines().filter(is_instruction).count()
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_accepts_every_output() {
    let mut inputs: Vec<_> =
        cases().iter().map(|case| (case.default_ptx(), Setup::pinned(case.block))).collect();
    for entry in std::fs::read_dir(corpus::root().join("variants")).unwrap() {
        let path = entry.unwrap().path();
        inputs.extend(
            path.is_file().then(|| (std::fs::read_to_string(&path).unwrap(), Setup::default())),
        );
    }
    for seed in 0..15 {
        let (kernel, tile) = (generator::from_seed(seed), tiles::from_seed(seed));
        inputs.push((kernel.ptx, Setup::random(kernel.block, seed)));
        inputs.push((tile.ptx, Setup::random(tile.block, seed)));
    }
    let mut changed = 0;
    for (ptx, setup) in inputs {
        let (text, _) = setup.rewrite(&ptx);
        if text != ptx {
            assemble(&text, "-arch=sm_90 -O0 -c");
            changed += 1;
        }
    }
    assert!(changed >= 30, "only {changed} were changed");
}

/// Prints the table of `docs/passes.md` with `--nocapture`.
#[test]
#[ignore = "needs ptxas"]
fn a_rewrite_takes_about_as_many_machine_instructions_as_padding_the_source() {
    for case in cases() {
        let Some(twin) = case.get("twin").map(Case::named) else { continue };
        let sm = case.min_sm.max(80);
        let ptx = case.ptx(sm);
        let [any_block, pinned] = [Setup::for_block(case.block), Setup::pinned(case.block)]
            .map(|setup| setup.rewrite(&ptx).0);
        let [original, padded, any_block, pinned] =
            [ptx, twin.ptx(sm), any_block, pinned].map(|ptx| machine_instructions(&ptx, sm));
        let [any_ratio, pinned_ratio] =
            [any_block, pinned].map(|count| count as f64 / padded as f64);
        println!(
            "| `{}` | {original} | {padded} | {any_block} ({any_ratio:.2}) | {pinned} ({pinned_ratio:.2}) |",
            case.name
        );
        assert!(any_ratio <= 1.15 && pinned_ratio <= 1.1, "{}", case.name);
    }
}
