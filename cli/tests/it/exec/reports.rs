//! What `exec` finds and measures.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::common::{Ran, shell, within};

/// It is built once, for all the tests.
static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    let source = super::programs().join("faults.cu");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    shell(
        folder,
        &format!("nvcc -arch=sm_80 -cudart shared -lineinfo '{}' -o faults", source.display()),
    );
    folder.join("faults").display().to_string()
});

fn exec(folder: &Path, options: &str, mode: &str) -> Ran {
    let mut command = crate::common::command(folder, &format!("exec {options} --"));
    command.args([&PROGRAM, mode]);
    crate::common::run(command, &[])
}

/// The rows of the kernels, by name.
fn kernels(options: &str, mode: &str, status: i32) -> Value {
    let folder = tempfile::tempdir().unwrap();
    exec(folder.path(), &format!("--format json --report r.json {options}"), mode)
        .expect(status, &[]);
    let report: Value =
        serde_json::from_slice(&fs::read(folder.path().join("r.json")).unwrap()).unwrap();
    assert_eq!(report["command"], "exec");
    let rows = report["modules"][0]["functions"].as_array().unwrap();
    Value::Object(
        rows.iter().map(|row| (row["name"].as_str().unwrap().to_owned(), row.clone())).collect(),
    )
}

fn findings(kernels: &Value) -> Vec<String> {
    let of_kernel = |(name, row): (&String, &Value)| {
        let line = |it: &Value| {
            format!("{name}: {} {} {}", it["severity"], it["rule"], it["message"]).replace('"', "")
        };
        Vec::from_iter(row["findings"].as_array().unwrap().iter().map(line))
    };
    kernels.as_object().unwrap().iter().flat_map(of_kernel).collect()
}

#[test]
#[ignore = "needs nvcc"]
fn a_correct_program_has_no_finding_and_keeps_its_status() {
    let kernels = kernels("", "fail", 7);
    assert_eq!(findings(&kernels), [""; 0]);
    assert_eq!(kernels["scale"]["block"], json!({ "shape": [128, 1, 1], "origin": "launch" }));
    assert_eq!(kernels["masked"]["checked"]["outcome"], "clean");
    assert!(kernels["transpose"].is_null());
    // Only a launch that changes nothing may be counted without being run.
    exec(Path::new("."), "", "correct").expect(0, &["counted 15", "4 kernels: 4 clean"]);
}

#[test]
#[ignore = "needs nvcc"]
fn each_fault_is_one_finding() {
    for (mode, status, finding) in [
        (
            "overrun",
            1,
            "scale: error out-of-bounds store past the end of the buffer of parameter 0, which has 4092 bytes",
        ),
        (
            "freed",
            1,
            "scale: error out-of-bounds load in the buffer of parameter 1, which has been freed",
        ),
        (
            "host",
            1,
            "scale: error out-of-bounds load through a pointer that is not to device memory",
        ),
        (
            "unwritten",
            1,
            "scale: error uninitialized-read a value that nobody wrote is loaded from the buffer of parameter 1 and used",
        ),
        ("race", 1, "count: error data-race race on the buffer of parameter 0 between blocks"),
        (
            "wrap",
            1,
            "fetch: error out-of-bounds load before the start of the buffer of parameter 1",
        ),
        (
            "late",
            1,
            "stir: error out-of-bounds load past the end of the buffer of parameter 1, which has 40 bytes",
        ),
        (
            "print",
            1,
            "print: error uninitialized-read a value that nobody wrote is loaded from the buffer of parameter 0 and used",
        ),
        (
            "copy",
            1,
            "fetch: error uninitialized-read a value that nobody wrote is loaded from the buffer of parameter 1 and used",
        ),
        (
            "free",
            1,
            "free_twice: error out-of-bounds `free` of a pointer that is not a live one from `malloc`",
        ),
        (
            "field",
            0,
            "set_field: warning uninitialized-read a value that nobody wrote is loaded from the buffer of parameter 0 and used",
        ),
        (
            "ahead",
            0,
            "look_ahead: warning uninitialized-read a value that nobody wrote is loaded from the buffer of parameter 1 and used",
        ),
        (
            "padding",
            0,
            "reverse: note uninitialized-read a value that nobody wrote is loaded from the buffer of parameter 1 and used",
        ),
        (
            "sums",
            1,
            "reverse_sums: error uninitialized-read a value that nobody wrote is loaded from the buffer of parameter 1 and used",
        ),
        ("shift", 0, "shift: warning data-race race on the buffer of parameter 0 between blocks"),
        ("leak", 0, "scale: note leak an allocation of 4096 bytes is never freed"),
        ("conflict", 0, "gather: warning bank-conflict 32-way bank conflict in a load of `table`"),
    ] {
        assert_eq!(findings(&kernels("", mode, status)), [finding]);
    }
    exec(Path::new("."), "", "host").expect(1, &["cudaErrorIllegalAddress"]);
}

#[test]
#[ignore = "needs nvcc"]
fn costs_and_times_add_up_over_the_launches() {
    let [once, often] =
        ["correct", "repeat"].map(|mode| kernels("--gpu H100", mode, 0)["scale"].take());
    assert_eq!(
        (&often["launches"]["count"], &often["launches"]["total_sectors"]),
        (&json!(10), &json!(10 * 2 * 128))
    );
    let [once, often] = [once, often].map(|row| row["time"]["microseconds"].as_f64().unwrap());
    assert!((often / once - 10.0).abs() < 0.01, "{once} {often}");
}

#[test]
#[ignore = "needs nvcc"]
fn every_format_and_a_baseline_work() {
    let folder = tempfile::tempdir().unwrap();
    let exec = |options: &str, mode| exec(folder.path(), options, mode);
    for format in ["text", "markdown", "sarif", "html"] {
        let ran = exec(&format!("--format {format} --deny warning"), "conflict");
        assert!(!ran.expect(1, &["32-way bank conflict"]).out.contains("bank"));
    }
    exec("--format json --report old.json", "correct").expect(0, &[]);
    exec("--baseline old.json --deny regression", "repeat").expect(0, &[]);
    exec("--baseline old.json --deny regression", "conflict")
        .expect(1, &["bank-conflict warnings: 0 -> 1"]);
    exec("--kernel nothing", "race").expect(2, &["nothing"]);
    exec("--allow data-race", "race").expect(0, &[]);
    assert!(exec("--report no/such/folder", "correct").expect(2, &["cannot write"]).out.is_empty());
}

#[test]
#[ignore = "needs nvcc and ptxas"]
fn the_rewritten_kernels_run_and_saved_launches_end_the_guessing() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("ptxlens.toml");
    fs::write(&config, "[rules]\nleak = \"deny\"\n").unwrap();
    let saved = [0, 1].map(|_| {
        exec(folder.path(), "--save-launches ptxlens.toml", "transpose").expect(0, &["32-way"]);
        fs::read_to_string(&config).unwrap()
    });
    assert!(saved[0] == saved[1] && saved[0].starts_with("[rules]\nleak"), "{saved:?}");
    fs::copy(&*PROGRAM, folder.path().join("faults")).unwrap();
    let row = within(folder.path(), "analyze faults --kernel scale --format json").json()["modules"][0]["functions"][0].take();
    assert_eq!(row["block"], json!({ "shape": [128, 1, 1], "origin": "option" }));
    assert!(row["time"]["microseconds"].is_f64());

    exec(folder.path(), "--rewrite --deny warning", "transpose")
        .expect(0, &["transposed 32", "--rewrite changed 1 kernel"]);
}
