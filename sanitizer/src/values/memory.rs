//! Follows values through loads, stores, copies and calls.

use std::ops::Range;

use emulator::events::{Access, At, Direction, Input, Memory, Slot, Span};
use emulator::lanes;
use machine::WARP_SIZE;
use ptx_parser::Op;

use super::doubt::{Cause, Doubt};
use super::registers::Registers;
use super::words::{Word, Words};
use super::{Surroundings, Values};
use crate::code::Flow;
use crate::fault::{Overrun, Sink};
use crate::races::part_of;
use crate::reach::Reach;
use crate::sources::Sources;
use crate::tables::{Piece, WHOLE_WORD, covered, pieces, same_address};

/// The most results of one `ld`.
pub(super) const MOST_ELEMENTS: usize = 8;
/// No stack is larger, so an access beyond it will trap.
const STACK_BYTES: u64 = 1 << 20;

/// What the accesses of the current instruction have read.
#[derive(Default)]
pub(super) struct Loaded {
    pub sources: Sources,
    /// Those of the latest address.
    address: Sources,
    pub is_doubtful: bool,
    pub elements: [Doubt; MOST_ELEMENTS],
}

/// Where a lane's word is kept. The stacks of a warp's lanes are interleaved.
#[inline(always)]
fn key(memory: Memory, lane: usize, word: u64) -> u64 {
    if memory == Memory::Local { word * WARP_SIZE as u64 + lane as u64 } else { word }
}

/// Visits the words of one lane's access, each with the bytes of it that are covered.
#[inline(always)]
fn each_word(words: &mut Words, access: &Access<'_>, lane: usize, mut visit: impl FnMut(Word, u8)) {
    let address = access.addresses[lane];
    if access.memory == Memory::Local {
        pieces(address, access.bytes)
            .for_each(|piece| visit(words.get(key(Memory::Local, lane, piece.word)), piece.bytes));
    } else {
        let bytes = covered(address, access.bytes);
        words.of(address, access.bytes).iter().for_each(|&word| visit(word, bytes));
    }
}

/// One lane stores a defined value.
#[inline(always)]
fn define(words: &mut Words, access: &Access<'_>, lane: usize, sources: Sources) {
    let address = access.addresses[lane];
    if access.memory == Memory::Local {
        for Piece { word, bytes } in pieces(address, access.bytes) {
            words.at(key(Memory::Local, lane, word)).write(bytes, sources, 0);
        }
    } else {
        let bytes = covered(address, access.bytes);
        words.of_mut(address, access.bytes).iter_mut().for_each(|it| it.write(bytes, sources, 0));
    }
}

/// What all the words of an access have, if that is quick to say.
#[inline(always)]
fn common_sources(words: &mut Words, access: &Access<'_>, reach: Reach) -> Option<Sources> {
    (access.memory != Memory::Local).then(|| words.common_sources(reach, access.bytes)).flatten()
}

impl Values {
    #[inline]
    fn words(&mut self, at: At, memory: Memory) -> &mut Words {
        match memory {
            Memory::Shared(block) => &mut self.shared[block as usize],
            _ => &mut self.warps[at].stacks,
        }
    }

    /// The sources of an access's address, which matters if it is doubtful.
    pub fn address(&mut self, access: &Access<'_>, around: &mut Surroundings<'_>) {
        let at = access.at;
        let is_copy_source = matches!(around.code.meanings[at.pc as usize].flow, Flow::Copy)
            && access.direction == Direction::Read;
        let inputs = &around.code.listing[at.pc as usize].inputs;
        let address = &inputs[usize::from(is_copy_source).min(inputs.len())..];
        let (sources, doubt) = self.joined(at, &address[..address.len().min(1)]);
        around.ledger.operands[at.pc as usize] |= sources;
        self.loaded.address = sources & !Sources::POINTER;
        if doubt.lanes() & access.lanes != 0 {
            self.origins.reach(
                doubt.only(access.lanes),
                Sink::Address,
                at,
                access.addresses,
                around.ledger,
            );
        }
    }

