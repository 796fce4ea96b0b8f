//! What kernels are given, by flag or by `ptxlens.toml`, and the command that gives it again.

use super::{Project, clean, fill, outcomes};

const HUNDRED: &str = "--block 64 --grid 2 --param 1=100";

#[test]
fn a_size_bounds_a_buffer() {
    let project = Project::new(&[fill("a")]);
    project.check(&format!("{HUNDRED} --size 0=400")).expect(0, &["1 clean"]);
    project.check(&format!("{HUNDRED} --size 0=396")).expect(1, &["error[out-of-bounds]"]);
    project.write("short.bin", [0; 396]);
    project.check(&format!("{HUNDRED} --input 0=short.bin")).expect(1, &["error[out-of-bounds]"]);
    project.check(&format!("{HUNDRED} --input 0=short.bin --size 0=0x190")).expect(0, &[]);
}

/// Four nested loops take their extents from a table and need at least 4. Then warps exchange words.
fn after_loops(name: &str, bits: u32, barrier: &str) -> String {
    let open = |level| {
        let offset = level * bits / 8;
        format!(
            "ld.global.u{bits} %n{level}, [%rd0+{offset}];
            setp.lt.u{bits} %p, %n{level}, 4; @%p ret;
            LOOP{level}:\n"
        )
    };
    let close = |level| {
        format!(
            "sub.u{bits} %n{level}, %n{level}, 1;
            setp.ne.u{bits} %p, %n{level}, 0; @%p bra LOOP{level};\n"
        )
    };
    let (opening, closing): (String, String) =
        ((0..4).map(open).collect(), (0..4).rev().map(close).collect());
    format!(
        ".entry {name}(.param .u64 extents, .param .u64 out) .reqntid 256 {{
        .reg .pred %p; .reg .b32 %r<5>; .reg .b64 %rd<2>; .reg .b{bits} %n<4>;
        .shared .align 4 .b8 tile[1024];
        ld.param.u64 %rd0, [extents]; ld.param.u64 %rd1, [out];
        mov.u32 %r0, %tid.x; mov.u32 %r1, tile; mov.u32 %r4, 0;
        {opening} add.u32 %r4, %r4, %r0; {closing}
        mad.lo.u32 %r2, %r0, 4, %r1; st.shared.u32 [%r2], %r4;
        {barrier}
        xor.b32 %r3, %r0, 32; mad.lo.u32 %r3, %r3, 4, %r1; ld.shared.u32 %r4, [%r3];
        mad.wide.u32 %rd1, %r0, 4, %rd1; st.global.u32 [%rd1], %r4;
        ret;
        }}\n"
    )
}

#[test]
fn extents_in_a_table_are_made_short() {
    for bits in [32, 64] {
        let kernels = [after_loops("a", bits, "bar.sync 0;"), after_loops("b", bits, "")];
        assert_eq!(outcomes(&Project::new(&kernels).functions("")), ["clean", "found"], "{bits}");
    }
}

#[test]
fn run_traps_outside_a_size() {
    let project = Project::new(&[fill("a")]);
    let run = |options: &str| project.ptxlens(&format!("run k.ptx {HUNDRED} {options}"));
    run("--size 0=400").expect(0, &["finished", "400 bytes written"]);
    run("--size 0=398 --output 0=out.bin").expect(
        1,
        &["line 12, thread (35, 0, 0): a 4-byte access at offset 396 is outside the 398 bytes"],
    );
    assert!(!project.0.path().join("out.bin").exists());
    run("--size 0=398 --ctaid 0").expect(0, &["finished"]);
    run("--size 2=8").expect(2, &["parameter 2 is not a pointer"]);
    project.ptxlens("run k.ptx --grid 65536,65535 --size 0=4").expect(3, &["cannot run more than"]);

    project.write("empty.bin", []);
    run("--input 0=empty.bin").expect(0, &["finished"]);
}

#[test]
fn a_size_does_not_make_a_wait_for_another_block_a_trap() {
    let waits = ".entry a(.param .u64 flag) { .reg .pred %p; .reg .b32 %r; .reg .b64 %rd;
        ld.param.u64 %rd, [flag];
        AGAIN: ld.volatile.global.u32 %r, [%rd]; setp.eq.u32 %p, %r, 0; @%p bra AGAIN; ret; }\n";
    let project = Project::new(&[waits.to_owned()]);
    project.write("zero.bin", [0; 4]);
    let ran = project.ptxlens("run k.ptx --block 1 --input 0=zero.bin --size 0=4");
    ran.expect(3, &["waits at line"]);
}

