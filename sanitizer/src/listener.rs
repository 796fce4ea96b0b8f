//! Hands each event to the checks that it concerns.

use emulator::events::{
    Access, At, Barrier, Completion, Direction, Event, Executed, Interest, Listener, Mbarrier,
    MbarrierUse, Memory, Span,
};
use emulator::{Launch, Outcome, Region, Row, Trap, lanes};
use ptx_parser::Op;

use crate::barriers::Barriers;
use crate::bounds::Bounds;
use crate::code::{Code, Flow};
use crate::fault::{Act, FaultKind, Holder, Overrun, Place};
use crate::heap::Piece;
use crate::ledger::Ledger;
use crate::order::{Agent, Arrival, Order};
use crate::overflow::Overflows;
use crate::protocol::Protocols;
use crate::races::{self, Races};
use crate::reach::Reach;
use crate::values::{self, Values};
use crate::{Findings, Setup, Sources};

const MBARRIER_BYTES: u64 = 8;

pub(crate) struct Sanitizer<'s> {
    code: &'s Code<'s>,
    launch: &'s Launch,
    ledger: Ledger,
    bounds: Bounds<'s>,
    order: Order,
    races: Races,
    values: Values,
    overflows: Overflows,
    barriers: Barriers,
    protocols: Protocols,
    was_executed: Vec<bool>,
    counters: Vec<Region>,
    /// The block of the latest instruction or access, which is where a trap happens.
    latest_block: u32,
    /// The latest access that the emulator will trap on as misaligned.
    misaligned: Option<Place>,
    /// The latest access that may have been waiting for somebody: whether this run writes there.
    polls_written_memory: bool,
}

impl Listener for Sanitizer<'_> {
    #[inline]
    fn hear(&mut self, event: &Event<'_>) {
        match *event {
            Event::Executed(ref step) => self.execute(step),
            Event::Computed { at, count, lanes, alive } => self.compute(at, count, lanes, alive),
            Event::Access(ref access) => self.access(access),
            _ => self.hear_rare(event),
        }
    }

    fn interest(&self, pc: u32) -> Interest {
        let meaning = &self.code.meanings[pc as usize];
        let needs_values = self.code.is_plain
            || self.code.indexing.is_involved[pc as usize]
            || meaning.sync.is_some()
            || meaning.is_masked
            || !matches!(meaning.flow, Flow::WithinLane | Flow::Elements { .. })
                && self.code.op(pc) != Op::Bra;
        match () {
            () if needs_values => Interest::Values,
            () if self.code.routines[pc as usize].is_some() => Interest::Stretches,
            () => Interest::Executions,
        }
    }
}

impl<'s> Sanitizer<'s> {
    pub fn new(code: &'s Code<'s>, launch: &'s Launch, setup: &'s Setup) -> Self {
        let (warps, threads) = (launch.block.warps() as usize, launch.block.threads());
        Self {
            code,
            launch,
            ledger: Ledger::new(code.listing.len()),
            bounds: Bounds::new(code.program, code.program.objects(launch), setup),
            order: Order::new(warps),
            races: Races::new(setup.written.clone(), code.program.cluster_shape().is_none()),
            values: Values::new(warps, threads, Sources::ANY_DATA & !setup.given_data),
            overflows: Overflows::new(warps),
            barriers: Barriers::new(warps, threads),
            protocols: Protocols::new(code, warps),
            was_executed: vec![false; code.listing.len()],
            counters: Vec::new(),
            latest_block: 0,
            misaligned: None,
            polls_written_memory: false,
        }
    }

