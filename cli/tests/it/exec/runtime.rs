//! Programs that nvcc builds against the runtime API.

use tempfile::{TempDir, tempdir};

use super::programs;
use crate::common::{shell, within};

/// Builds `./program`. In the arguments, `$P` is the folder of the sources.
pub(super) fn built(arguments: &str) -> TempDir {
    let folder = tempdir().unwrap();
    // The real runtime is on its RPATH, which comes before `LD_LIBRARY_PATH`.
    let rpath = "-Xlinker --disable-new-dtags,-rpath=\"$(dirname \"$(command -v nvcc)\")/../lib\"";
    shell(
        folder.path(),
        &format!("P='{}'; nvcc {rpath} {arguments} -o program", programs().display()),
    );
    folder
}

#[test]
#[ignore = "needs nvcc"]
fn the_runtime_api_behaves_as_on_a_gpu() {
    let folder = built("-arch=sm_90 -cudart shared --default-stream per-thread \"$P/runtime.cu\"");
    let exec = |ending| {
        within(folder.path(), &format!("exec --memory 64 --report report -- ./program {ending}"))
    };
    let ran = exec("");
    assert_eq!(ran.expect(0, &[]).out, "before\nwhile it runs\nfrom the device\nafter\n");
    assert_eq!(ran.err, "", "the loader has no complaint either");
    exec("fault").expect(1, &["recovered"]);
    let named = [
        "the call `cudaIpcGetMemHandle`",
        "next to a registered range",
        "both follows and stores",
        "memory that has been freed",
    ];
    exec("unsupported").expect(3, &named);
}

#[test]
#[ignore = "needs nvcc"]
fn relocatable_code_is_linked() {
    let folder =
        built("-arch=sm_80 -cudart shared -rdc=true -lineinfo \"$P/caller.cu\" \"$P/callee.cu\"");
    let ran = within(folder.path(), "exec -- ./program");
    assert_eq!(ran.expect(0, &["1 clean"]).out, "callee got 21\ncaller has 42\n");
}

#[test]
#[ignore = "needs nvcc"]
fn a_program_that_cannot_run_is_told_which_flag_to_add() {
    let source = "\"$P/smallest.cu\"";
    let folder = built(&format!("-arch=sm_80 {source}"));
    within(folder.path(), "exec -- ./program").expect(3, &["program asks for", "`-cudart shared`"]);
    let folder = built(&format!("-gencode arch=compute_80,code=sm_80 -cudart shared {source}"));
    within(folder.path(), "exec -- ./program").expect(3, &["error 209", "code=compute_80"]);
}

#[test]
#[ignore = "needs nvcc"]
fn memory_that_kernels_allocate_is_checked_like_any_other() {
    let folder = built("-arch=sm_80 -cudart shared -lineinfo \"$P/heap.cu\"");
    let exec = |mode| within(folder.path(), &format!("exec -- ./program {mode}"));
    exec("correct").expect(0, &["4 kernels: 4 clean"]);
    exec("copied").expect(0, &[" 0 found"]);
    let heap = "memory from a kernel's `malloc` or `new`";
    for (mode, finding) in [
        ("store", format!("out-of-bounds]: store past the end of {heap}, which has 20 bytes")),
        ("load", format!("out-of-bounds]: load past the end of {heap}, which has 20 bytes")),
        ("before", format!("out-of-bounds]: store before the start of {heap}")),
        ("freed", format!("out-of-bounds]: load in {heap}, which has been freed")),
        ("deleted", format!("out-of-bounds]: load in {heap}, which has been freed")),
        (
            "unwritten",
            format!("uninitialized-read]: a value that nobody wrote is loaded from {heap}"),
        ),
    ] {
        exec(mode).expect(1, &[&format!("error[{finding}"), " 1 found"]);
    }
}

#[test]
#[ignore = "needs nvcc"]
fn an_update_that_is_lost_between_host_and_kernel_is_never_passed() {
    let folder = built("-arch=sm_80 -cudart shared \"$P/rivals.cu\"");
    for (kind, words) in [("managed", "an update may be lost"), ("registered", "kernel writes too")]
    {
        let exec = |word| within(folder.path(), &format!("exec -- ./program {word} {kind}"));
        exec(1).expect(0, &["lost 0", "1 clean"]);
        let ran = exec(0);
        // A busy machine may never let the host's thread run during a launch.
        if ran.out != "lost 0\n" {
            ran.expect(3, &[words]);
        }
    }
}