    /// The lanes of `access` are all inside their objects.
    pub fn access(&mut self, access: &Access<'_>, reach: Reach, around: &mut Surroundings<'_>) {
        if access.lanes == 0 {
            return;
        }
        let is_outside = matches!(access.memory, Memory::Global | Memory::Constant);
        if is_outside {
            self.access_allocated(access, reach, around);
        }
        match (access.direction, is_outside) {
            (Direction::Read, true) => self.load_input(access, around),
            (Direction::Read, false) if around.code.op(access.at.pc) == Op::Call => {
                self.load(access, reach, around);
                let doubt = std::mem::take(&mut self.loaded).elements[0];
                self.origins.reach(
                    doubt,
                    Sink::Printed,
                    access.at,
                    access.addresses,
                    around.ledger,
                );
            }
            (Direction::Read, false) => self.load(access, reach, around),
            (Direction::Write, true) => self.store_output(access, around),
            (Direction::Write, false) => self.store(access, reach, around),
            (Direction::Update, true) => {
                self.load_input(access, around);
                self.store_output(access, around);
            }
            (Direction::Update, false) => {
                self.load(access, reach, around);
                self.store(access, reach, around);
            }
        }
    }

    fn load_input(&mut self, access: &Access<'_>, around: &Surroundings<'_>) {
        let address = |lane: u32| access.addresses[lane as usize];
        let (first, last) = (address(access.lanes.trailing_zeros()), address(access.lanes.ilog2()));
        let held = self.held_at(first, access.bytes, around);
        // One element of made-up data is as good as another.
        self.loaded.sources |=
            if held.meets(self.made_up_data) { held } else { held | self.loaded.address };
        if part_of(first) != part_of(last) {
            self.loaded.sources |= self.held_at(last, access.bytes, around);
        }
    }

    fn held_at(&self, address: u64, bytes: u32, around: &Surroundings<'_>) -> Sources {
        around.bounds.inputs_at(address, bytes)
            | self.stored.get(&part_of(address)).copied().unwrap_or_default()
    }

    fn store_output(&mut self, access: &Access<'_>, around: &mut Surroundings<'_>) {
        let (at, listed) = (access.at, &around.code.listing[access.at.pc as usize]);
        let mut sources = Sources::NONE;
        for (input, values) in listed.inputs.iter().zip(access.inputs).skip(1) {
            let (own, doubt) = self.joined(at, std::slice::from_ref(input));
            sources |= own;
            if doubt.lanes() & access.lanes != 0 {
                let is_loaded_by = |pc: u32| {
                    around.code.listing[pc as usize]
                        .results
                        .iter()
                        .flatten()
                        .any(|&it| *input == Input::Register(it))
                };
                self.origins.reach_memory(
                    doubt.only(access.lanes),
                    at,
                    values,
                    around.ledger,
                    is_loaded_by,
                    around.code.is_only_loaded(at.pc, input),
                );
            }
        }
        let first = access.addresses[access.lanes.trailing_zeros() as usize];
        *self.stored.entry(part_of(first)).or_default() |= sources;
    }

    fn load(&mut self, access: &Access<'_>, reach: Reach, around: &mut Surroundings<'_>) {
        let words = self.words(access.at, access.memory);
        if let Some(sources) = common_sources(words, access, reach) {
            self.loaded.sources |= sources | self.loaded.address;
            return;
        }
        let (mut sources, mut undefined, mut left) = (Sources::NONE, 0, access.lanes);
        while left != 0 {
            let lane = left.trailing_zeros() as usize;
            let alike = if access.memory == Memory::Local {
                1 << lane
            } else {
                same_address(access.addresses, lane) & left
            };
            left &= !alike;
            each_word(words, access, lane, |word, bytes| {
                sources |= word.sources;
                undefined |= if bytes & !word.defined != 0 { alike } else { 0 };
            });
        }
        self.loaded.sources |= sources | self.loaded.address;
        if undefined != 0 {
            self.load_undefined(&Access { lanes: undefined, ..*access }, around);
        }
    }