    #[inline(never)]
    fn hear_rare(&mut self, event: &Event<'_>) {
        match *event {
            Event::BlockStarted { cluster, ctaid, .. } => self.start_block(cluster, ctaid),
            Event::BlockEnded { block } => self.end_block(block),
            Event::Span(ref span) => self.span(span),
            Event::Exited { at, lanes } => self.barriers.exit(at, lanes),
            Event::Arrived { at, lanes, barrier } => self.arrive(at, lanes, barrier),
            Event::Opened { block, barrier, is_for_all } => {
                self.order.open(block, barrier, is_for_all);
                self.barriers.open(block, barrier, is_for_all, self.code, &mut self.ledger);
            }
            Event::MbarrierUsed { at, lane, mbarrier, how } => {
                self.use_mbarrier(at, lane, mbarrier, how)
            }
            Event::MbarrierStepped { mbarrier, step } => self.order.step_mbarrier(mbarrier, step),
            Event::Entered { at, lanes, frame, ref stack } => {
                self.values.enter(at, lanes, frame, stack.clone());
                self.overflows.enter(at, frame);
            }
            Event::Passed { at, lanes, from, to } => self.values.pass(at, lanes, from, to),
            Event::Allocated { address, bytes } => {
                self.bounds.heap_changes.add(Piece { start: address, bytes, is_freed: false })
            }
            Event::Freed { address } => self.bounds.note_freed(address),
            Event::Executed(_) | Event::Computed { .. } | Event::Access(_) => {}
        }
    }

    fn start_block(&mut self, cluster: u32, ctaid: [u32; 3]) {
        self.ledger.ctaids.push(ctaid);
        self.order.start_block(cluster);
        self.races.start_block();
        self.values.start_block();
        self.overflows.start_block();
        self.barriers.start_block();
        self.protocols.start_block();
    }

    fn end_block(&mut self, block: u32) {
        let seen = self.order.end_block(block);
        self.protocols.end_block(block, &seen, &mut self.ledger);
        self.races.end_block(block);
        self.values.end_block(block);
        self.overflows.end_block(block);
    }

    #[inline(always)]
    fn execute(&mut self, step: &Executed<'_>) {
        let (at, is_whole) = (step.at, step.executed == step.alive);
        let routine = &self.code.routines[at.pc as usize..][..1];
        if self.values.follow_routines(at, routine, is_whole, &mut self.ledger) == 0 {
            return self.execute_in_full(step);
        }
        self.latest_block = at.block;
        self.was_executed[at.pc as usize] |= step.executed != 0;
    }

    /// Each of the instructions has a routine, and needs no values.
    #[inline(never)]
    fn compute(&mut self, mut at: At, count: u32, lanes: u32, alive: u32) {
        let end = (at.pc + count) as usize;
        self.latest_block = at.block;
        self.was_executed[at.pc as usize..end].iter_mut().for_each(|it| *it = true);
        while (at.pc as usize) < end {
            let routines = &self.code.routines[at.pc as usize..end];
            at.pc += self.values.follow_routines(at, routines, lanes == alive, &mut self.ledger);
            if (at.pc as usize) < end {
                let (active, executed, party) = (lanes, lanes, lanes);
                self.execute_in_full(&Executed {
                    at,
                    active,
                    executed,
                    party,
                    alive,
                    inputs: &[],
                    results: &[],
                });
                at.pc += 1;
            }
        }
    }

    #[inline(never)]
    fn execute_in_full(&mut self, step: &Executed<'_>) {
        let pc = step.at.pc as usize;
        let (listed, meaning) = (&self.code.listing[pc], &self.code.meanings[pc]);
        self.latest_block = step.at.block;
        if step.executed != 0 {
            self.was_executed[pc] = true;
            if self.code.indexing.is_involved[pc] {
                self.overflows.execute(step, self.code, &mut self.values, &mut self.ledger);
            }
            if let Some(how) = meaning.sync {
                self.order.synchronise(step, how);
            }
            if meaning.is_masked {
                self.check_mask(step);
            }
            self.protocols.execute(step, listed, &mut self.ledger);
        }
        self.values.execute(step, listed, meaning, &mut self.ledger);
    }

