//! Puts a case into words.

mod control;
mod memory;
mod races;

use emulator::Region;
use emulator::events::{Direction, ObjectKind};
use sanitizer::{Act, FaultKind, Holder, Place, Sink, Sources};

use super::cases::Case;
use super::experiments::Threshold;
use super::severity::{Grounds, Verdict};
use super::statements::Text;
use super::trials::Runner;
use crate::names::array_name;
use crate::report::{Finding, Related};
use crate::run::ChosenLaunch;

const MOST_PARAMETERS_NAMED: usize = 6;

/// Where a case's inputs came from.
#[derive(Clone, Copy)]
pub(super) enum Inputs<'w> {
    MadeUp(&'w Runner<'w>),
    /// A real program. This describes its allocation at an address.
    #[cfg_attr(not(feature = "exec"), expect(dead_code))]
    Real(&'w dyn Fn(u64) -> Described),
}

/// An allocation, in words.
pub(crate) struct Described {
    /// Such as "the buffer of parameter 1".
    pub name: String,
    pub is_freed: bool,
}

pub(super) struct Wording<'w> {
    pub text: &'w Text<'w>,
    pub inputs: Inputs<'w>,
    pub case: &'w Case<'w>,
    pub verdict: Verdict,
    pub threshold: Option<Threshold>,
}

fn verb(direction: Direction) -> &'static str {
    match direction {
        Direction::Read => "reads",
        Direction::Write => "writes",
        Direction::Update => "atomically updates",
    }
}

fn noun(direction: Direction) -> &'static str {
    match direction {
        Direction::Read => "load",
        Direction::Write => "store",
        Direction::Update => "atomic",
    }
}

/// Without the axes at the end that are 0.
fn coordinates(index: [u32; 3], extents: [u32; 3]) -> String {
    match (index, extents) {
        ([x, ..], [_, 1, 1]) => x.to_string(),
        ([x, y, _], [_, _, 1]) => format!("({x}, {y})"),
        ([x, y, z], _) => format!("({x}, {y}, {z})"),
    }
}

/// What a case is about, in words.
pub(super) fn subject(case: &Case<'_>) -> String {
    let Some(place) = case.fault.place() else { return String::new() };
    match place.holder {
        Holder::Object(index) => match &case.trial.findings.objects[index] {
            emulator::events::Object { kind: ObjectKind::Parameter(index), .. } => {
                format!("parameter {index}")
            }
            object => format!("`{}`", array_name(&object.name)),
        },
        Holder::Buffer(Region { parameter, field_offset: 0 }) => {
            format!("the buffer of parameter {parameter}")
        }
        Holder::Buffer(Region { parameter, field_offset }) => {
            format!("the buffer at byte {field_offset} of parameter {parameter}")
        }
        Holder::Stack => "a local array".to_owned(),
        Holder::Heap { .. } => "memory from a kernel's `malloc` or `new`".to_owned(),
        Holder::StrayShared => "shared memory".to_owned(),
        Holder::Null | Holder::Elsewhere | Holder::Allocation(_) | Holder::Unmapped => {
            "global memory".to_owned()
        }
    }
}

impl Inputs<'_> {
    pub fn is_freed(&self, holder: Holder) -> bool {
        match (self, holder) {
            (Self::Real(describe), Holder::Allocation(start)) => describe(start).is_freed,
            (_, Holder::Heap { is_freed, .. }) => is_freed,
            _ => false,
        }
    }
}