    #[inline(never)]
    fn load_undefined(&mut self, access: &Access<'_>, around: &mut Surroundings<'_>) {
        let at = access.at;
        let element_bytes = match around.code.meanings[at.pc as usize].flow {
            Flow::Elements { bytes } => bytes,
            _ => access.bytes,
        };
        let mut own_origin = None;
        for (element, doubt) in (0..access.bytes / element_bytes).zip(0..MOST_ELEMENTS) {
            for lane in lanes(access.lanes) {
                let start = access.addresses[lane] + u64::from(element * element_bytes);
                let words = self.words(at, access.memory);
                let undefined = pieces(start, element_bytes).find_map(|piece| {
                    let word = words.get(key(access.memory, lane, piece.word));
                    (piece.bytes & !word.defined != 0).then_some(word.origin)
                });
                let origin = match undefined {
                    None => continue,
                    Some(0) => *own_origin.get_or_insert_with(|| {
                        let place = around.bounds.place(access.memory, start, element_bytes);
                        let path = around.ledger.path | self.placing;
                        self.origins.add(
                            Cause::Unwritten(place),
                            around.ledger.act(at, 1 << lane),
                            path,
                        )
                    }),
                    Some(passed_on) => passed_on,
                };
                self.loaded.elements[doubt] |= self.origins.doubt(origin, 1 << lane);
            }
        }
        if let Some(origin) = own_origin {
            let words = self.words(at, access.memory);
            let is_all_undefined = |lane: usize| {
                let mut defined = 0;
                each_word(words, access, lane, |word, bytes| defined |= word.defined & bytes);
                defined == 0
            };
            if lanes(access.lanes).any(is_all_undefined) {
                self.origins.rule_out_padding(origin);
            }
        }
        self.loaded.is_doubtful = true;
    }

    /// A load outside its object gives a value that is not defined.
    pub fn load_stray(
        &mut self,
        at: At,
        lanes: u32,
        overrun: Overrun,
        around: &mut Surroundings<'_>,
    ) {
        let origin = self.origins.add(
            Cause::StrayLoad(overrun),
            around.ledger.act(at, lanes),
            around.ledger.path,
        );
        let doubt = self.origins.doubt(origin, lanes);
        self.loaded.elements.iter_mut().for_each(|element| *element |= doubt);
        self.loaded.is_doubtful = true;
    }

    fn store(&mut self, access: &Access<'_>, reach: Reach, around: &mut Surroundings<'_>) {
        let at = access.at;
        let flow = around.code.meanings[at.pc as usize].flow;
        let (mut sources, mut doubt) =
            self.joined(at, &around.code.listing[at.pc as usize].inputs[1..]);
        self.placing |= around.ledger.operands[at.pc as usize];
        if !matches!(flow, Flow::Elements { .. }) {
            sources |= self.loaded.sources;
            doubt |= self.loaded.elements[0];
        }
        if doubt.lanes() != 0 {
            return self.store_doubtful(access, sources, doubt, around);
        }
        let words = self.words(at, access.memory);
        if common_sources(words, access, reach) != Some(sources) {
            lanes(access.lanes).for_each(|lane| define(words, access, lane, sources));
        }
    }

    #[cold]
    fn store_doubtful(
        &mut self,
        access: &Access<'_>,
        sources: Sources,
        all: Doubt,
        around: &Surroundings<'_>,
    ) {
        let (at, inputs) = (access.at, &around.code.listing[access.at.pc as usize].inputs);
        if access.direction == Direction::Update {
            self.origins.keep_changed(all);
        }
        for input in inputs[1..].iter().filter(|it| !around.code.is_only_loaded(at.pc, it)) {
            let (_, doubt) = self.joined(at, std::slice::from_ref(input));
            self.origins.keep_changed(doubt.only(access.lanes));
        }
        let (element_bytes, doubts) = match around.code.meanings[at.pc as usize].flow {
            Flow::Elements { bytes } => {
                let values = inputs[1..].iter().take((access.bytes / bytes) as usize);
                (
                    bytes,
                    values.map(|input| self.joined(at, std::slice::from_ref(input)).1).collect(),
                )
            }
            Flow::Copy => (access.bytes, vec![all]),
            _ if access.direction == Direction::Update => (access.bytes, vec![all]),
            _ => (access.bytes, vec![all.spread_over(u32::MAX)]),
        };
        let words = self.words(at, access.memory);
        for lane in lanes(access.lanes) {
            for (element, doubt) in (0..).zip(&doubts) {
                for piece in pieces(
                    access.addresses[lane] + element * u64::from(element_bytes),
                    element_bytes,
                ) {
                    words.at(key(access.memory, lane, piece.word)).write(
                        piece.bytes,
                        sources,
                        doubt.origin_in(lane),
                    );
                }
            }
        }
    }