    fn check_mask(&mut self, step: &Executed<'_>) {
        let inputs = &self.code.listing[step.at.pc as usize].inputs;
        let Some(last) = inputs.len().checked_sub(1) else { return };
        self.ledger.operands[step.at.pc as usize] |= self.values.sources(step.at, &inputs[last..]);
        let masks = &step.inputs[last];
        if let Some(lane) = lanes(step.executed).find(|&lane| masks[lane] >> lane & 1 == 0) {
            let act = self.ledger.act(step.at, 1 << lane);
            self.ledger.record(FaultKind::OutsideMask { mask: masks[lane] as u32 }, act, None);
        } else if lanes(step.party)
            .any(|lane| masks[lane] as u32 != masks[step.party.ilog2() as usize] as u32)
        {
            self.check_masks_agree(step, masks);
        }
    }

    fn check_masks_agree(&mut self, step: &Executed<'_>, masks: &Row) {
        let mask = |lane: usize| masks[lane] as u32;
        let dissenter = |lane: usize| {
            lanes(mask(lane) & step.party)
                .find(|&other| mask(other) & step.alive != mask(lane) & step.alive)
        };
        if let Some((lane, other)) =
            lanes(step.executed).find_map(|lane| Some((lane, dissenter(lane)?)))
        {
            let kind = FaultKind::MasksDiffer {
                mask: mask(lane),
                lane: other as u32,
                its_mask: mask(other),
            };
            self.ledger.record(kind, self.ledger.act(step.at, 1 << lane), None);
        }
    }

    fn arrive(&mut self, at: At, lanes: u32, barrier: Barrier) {
        self.was_executed[at.pc as usize] = true;
        let arrival = match self.code.op(at.pc) {
            Op::BarSync | Op::BarRed => Arrival::Waits,
            _ if self.code.has_word(at.pc, "relaxed") => Arrival::Relaxed,
            _ => Arrival::GoesOn,
        };
        self.order.arrive(at, lanes, barrier, arrival);
        if arrival == Arrival::Waits {
            self.barriers.arrive(at, lanes, barrier, &mut self.ledger);
        }
    }

    #[inline(never)]
    fn access(&mut self, access: &Access<'_>) {
        let at = access.at;
        (self.latest_block, self.was_executed[at.pc as usize]) = (at.block, true);
        let Self { code, bounds, ledger, .. } = self;
        self.values.address(access, &mut values::Surroundings { code, bounds, ledger });
        let reach = if self.code.is_plain { Reach::plain(access) } else { Reach::of(access) };
        if self.is_misaligned(access, reach) || !self.may_visit(access) {
            return;
        }
        let wrapped = self.overflows.access(access, self.code, &mut self.ledger);
        let strays = self.strays(access, reach);
        if strays & !wrapped != 0 {
            self.report_overrun(&Access { lanes: strays & !wrapped, ..*access });
        }
        let access = &Access { lanes: access.lanes & !strays, ..*access };
        if access.lanes == 0 {
            return;
        }
        let reach = if strays == 0 { reach } else { Reach::plain(access) };
        let Self { code, bounds, ledger, order, .. } = self;
        self.values.access(access, reach, &mut values::Surroundings { code, bounds, ledger });
        if matches!(access.memory, Memory::Constant | Memory::Local) {
            return;
        }
        self.races.access(access, reach, &mut races::Surroundings { code, order, bounds, ledger });
        let strength = code.meanings[at.pc as usize].strength;
        order.pass_through_memory(access, strength);
        self.protocols.access(access, ledger);
        let is_shared = access.memory != Memory::Global;
        if is_shared || access.direction != Direction::Read {
            self.barriers.work(at, access.lanes, is_shared, ledger);
        }
        if strength.is_some_and(|it| it.is_flag || access.direction == Direction::Update) {
            self.note_poll(access);
        }
    }

    #[inline]
    fn is_misaligned(&mut self, access: &Access<'_>, reach: Reach) -> bool {
        if reach.is_aligned {
            return false;
        }
        let low_bits = u64::from(access.bytes) - 1;
        let address =
            lanes(access.lanes).map(|lane| access.addresses[lane]).find(|it| it & low_bits != 0);
        self.misaligned =
            address.map(|address| self.bounds.place(access.memory, address, access.bytes));
        address.is_some()
    }