impl Wording<'_> {
    pub fn finding(&self) -> Finding {
        let finding = match &self.case.fault.kind {
            FaultKind::Race(race) => self.race(race),
            FaultKind::OutOfBounds(overrun) => self.overrun(overrun),
            &FaultKind::Unwritten { place, used, is_padding } => {
                self.unwritten(place, used.sink, is_padding)
            }
            FaultKind::IndexWraps(wrap) => self.wrap(wrap),
            &FaultKind::CounterWraps { step, bound, largest } => self.counter(step, bound, largest),
            &FaultKind::AbsentLane { lane, why, used } => self.absent_lane(lane, why, used.sink),
            &FaultKind::OutsideMask { mask } => self.outside_mask(mask),
            &FaultKind::MasksDiffer { mask, lane, its_mask } => {
                self.differing_masks(mask, lane, its_mask)
            }
            FaultKind::BarrierSkipped => self.skipped_barrier(),
            FaultKind::BarrierSplit => self.split_barrier(),
            &FaultKind::Protocol(breach) => self.breach(breach),
            FaultKind::Trap { trap, place } => self.trap(trap, *place),
        };
        match self.inputs {
            Inputs::MadeUp(runner) => finding.note(self.input(runner)).note(self.grounds(runner)),
            Inputs::Real(_) => finding,
        }
    }

    fn allocation(&self) -> Option<Described> {
        match (self.inputs, self.case.fault.place()?.holder) {
            (Inputs::Real(describe), Holder::Allocation(start)) => Some(describe(start)),
            _ => None,
        }
    }

    fn subject(&self) -> String {
        self.allocation().map_or_else(|| subject(self.case), |it| it.name)
    }

    fn draft(&self, message: impl Into<String>) -> Finding {
        let inst = self.text.inst(self.case.fault.at.pc);
        Finding::at(
            self.text.module,
            self.case.key.rule,
            self.verdict.severity,
            inst,
            message.into(),
        )
    }

    /// Adds the fault's other instruction, if it has one.
    fn relate(&self, mut finding: Finding, label: impl FnOnce(Act) -> String) -> Finding {
        let related =
            |other: Act| Related::at(self.text.module, self.text.inst(other.pc), label(other));
        finding.related.extend(self.case.fault.other.map(related));
        finding
    }

    /// Adds where an undefined value was used.
    fn relate_use(&self, finding: Finding, sink: Sink) -> Finding {
        let how = match sink {
            Sink::Address => "makes an address of it",
            Sink::Branch => "branches on it",
            Sink::Printed => "prints it",
            Sink::GlobalMemory | Sink::BulkCopy => "stores it to global memory",
        };
        self.relate(finding, |other| format!("{} {how}", self.thread(other)))
    }

    /// The thread of the fault's own instruction.
    fn culprit(&self) -> String {
        self.thread(self.case.fault.at)
    }

    fn thread(&self, act: Act) -> String {
        let launch = &self.case.trial.launch;
        let thread = coordinates(launch.block.thread_id(act.thread), launch.block.extents());
        match launch.grid {
            [1, 1, 1] => format!("thread {thread}"),
            grid => format!("thread {thread} of block {}", coordinates(act.ctaid, grid)),
        }
    }

    /// PTX does not say how large an array's elements are, so they are taken to be those of the access.
    fn element(&self, place: Place) -> String {
        let ty = self.text.inst(self.case.fault.at.pc).spelling().ty();
        let bytes = ty.map_or(4, |ty| ty.bytes()).clamp(1, place.bytes.max(1));
        match place.holder {
            Holder::Object(_) | Holder::Buffer(_) | Holder::Allocation(_) | Holder::Heap { .. } => {
                format!(
                    "{bytes}-byte element {} (byte {})",
                    place.offset.div_euclid(bytes.into()),
                    place.offset
                )
            }
            _ => format!("address {:#x}", place.offset),
        }
    }

    /// The made-up part of the input that shows it.
    fn input(&self, runner: &Runner<'_>) -> Option<String> {
        let (launch, guesses) = (&self.case.trial.launch, self.case.guesses());
        let mut parts = Vec::new();
        if !runner.is_shape_known() {
            parts.push(format!("a block of {}", launch.block));
        }
        if guesses.meets(Sources::GRID_SIZE | Sources::BLOCK_INDEX) {
            parts.push(format!("a grid of {}", crate::gpu::shape_name(launch.grid)));
        }
        parts.extend(self.parameters(runner));
        if guesses.meets(self.case.trial.zeroed) {
            parts.push("counters and flags that start at zero".to_owned());
        }
        if guesses.meets(Sources::ANY_DATA & !self.case.trial.zeroed) {
            parts.push(format!("{} in memory", launch.fill));
        }
        if guesses.meets(Sources::WARP_SLOT) {
            parts.push(format!("%warpid counting from {}", launch.first_warp_slot));
        }
        if parts.is_empty() && guesses.meets(Sources::POINTER) {
            parts.push("pointers that are not null".to_owned());
        }
        (!parts.is_empty()).then(|| format!("made up for this run: {}", parts.join(", ")))
    }

    /// Those in its own address come first.
    fn parameters(&self, runner: &Runner<'_>) -> Vec<String> {
        let mut arguments =
            ChosenLaunch::new(runner.program, &self.case.trial.launch, runner.given).parameters;
        arguments
            .retain(|it| it.made_up && self.case.guesses().meets(Sources::parameter(it.index)));
        arguments.sort_by_key(|it| !self.case.fault.operands.meets(Sources::parameter(it.index)));
        let more = arguments.len().saturating_sub(MOST_PARAMETERS_NAMED);
        let named = arguments.iter().take(MOST_PARAMETERS_NAMED).map(|it| match it.offset {
            None => format!("parameter {} = {}", it.index, it.value),
            Some(offset) => format!("parameter {} at byte {offset} = {}", it.index, it.value),
        });
        named.chain((more > 0).then(|| format!("{more} more"))).collect()
    }

    fn grounds(&self, runner: &Runner<'_>) -> Option<String> {
        let Case { shown, spared, .. } = *self.case;
        let share = || format!("it shows on {shown} of {} inputs that reach it", shown + spared);
        let to_give =
            match (runner.is_shape_known(), self.case.guesses().meets(Sources::ANY_PARAMETER)) {
                (true, false) => "",
                (true, true) => "; give the real values with --param",
                (false, false) => "; give the real shape with --block",
                (false, true) => "; give the real launch with --block and --param",
            };
        match self.verdict.grounds {
            Grounds::Facts => None,
            Grounds::MostGuesses | Grounds::UnusualValues => Some(format!("{}{to_give}", share())),
            Grounds::ShapeUnlike(shape) => Some(format!(
                "it does not happen in a block of {shape}; give the real shape with --block"
            )),
        }
    }
}