    /// The span is inside its object.
    pub fn span(&mut self, span: &Span, around: &mut Surroundings<'_>) {
        let (at, start) = (span.at, span.addresses.start);
        let all = pieces(start, (span.addresses.end - start) as u32);
        match (span.memory, span.direction) {
            (Memory::Shared(_), Direction::Read) => {
                all.for_each(|piece| self.read_for_span(span, piece, around))
            }
            (Memory::Shared(_), _) => {
                let (sources, origin) =
                    (self.loaded.sources, self.loaded.elements[0].origin_in(span.lane as usize));
                let words = self.words(at, span.memory);
                all.for_each(|piece| words.at(piece.word).write(piece.bytes, sources, origin));
            }
            (_, Direction::Read) => self.loaded.sources |= self.held_at(start, 4, around),
            _ => {
                *self.stored.entry(part_of(start)).or_default() |= self.loaded.sources;
                self.origins.reach_whole(self.loaded.elements[0], at, around.ledger);
                if around.bounds.allocations.is_some() {
                    self.filled.add_range(span.addresses.clone());
                }
            }
        }
    }

    fn read_for_span(&mut self, span: &Span, piece: Piece, around: &mut Surroundings<'_>) {
        let word = self.words(span.at, span.memory).get(piece.word);
        self.loaded.sources |= word.sources;
        if word.defined & piece.bytes == piece.bytes || self.loaded.is_doubtful {
            return;
        }
        let origin = if word.origin != 0 {
            word.origin
        } else {
            let place = around.bounds.place(span.memory, 4 * piece.word, 4);
            let (act, path) =
                (around.ledger.act(span.at, 1 << span.lane), around.ledger.path | self.placing);
            self.origins.add(Cause::Unwritten(place), act, path)
        };
        self.loaded.elements[0] = self.origins.doubt(origin, 1 << span.lane);
        self.loaded.is_doubtful = true;
    }

    pub fn enter(&mut self, at: At, entering: u32, frame: u32, stack: Range<u32>) {
        let warp = &mut self.warps[at];
        *warp.frame(frame) = Registers::default();
        for word in
            u64::from(stack.start / 4)..u64::from(stack.end.div_ceil(4)).min(STACK_BYTES / 4)
        {
            lanes(entering)
                .for_each(|lane| *warp.stacks.at(key(Memory::Local, lane, word)) = Word::default());
        }
    }

    /// An argument or a result is copied. Padding that nobody wrote stays so.
    pub fn pass(&mut self, at: At, passing: u32, from: Slot, to: Slot) {
        for lane in lanes(passing) {
            let words = match to {
                Slot::Stack { bytes, .. } => bytes.div_ceil(4),
                _ => 1,
            };
            for index in 0..words {
                let word = self.passed_word(at, lane, from, index);
                match to {
                    Slot::Stack { address, .. } => {
                        *self.warps[at].stacks.at(key(
                            Memory::Local,
                            lane,
                            (address / 4 + index).into(),
                        )) = word;
                    }
                    Slot::Register { frame, register } => {
                        let doubt = if word.origin == 0 {
                            Doubt::default()
                        } else {
                            self.origins.doubt(word.origin, 1 << lane)
                        };
                        let registers = self.warps[at].frame(frame);
                        registers.set_sources(register, word.sources, false);
                        registers.set_doubt(register, doubt, 1 << lane);
                    }
                    Slot::Nowhere => {}
                }
            }
        }
    }

    fn passed_word(&mut self, at: At, lane: usize, from: Slot, index: u32) -> Word {
        let warp = &mut self.warps[at];
        match from {
            Slot::Stack { address, .. } => {
                warp.stacks.get(key(Memory::Local, lane, (address / 4 + index).into()))
            }
            Slot::Register { frame, register } => {
                let registers = warp.frame(frame);
                let doubt = registers.doubt(register).only(1 << lane);
                let origin = doubt.origin_in(lane);
                self.origins.keep_changed(doubt);
                Word {
                    sources: registers.sources(register),
                    defined: if origin == 0 { WHOLE_WORD } else { 0 },
                    origin,
                }
            }
            Slot::Nowhere => Word { defined: WHOLE_WORD, ..Word::default() },
        }
    }
}
