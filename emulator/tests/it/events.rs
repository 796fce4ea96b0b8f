//! What a traced run tells its listener.

use ptxlens_emulator::events::{Direction, Event, Listener, Memory, ObjectKind};
use ptxlens_emulator::{Launch, Program};

use crate::common::{HEADER_LINES, launch, load, module};

/// Writes down the events of the body's first line, and those that belong to no instruction.
struct Diary {
    lines: Vec<u32>,
    entries: Vec<String>,
}

impl Listener for Diary {
    fn hear(&mut self, event: &Event<'_>) {
        let (at, entry) = match *event {
            Event::Executed(it) if it.party != it.executed => {
                (Some(it.at), format!("{:x} met {:x}", it.executed, it.party))
            }
            Event::Executed(_) | Event::Computed { .. } | Event::Exited { .. } => return,
            Event::Access(it) => (
                Some(it.at),
                format!("{:?} {:?} {:x} x{}", it.direction, it.memory, it.lanes, it.bytes),
            ),
            Event::Span(ref it) => {
                let bytes = it.addresses.end - it.addresses.start;
                (Some(it.at), format!("span {:?} {:?} x{bytes}", it.direction, it.memory))
            }
            Event::Arrived { at, lanes, barrier } => {
                (Some(at), format!("{lanes:x} at {barrier:?}"))
            }
            Event::Opened { barrier, is_for_all, .. } => {
                (None, format!("opened {barrier:?} {is_for_all}"))
            }
            Event::MbarrierUsed { at, mbarrier, how, .. } => {
                (Some(at), format!("{how:?} in {}", mbarrier.block))
            }
            Event::MbarrierStepped { mbarrier, step } => {
                (None, format!("{step:?} in {}", mbarrier.block))
            }
            Event::BlockStarted { block, cluster, ctaid } => {
                (None, format!("start {block} of {cluster} at {}", ctaid[0]))
            }
            Event::BlockEnded { block } => (None, format!("end {block}")),
            Event::Entered { frame, .. } => (None, format!("entered {frame}")),
            Event::Passed { .. } => (None, "passed".into()),
            Event::Allocated { .. } | Event::Freed { .. } => (None, "heap".into()),
        };
        if at.is_none_or(|at| self.lines[at.pc as usize] == HEADER_LINES + 1) {
            self.entries.push(entry);
        }
    }
}

pub fn diary(program: &Program, launch: &Launch, blocks: &[[u32; 3]]) -> Vec<String> {
    let lines = program.listing().iter().map(|listed| listed.site.line).collect();
    let mut diary = Diary { lines, entries: Vec::new() };
    program.trace(launch, blocks, &mut diary);
    diary.entries
}

/// The events of one block, without its start.
pub fn told(declarations: &str, body: &str, threads: u32) -> Vec<String> {
    let program = load(&module(declarations, body));
    diary(&program, &launch(&program, threads), &[[0; 3]]).split_off(1)
}

#[test]
fn a_generic_access_is_told_once_for_each_memory() {
    let body = ".shared .u32 cell; cvta.shared.u64 %d0, cell; setp.lt.u32 %p0, %t, 2; \
                selp.b64 %d0, %d0, %in, %p0; st.u32 [%d0], %t; ld.shared.u32 %r0, [cell];";
    let expected = ["Write Shared(0) 3 x4", "Write Global c x4", "Read Shared(0) f x4", "end 0"];
    assert_eq!(told("", body, 4), expected);
}

#[test]
fn an_access_that_traps_is_told_and_its_block_never_ends() {
    assert_eq!(told("", "ld.global.u32 %r0, [%in + 1];", 1), ["Read Global 1 x4"]);
}

#[test]
fn barriers_calls_and_meetings_are_told() {
    let expected = ["ffffffff at Named(1)", "1 at Named(1)", "opened Named(1) true", "end 0"];
    assert_eq!(told("", "bar.sync 1;", 33), expected);
    let twice = ".func (.reg .b32 y) twice(.reg .b32 x) { add.u32 y, x, x; }";
    assert_eq!(
        told(twice, "call (%r0), twice, (%t);", 1),
        ["entered 1", "passed", "passed", "end 0"]
    );
    let arms = "setp.eq.u32 %p0, %t, 0; @%p0 bra ONE; bar.warp.sync 3; bra END; \
                ONE: bar.warp.sync 3; END:";
    assert_eq!(told("", arms, 2), ["2 met 3", "1 met 3", "end 0"]);
}

#[test]
fn accesses_lie_in_the_objects_that_they_name() {
    struct Writes(Vec<u64>);
    impl Listener for Writes {
        fn hear(&mut self, event: &Event<'_>) {
            if let Event::Access(access) = event
                && (access.direction, access.memory) == (Direction::Write, Memory::Shared(0))
            {
                self.0.push(access.addresses[0]);
            }
        }
    }
    let program = load(&module("", ".shared .u32 tile[8]; st.shared.u32 [tile + 4], 1;"));
    let (launch, mut writes) = (launch(&program, 1), Writes(Vec::new()));
    program.trace(&launch, &[[0; 3]], &mut writes);
    let objects = program.objects(&launch);
    assert_eq!((objects[0].kind, objects[0].bytes), (ObjectKind::StaticShared, Some(32)));
    assert_eq!(writes.0, [objects[0].start + 4]);
    assert_eq!((objects[3].name.as_str(), objects[3].kind), ("n", ObjectKind::Parameter(2)));
}

#[test]
fn the_launch_chooses_the_warp_slot_and_what_an_absent_lane_gives() {
    let first_result = |body| {
        let program = load(&module("", body));
        let launch = Launch { first_warp_slot: 9, unwritten_private: 7, ..launch(&program, 1) };
        program.run(&launch).memory.read(ptxlens_emulator::Region::of_parameter(0).address(), 4)
    };
    assert_eq!(first_result("mov.u32 %r0, %warpid;"), [9, 0, 0, 0]);
    assert_eq!(first_result("shfl.sync.down.b32 %r0, %t, 1, 31, -1;"), [7; 4]);
}