    /// A `cp.async` may be told to read only the first of its bytes.
    #[inline]
    fn strays(&self, access: &Access<'_>, reach: Reach) -> u32 {
        const SIZE_INPUT: usize = 3;
        let (strays, pc) = (self.bounds.strays(access, reach), access.at.pc);
        if strays == 0
            || access.memory != Memory::Global
            || self.code.op(pc) != Op::CpAsync
            || self.code.listing[pc as usize].inputs.len() <= SIZE_INPUT
        {
            return strays;
        }
        let of_lane = |lane: usize| {
            let size = Some(access.inputs[SIZE_INPUT][lane] as u32)
                .filter(|size| (1..access.bytes).contains(size));
            let own = &Access { lanes: 1 << lane, bytes: size.unwrap_or(access.bytes), ..*access };
            self.bounds.strays(own, Reach::of_lanes(own))
        };
        lanes(strays).map(of_lane).fold(0, |all, lane| all | lane)
    }

    /// False if the memory is that of a block which has exited.
    #[inline]
    fn may_visit(&mut self, access: &Access<'_>) -> bool {
        match access.memory {
            Memory::Shared(owner) if owner != access.at.block => {
                let stamp = self.order.stamp(access.at, Agent::Thread, access.lanes);
                self.protocols.visit(access.at, stamp, owner, &self.order, &mut self.ledger);
                !self.protocols.has_ended(owner)
            }
            _ => true,
        }
    }

    fn note_poll(&mut self, access: &Access<'_>) {
        let address = access.addresses[access.lanes.trailing_zeros() as usize];
        self.polls_written_memory =
            access.memory != Memory::Global || self.races.has_written(address);
        if let Holder::Buffer(region) = self.bounds.extent(access.memory, address).holder
            && !self.counters.contains(&region)
        {
            self.counters.push(region);
        }
    }

    #[cold]
    fn report_overrun(&mut self, access: &Access<'_>) {
        let place_of =
            |lane: usize| self.bounds.place(access.memory, access.addresses[lane], access.bytes);
        let first = access.lanes.trailing_zeros() as usize;
        let place = place_of(first);
        let offsets = lanes(access.lanes)
            .map(place_of)
            .filter(|it| it.holder == place.holder)
            .map(|it| it.offset);
        let furthest = offsets.max_by_key(|offset| offset.unsigned_abs()).unwrap_or(place.offset);
        let size = self.bounds.extent(access.memory, access.addresses[first]).bytes;
        let overrun = Overrun { place, direction: access.direction, size, furthest, used: None };
        let Self { code, bounds, ledger, .. } = self;
        if access.direction == Direction::Read {
            self.values.load_stray(
                access.at,
                access.lanes,
                overrun,
                &mut values::Surroundings { code, bounds, ledger },
            );
        } else {
            ledger.record(
                FaultKind::OutOfBounds(overrun),
                ledger.act(access.at, access.lanes),
                None,
            );
        }
    }

    fn span(&mut self, span: &Span) {
        let (at, first, end) = (span.at, span.addresses.start, span.addresses.end);
        (self.latest_block, self.was_executed[at.pc as usize]) = (at.block, true);
        self.ledger.operands[at.pc as usize] |=
            self.values.sources(at, &self.code.listing[at.pc as usize].inputs);
        let stamp = self.order.stamp_of_span(span);
        let mut is_there = true;
        if let (Memory::Shared(owner), false) =
            (span.memory, span.completion == Completion::WgmmaGroup)
        {
            self.protocols.visit(at, stamp, owner, &self.order, &mut self.ledger);
            is_there = !self.protocols.has_ended(owner);
        }
        let Self { code, bounds, ledger, order, .. } = self;
        let extent = bounds.extent(span.memory, first);
        if !extent.holds(first, end) {
            let place = extent.place(first, (end - first) as u32);
            let overrun = Overrun {
                place,
                direction: span.direction,
                size: extent.bytes,
                furthest: place.offset,
                used: None,
            };
            ledger.record(FaultKind::OutOfBounds(overrun), ledger.act(at, 1 << span.lane), None);
        } else if is_there && first % 4 == 0 && first < end {
            self.values.span(span, &mut values::Surroundings { code, bounds, ledger });
            self.races.span(span, stamp, &mut races::Surroundings { code, order, bounds, ledger });
        }
        if let (Completion::Mbarrier(mbarrier), false) =
            (span.completion, span.direction == Direction::Read)
        {
            order.track(at, span.lane, mbarrier);
        }
    }

