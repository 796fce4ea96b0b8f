//! How far threads are found to agree. The emulator checks that no answer is too good; these check
//! that none is needlessly bad.

use std::collections::BTreeMap;

use machine::BlockShape;
use ptx_parser::Module;
use ptxlens_simt::Uniformity::{self, Block, Divergent, Warp};
use ptxlens_simt::{Detail, Launch, Program, analyze};
use ssa::Context;

/// The level of a branch on `%r0 == 1` after `body`. `%t` is `%tid.x` and `%n` a parameter.
fn level(block: [u32; 3], body: &str) -> Uniformity {
    let ptx = format!(
        ".version 8.0\n.target sm_80\n.address_size 64
        .func (.param .b32 result) twice(.param .b32 x) {{ .reg .b32 %x;
        ld.param.u32 %x, [x]; add.s32 %x, %x, %x; st.param.b32 [result], %x; ret; }}
        .entry k(.param .u64 a, .param .u32 n) {{
        .reg .pred %p<3>; .reg .b32 %t, %n, %r<3>; .reg .b64 %a; .local .b32 own;
        ld.param.u64 %a, [a]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x;
        {body}
        setp.eq.u32 %p2, %r0, 1; @%p2 bra END; st.global.u32 [%a], %t; END: ret; }}"
    );
    let module = Module::parse(ptx.as_bytes()).unwrap();
    let kernel = Context::parse(&module, module.definitions()[1]).unwrap();
    let shape = BlockShape::new(block).unwrap();
    let launch = Launch { shape, dynamic_shared_bytes: None, parameters: BTreeMap::new() };
    let facts = analyze(&Program::new(&module).unwrap(), &kernel, &launch, Detail::default());
    facts[&kernel.id()].branches.iter().last().unwrap().1.uniformity
}

#[track_caller]
fn check(cases: &[(Uniformity, &str)]) {
    for &(expected, body) in cases {
        assert_eq!(level([128, 1, 1], body), expected, "{body}");
    }
}

#[test]
fn the_block_shape_decides_what_follows_from_the_thread_index() {
    check(&[
        (Divergent, "mov.u32 %r0, %t;"),
        (Warp, "div.u32 %r0, %t, 32;"),
        (Divergent, "div.u32 %r0, %t, 48;"),
        (Warp, "setp.lt.u32 %p0, %t, 64; selp.b32 %r0, 1, 0, %p0;"),
        (Warp, "mad.lo.s32 %r1, %n, 32, %t; shr.u32 %r0, %r1, 5;"),
        (Divergent, "add.s32 %r1, %n, %t; shr.u32 %r0, %r1, 5;"),
        (Block, "add.s32 %r1, %n, %t; sub.s32 %r0, %r1, %t;"),
    ]);
    assert_eq!(level([32, 4, 1], "mov.u32 %r0, %tid.y;"), Warp);
    assert_eq!(level([16, 4, 1], "mov.u32 %r0, %tid.y;"), Divergent);
}

#[test]
fn loads_and_exchanges_agree_as_far_as_the_hardware_promises() {
    check(&[
        (Block, "ld.global.u32 %r0, [%a];"),
        (Divergent, "ld.volatile.global.u32 %r0, [%a];"),
        (Divergent, "atom.global.add.u32 %r0, [%a], 1;"),
        (Divergent, "ld.local.u32 %r0, [own];"),
        (Warp, "setp.lt.u32 %p0, %t, %n; vote.sync.ballot.b32 %r0, %p0, -1;"),
        (Warp, "ld.local.u32 %r1, [own]; shfl.sync.idx.b32 %r0, %r1, 0, 31, -1;"),
        (Divergent, "ld.local.u32 %r1, [own]; shfl.sync.idx.b32 %r0, %r1, 0, 0x101f, -1;"),
        (Warp, "activemask.b32 %r0;"),
        (Block, "setp.lt.u32 %p0, %t, %n; bar.red.popc.u32 %r0, 0, %p0;"),
    ]);
}

#[test]
fn a_divergent_branch_spoils_only_what_merges_after_it() {
    let merge = "mov.u32 %r0, 0; @%p0 bra JOIN; mov.u32 %r0, %n; JOIN:";
    let count = "mov.u32 %r0, 0; TOP: add.s32 %r0, %r0, 1; setp.lt.u32 %p0, %r0";
    check(&[
        (Divergent, &format!("setp.lt.u32 %p0, %t, %n; {merge}")),
        (Block, &format!("setp.lt.u32 %p0, %n, 5; {merge}")),
        (Block, "setp.lt.u32 %p0, %t, %n; @%p0 bra END; add.s32 %r0, %n, 1;"),
        (Divergent, &format!("{count}, %t; @%p0 bra TOP;")),
        (Block, &format!("{count}, %n; @%p0 bra TOP;")),
    ]);
}

#[test]
fn a_result_is_as_uniform_as_the_argument() {
    let call = |argument: &str| {
        format!(
            "{{ .param .b32 x; .param .b32 y; st.param.b32 [x], {argument};
            call (y), twice, (x); ld.param.b32 %r1, [y]; }} shr.u32 %r0, %r1, 1;"
        )
    };
    check(&[(Block, &call("%n")), (Divergent, &call("%t"))]);
}