#[test]
fn the_configuration_gives_a_grid_and_sizes_and_flags_win() {
    let project = Project::new(&[fill("a"), fill("b")]);
    let launch = "block = [64]\ngrid = [2]\nparams = { 1 = 100 }\nsizes = { 0 = 256 }";
    project.write("ptxlens.toml", format!("[[kernel]]\nname = 'a'\n{launch}"));
    assert_eq!(outcomes(&project.functions("")), ["found", "clean"]);
    project.check("--kernel a --grid 1").expect(0, &[]);
    project.check("--kernel a --size 0=400").expect(0, &[]);
    project.check("--kernel a --ctaid 2").expect(2, &["outside"]);
    project.ptxlens("run k.ptx --kernel a").expect(1, &["outside the 256 bytes"]);
}

#[test]
fn a_bad_grid_or_size_in_the_configuration_is_named() {
    let project = Project::new(&[fill("a")]);
    for (key, complaint) in [
        ("grid = [0]", "`grid` has one to three positive numbers"),
        ("grid = [1, 1, 1, 1]", "`grid` has one to three positive numbers"),
        ("sizes = { out = 4 }", "`sizes` go by index"),
        ("sizes = { 0 = -4 }", "line 3"),
        ("sizes = { 0 = 4 }\nparams = { 0 = 0 }", "both a value"),
        ("size = { 0 = 4 }", "did you mean `sizes`"),
    ] {
        project.write("ptxlens.toml", format!("[[kernel]]\nname = 'a'\n{key}"));
        project.check("").expect(2, &[complaint]);
    }
}

#[test]
fn an_input_that_only_some_kernels_lack_is_left_out_there() {
    let project = Project::new(&[clean("a"), fill("b")]);
    let options = format!("{HUNDRED} --ctaid 1 --size 0=396");
    project.check(&options).expect(1, &["Checked without a given input:\n  a (", "out-of-bounds"]);
    let rows = project.functions(&options);
    assert_eq!(outcomes(&rows), ["clean", "found"]);
    assert!(rows[0]["unused_inputs"][0].as_str().unwrap().contains("no parameter 1"));
    assert!(rows[1].get("unused_inputs").is_none());
}

#[test]
fn an_input_that_suits_no_kernel_is_an_error() {
    let project = Project::new(&[clean("a"), fill("b")]);
    project.write("data.bin", [0; 4]);
    for (options, complaint) in [
        ("--param 7=1", "suits none of the kernels; in kernel `a`: there is no parameter 7"),
        ("--size 18446744073709551615=1", "there is no parameter 18446744073709551615"),
        ("--kernel b --size 1=4", "parameter 1 is not a pointer"),
        ("--kernel b --input 2=data.bin", "parameter 2 is not a pointer"),
        ("--kernel b --param 1=0.5", "not a floating-point number"),
        ("--input 0=data.bin", "choose one with --kernel"),
        ("--param 0=0 --size 0=4", "both a value and a size"),
        ("--size 0=-1", "a number of bytes"),
        ("--grid 2 --ctaid 2", "--ctaid is outside --grid"),
    ] {
        project.check(options).expect(2, &[complaint]);
    }
}

#[cfg(unix)]
#[test]
fn the_printed_command_finds_the_same_again() {
    use std::path::Path;
    use std::process::Command;

    use crate::common::{command, run};

    let project = Project::new(&[]);
    let name = "-it's $(touch made) `a`.ptx";
    project.write(name, super::module(&[fill("a$1"), fill("a$12")]));
    project.write("my data.bin", [0; 8]);
    let launch = "block = [32, 1]\ngrid = [3]\nparams = { 1 = 90 }\nsizes = { 0 = 300 }";
    project.write("ptxlens.toml", format!("[[kernel]]\nname = 'a$1'\n{launch}"));
    let options = "check --format json --kernel 1$ --param 2=-1.0 --seed 7 --budget 5000 --ctaid 2";
    let mut first = command(project.0.path(), options);
    first.args(["--input", "0=my data.bin", "--", name]);
    let first = super::functions(run(first, &[]).expect(1, &[]));

    let printed = first[0]["findings"][0]["command"].as_str().unwrap();
    let expected = concat!(
        r"ptxlens check './-it'\''s $(touch made) `a`.ptx' --kernel '^a\$1$' --block 32 --grid 3 ",
        "--ctaid 2 --param 1=90 --param 2=-1.0 --size 0=300 --input '0=my data.bin' --seed 7 ",
        "--budget 5000 --no-config",
    );
    assert_eq!(printed, expected);

    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!("{printed} --format json")]).current_dir(project.0.path());
    shell.env("PATH", Path::new(env!("CARGO_BIN_EXE_ptxlens")).parent().unwrap());
    let again = run(shell, &[]);
    assert_eq!((super::functions(&again), &*again.err), (first, ""));
}