    /// Making it is a store, and its uses race only with stores. Ending it is left out, since libcu++
    /// has one lane speak for its warp there.
    fn use_mbarrier(&mut self, at: At, lane: u32, mbarrier: Mbarrier, how: MbarrierUse) {
        (self.latest_block, self.was_executed[at.pc as usize]) = (at.block, true);
        if mbarrier.block != at.block {
            let stamp = self.order.stamp(at, Agent::Thread, 1 << lane);
            self.protocols.visit(at, stamp, mbarrier.block, &self.order, &mut self.ledger);
        }
        let direction = if how == MbarrierUse::Init { Direction::Write } else { Direction::Read };
        let (memory, first) = (Memory::Shared(mbarrier.block), u64::from(mbarrier.address));
        if !self.protocols.has_ended(mbarrier.block)
            && first % MBARRIER_BYTES == 0
            && how != MbarrierUse::Invalidate
        {
            let Self { code, bounds, ledger, order, .. } = self;
            let (addresses, completion) =
                (first..first + MBARRIER_BYTES, Completion::Mbarrier(mbarrier));
            let (span, stamp) = (
                Span { at, lane, memory, direction, addresses, completion },
                order.stamp(at, Agent::Thread, 1 << lane),
            );
            self.races.span(&span, stamp, &mut races::Surroundings { code, order, bounds, ledger });
        }
        self.order.use_mbarrier(at, lane, mbarrier, how, self.code.has_word(at.pc, "relaxed"));
    }

    pub fn finish(mut self, outcome: &Outcome) -> Findings {
        if let Outcome::Trapped { trap, at: Some(position) } = outcome
            && let Some(pc) =
                self.code.listing.iter().position(|listed| listed.site == position.site)
        {
            let ([x, y, z], [width, height, _]) = (position.thread, self.launch.block.extents());
            let ctaid = self.ledger.ctaids[self.latest_block as usize];
            let act = Act { pc: pc as u32, ctaid, thread: x + width * (y + height * z) };
            self.was_executed[pc] = true;
            self.ledger.record(
                FaultKind::Trap { trap: trap.clone(), place: self.misaligned },
                act,
                None,
            );
        }
        self.values.report(&mut self.ledger);
        // What the toolkit's headers do in their own memory is not the kernel's to change.
        self.ledger.retract(|fault| {
            fault.place().is_some_and(|place| self.bounds.is_reserved(place.holder))
        });
        // The emulator has refused that address for a better reason.
        if let Outcome::Unsupported { at, .. }
        | Outcome::Trapped { trap: Trap::Protocol(_), at: Some(at) } = outcome
        {
            let listing = &self.code.listing;
            self.ledger.retract(|fault| {
                matches!(fault.kind, FaultKind::OutOfBounds(_))
                    && listing[fault.at.pc as usize].site == at.site
            });
        }
        Findings {
            blocks: self.ledger.ctaids.len(),
            path: self.ledger.path,
            loops: self.ledger.loops,
            faults: self.ledger.into_faults(),
            heap_changes: std::mem::take(&mut self.bounds.heap_changes),
            objects: self.bounds.into_objects(),
            was_executed: self.was_executed,
            has_missed_reads: self.races.has_missed_reads(),
            has_overflowed: self.races.has_overflowed,
            written: self.races.written,
            counters: self.counters,
            polls_written_memory: self.polls_written_memory,
        }
    }
}
