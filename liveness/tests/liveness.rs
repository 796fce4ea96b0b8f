//! Liveness against a dense solver that works on single instructions.

use std::collections::BTreeSet;

use cfg::Flow;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ptx_parser::{Body, FuncId, Inst, Module, Op, Reg};
use ptxlens_liveness::{Class, Liveness, PressureCurve};

fn with_analysis<T>(
    code: &str,
    inspect: impl FnOnce(&Body<'_>, &Flow, &Liveness, &PressureCurve) -> T,
) -> T {
    let text = format!(
        ".version 8.0 .target sm_90a .entry k() {{ .reg .pred p; .reg .b32 r<200>; .reg .b64 d<8>; {code} ret; }}"
    );
    let body = Module::parse(text.as_bytes()).unwrap().parse_body(FuncId::new(0)).unwrap();
    let flow = Flow::new(&body);
    let liveness = Liveness::new(&body, &flow);
    inspect(&body, &flow, &liveness, &PressureCurve::new(&body, &flow, &liveness))
}

fn machine_registers(code: &str) -> Vec<u32> {
    with_analysis(code, |_, _, _, curve| curve.at.raw.clone())
}

fn live_after(inst: Inst<'_>, before: &[BTreeSet<Reg>]) -> BTreeSet<Reg> {
    let falls_through = inst.guard().is_some() || !matches!(inst.op(), Op::Bra | Op::Ret);
    let next = inst.branch_targets().chain(falls_through.then_some(inst.id + 1));
    next.flat_map(|id| before[id.index()].clone()).collect()
}

fn dense_live_before(body: &Body<'_>) -> Vec<BTreeSet<Reg>> {
    let mut before = vec![BTreeSet::new(); body.len()];
    loop {
        let previous = before.clone();
        for inst in body.insts().rev() {
            let mut live = live_after(inst, &before);
            live.retain(|reg| inst.guard().is_some() || !inst.defs().contains(reg));
            live.extend(inst.uses());
            before[inst.id.index()] = live;
        }
        if before == previous {
            return before;
        }
    }
}

/// With few registers ranges have holes; with many, the sets need several words.
fn random_code() -> impl Strategy<Value = String> {
    let lines = prop::collection::vec((0..12u8, any::<[u8; 4]>()), 1..70);
    (prop_oneof![Just(5), Just(200)], lines, any::<bool>()).prop_map(|(registers, lines, nests)| {
        let line = |(i, &(kind, numbers)): (usize, &(u8, [u8; 4]))| {
            let [a, b, c, d] = numbers.map(|n| n % registers);
            let to = usize::from(numbers[0]) % lines.len();
            format!("L{i}: ")
                + &match kind {
                    // Towards the middle lie loops inside loops, most of which write nothing.
                    0..10 if nests && 2 * i > lines.len() => {
                        format!("@p bra L{};", lines.len() - i)
                    }
                    1..8 if nests => format!("st.u32 [0], r{a};"),
                    0 => format!("bra L{to};"),
                    1 | 2 => format!("@p bra L{to};"),
                    3 => format!("@p mov.u32 r{a}, r{b};"),
                    4 => format!("setp.lt.u32 p, r{a}, r{b};"),
                    5 => format!("mad.wide.u32 d{}, r{b}, r{c}, d{};", a % 8, d % 8),
                    6 => format!("addc.cc.u32 r{a}, r{b}, r{c};"),
                    _ => format!("mad.lo.u32 r{a}, r{b}, r{c}, r{d};"),
                }
        };
        lines.iter().enumerate().map(line).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn sets_and_pressure_match_the_dense_solver(code in random_code()) {
        with_analysis(&code, |body, flow, liveness, curve| {
            let before = dense_live_before(body);
            let counts = liveness.weigh(flow, &[(liveness.subset(|_| true), 1)]);
            let weight = |set: &BTreeSet<Reg>| set.iter().map(|&reg| body.registers[reg].ty.bits() / 32).sum::<u32>();
            for inst in body.insts().filter(|inst| flow.loops.is_reachable(flow.cfg.block_of(inst.id))) {
                let (live, block) = (&before[inst.id.index()], flow.cfg.block_of(inst.id));
                if flow.cfg.insts(block).next() == Some(inst.id) {
                    prop_assert_eq!(counts[flow.loops.position(block).unwrap()] as usize, live.len());
                    prop_assert!(body.registers.indices().all(|reg| liveness.is_live_in(block, reg) == live.contains(&reg)));
                }
                let mut after = live_after(inst, &before);
                after.extend(inst.defs());
                prop_assert_eq!(curve.at[inst.id], weight(live).max(weight(&after)));
            }
            Ok(())
        })?;
    }
}

#[test]
fn guarded_write_keeps_old_value_live() {
    let code =
        |guard| format!("mov.u32 r0, 0; mov.u32 r1, 1; {guard} mov.u32 r0, r1; st.u32 [0], r0;");
    assert_eq!(machine_registers(&code("@p")), [1, 2, 2, 1, 0]);
    assert_eq!(machine_registers(&code("")), [1, 1, 1, 1, 0]);
}

#[test]
fn the_carry_flag_counts_as_a_predicate() {
    let code = "add.cc.u32 r0, r1, r2; addc.u32 r3, 0, 0; st.u32 [0], r3;";
    assert_eq!(with_analysis(code, |_, _, _, curve| curve.most(Class::Predicate)), 1);
}

#[test]
fn wgmma_holds_its_registers_until_its_group_is_retired() {
    let code = "wgmma.mma_async.m64n8k16.f16.f16.f16 {r0, r1}, {r2, r3, r4, r5}, d0, 1, 1, 1;
        wgmma.commit_group; wgmma.wait_group 1; wgmma.wait_group 0;";
    assert_eq!(machine_registers(code), [8, 6, 6, 6, 0]);
}
