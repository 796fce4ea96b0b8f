//! The probe kernels. Both kinds are `probe(table, data, zero)`: `table` holds the patterns, `data`
//! is the global memory that is probed and written to, and `zero` is a 0 that ptxas cannot see.

use std::fmt::Write;

use super::class::{Class, Kind, Source};
use super::pattern::{INACTIVE, WINDOW_BYTES};

pub const ENTRY: &str = "probe";
/// Threads of the timed kernel: enough warps to keep the memory pipeline full.
pub const TIMED_THREADS: u32 = 1024;
/// How often the timed kernel executes the instruction for each pattern, over all its warps.
pub const TIMED_EXECUTIONS: u32 = TIMED_THREADS / 32 * ROUNDS * UNROLLED;
/// The size of `data`, and of the shared array.
pub const DATA_BYTES: u32 = WINDOW_BYTES + UNROLLED * LINE_BYTES;

const ROUNDS: u32 = 16;
const UNROLLED: u32 = 16;
/// Moving every lane by a multiple of this changes no bank and no sector count.
const LINE_BYTES: u32 = 128;

/// A kernel for one warp with one copy of the instruction for each pattern, so that a profiler's
/// figures for each instruction are the figures for each pattern.
pub fn counted(class: Class, patterns: usize) -> String {
    let mut body = String::new();
    for index in 0..patterns as u32 {
        let guard = if class.needs_whole_warp() { "" } else { "@%active " };
        // The barrier keeps the copies in order and the warp together.
        let _ = writeln!(body, "{}{}bar.sync 0;", fetch(index), access(class, guard, 0));
    }
    kernel(class, &body)
}

/// A kernel in which every warp repeats each pattern in turn. Word `i` of `data` receives the
/// cycles that pattern `i` took. Inactive lanes branch around the access here, where `counted`
/// guards it, so that both ways of being inactive are tried.
pub fn timed(class: Class, patterns: usize) -> String {
    let fetch = fetch(0);
    let accesses: String = (0..UNROLLED).map(|copy| access(class, "", copy * LINE_BYTES)).collect();
    let body = format!(
        "mov.u32 %pattern, 0;
        NEXT_PATTERN:
        {fetch}
        mov.u32 %round, 0;
        bar.sync 0;
        mov.u32 %start, %clock;
        @!%active bra MEASURED;
        NEXT_ROUND:
        .pragma \"nounroll\";
        {accesses}
        add.u32 %shared, %shared, %zero;
        add.u32 %round, %round, 1;
        setp.lt.u32 %more, %round, {ROUNDS};
        @%more bra NEXT_ROUND;
        MEASURED:
        bar.sync 0;
        mov.u32 %cycles, %clock;
        sub.u32 %cycles, %cycles, %start;
        mad.wide.u32 %global, %pattern, 4, %data;
        @%first st.global.u32 [%global], %cycles;
        add.u64 %table, %table, {LINE_BYTES};
        add.u32 %pattern, %pattern, 1;
        setp.lt.u32 %more, %pattern, {patterns};
        @%more bra NEXT_PATTERN;\n"
    );
    kernel(class, &body)
}

/// Sets `%active`, `%shared` and `%global` from a row of the table.
fn fetch(row: u32) -> String {
    format!(
        "ld.global.nc.u32 %offset, [%table+{}];
        setp.ne.u32 %active, %offset, {INACTIVE};
        add.u32 %shared, %base, %offset;
        mad.wide.u32 %global, %offset, 1, %data;\n",
        row * LINE_BYTES
    )
}

/// The probed instruction. What it loads is folded into `%sum`, which keeps it alive.
fn access(class: Class, guard: &str, displacement: u32) -> String {
    let Class { kind, width_bytes } = class;
    let words = match kind {
        Kind::LoadMatrix { matrices, .. } | Kind::StoreMatrix { matrices, .. } => matrices,
        _ => width_bytes.div_ceil(4),
    };
    let registers: Vec<String> = (0..words).map(|word| format!("%v{word}")).collect();
    let values = format!("{{{}}}", registers.join(", "));
    let at = format!("[{}+{displacement}]", if class.is_global() { "%global" } else { "%shared" });
    let fold = |register: &String| format!("xor.b32 %sum, %sum, {register};\n");
    let folded: String = registers.iter().map(fold).collect();
    let (operands, after) = match kind {
        Kind::Load | Kind::LoadMatrix { .. } | Kind::GlobalLoad => {
            (format!("{values}, {at}"), folded)
        }
        Kind::Store | Kind::StoreMatrix { .. } | Kind::GlobalStore => {
            (format!("{at}, {values}"), String::new())
        }
        Kind::AsyncCopy { .. } => (format!("{at}, [%source], {width_bytes}"), String::new()),
        Kind::Reduction => (format!("{at}, %lane"), String::new()),
        Kind::Atomic { operation } => {
            let (old, new, unpack) = match width_bytes {
                8 => ("%old", "%source", "mov.b64 {%v0, %v1}, %old;\n"),
                _ => ("%v0", "%lane", ""),
            };
            let compared = if operation.starts_with("cas") { "0, " } else { "" };
            (format!("{old}, {at}, {compared}{new}"), format!("{unpack}{folded}"))
        }
    };
    format!("{guard}{} {operands};\n{after}", class.mnemonic())
}

fn kernel(class: Class, body: &str) -> String {
    let (source_stride, drain) = match class.kind {
        Kind::AsyncCopy { source: Source::Scattered, .. } => (LINE_BYTES, "cp.async.wait_all;"),
        Kind::AsyncCopy { .. } => (class.width_bytes, "cp.async.wait_all;"),
        _ => (class.width_bytes, ""),
    };
    let sm = class.oldest_sm();
    format!(
        ".version 7.8
        .target sm_{sm}
        .address_size 64
        .visible .entry {ENTRY}(.param .u64 table, .param .u64 data, .param .u32 zero)
        .maxntid {TIMED_THREADS}
        {{
        .shared .align {LINE_BYTES} .b8 window[{DATA_BYTES}];
        .reg .pred %active, %more, %first, %never;
        .reg .b32 %v<4>, %lane, %zero, %base, %offset, %shared, %sum;
        .reg .b32 %pattern, %round, %start, %cycles;
        .reg .b64 %table, %data, %global, %source, %old;
        ld.param.u64 %table, [table];
        ld.param.u64 %data, [data];
        ld.param.u32 %zero, [zero];
        cvta.to.global.u64 %table, %table;
        cvta.to.global.u64 %data, %data;
        mov.u32 %lane, %tid.x;
        setp.eq.u32 %first, %lane, 0;
        mov.u32 %lane, %laneid;
        mov.u32 %base, window;
        mad.wide.u32 %table, %lane, 4, %table;
        mad.wide.u32 %source, %lane, {source_stride}, %data;
        mov.u32 %sum, 0;
        mov.u64 %old, 0;
        add.u32 %v0, %lane, 0;
        add.u32 %v1, %lane, 1;
        add.u32 %v2, %lane, 2;
        add.u32 %v3, %lane, 3;
        {body}
        {drain}
        setp.ne.u32 %never, %zero, 0;
        @%never red.global.xor.b32 [%source], %sum;
        ret;
        }}\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs ptxas and nvdisasm on PATH"]
    fn ptxas_keeps_every_copy_of_the_probed_instruction() {
        for class in Class::all(90) {
            let copies = |ptx: String| {
                crate::assemble::sass(&ptx).iter().filter(|line| class.matches_sass(line)).count()
            };
            assert_eq!(copies(counted(class, 5)), 5, "{class:?}");
            if class.is_timed() {
                assert_eq!(copies(timed(class, 5)), UNROLLED as usize, "{class:?}");
            }
        }
    }
}
