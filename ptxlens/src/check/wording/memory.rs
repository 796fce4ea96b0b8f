//! The words for overruns, unwritten memory and indices that wrap.

use emulator::events::Direction;
use ptx_parser::Op;
use sanitizer::{Holder, Overrun, Place, Sink, Sources, Wrap};

use super::{Wording, coordinates, noun, verb};
use crate::check::experiments::Threshold;
use crate::report::Finding;

impl Wording<'_> {
    pub(super) fn overrun(&self, overrun: &Overrun) -> Finding {
        let (place, array, access) = (overrun.place, self.subject(), noun(overrun.direction));
        if self.inputs.is_freed(place.holder) || place.holder == Holder::Unmapped {
            return self.dangling(overrun);
        }
        let message = match (place.holder, overrun.size) {
            (Holder::Null, _) => format!("{access} through a null pointer"),
            (Holder::StrayShared, _) => format!("{access} outside every shared array"),
            (_, Some(size)) if place.offset >= 0 => {
                format!("{access} past the end of {array}, which has {size} bytes")
            }
            _ => format!("{access} before the start of {array}"),
        };
        // A vector may begin inside.
        let end = overrun.size.filter(|_| place.offset >= 0).map_or(i64::MIN, |size| size as i64);
        let finding = self.draft(message).label(format!(
            "{} {} {}",
            self.culprit(),
            verb(overrun.direction),
            self.element(Place { offset: place.offset.max(end), ..place })
        ));
        let furthest = (overrun.furthest != place.offset && place.holder != Holder::StrayShared)
            .then(|| format!("this instruction reaches as far as byte {}", overrun.furthest));
        let finding = match overrun.used.filter(|_| self.verdict.value_matters) {
            Some(used) => self.relate_use(finding, used.sink),
            None if overrun.direction == Direction::Read && place.holder != Holder::Null => {
                finding.note("the value is not seen to be used, so this faults only at the edge of mapped memory".to_owned())
            }
            None => finding,
        };
        finding.note(furthest).help(self.overrun_help(overrun))
    }

    fn dangling(&self, &Overrun { place, direction, .. }: &Overrun) -> Finding {
        let (message, help) = match place.holder {
            Holder::Unmapped => (
                format!("{} through a pointer that is not to device memory", noun(direction)),
                "pass memory from `cudaMalloc`, `cudaMallocManaged` or `cudaMallocHost`, and not the host's own",
            ),
            holder => (
                format!("{} in {}, which has been freed", noun(direction), self.subject()),
                match holder {
                    Holder::Heap { .. } => "free it only once every thread is done with it",
                    _ => "free it only after the last launch that uses it",
                },
            ),
        };
        self.draft(message)
            .label(format!("{} {} {}", self.culprit(), verb(direction), self.element(place)))
            .help(help)
    }

    fn overrun_help(&self, overrun: &Overrun) -> String {
        match (overrun.size, self.threshold) {
            _ if self.case.fault.operands.meets(Sources::WARP_SLOT) => {
                "%warpid is the warp's slot on the multiprocessor, and not its number in the block; use `threadIdx.x / 32`".to_owned()
            }
            (_, Some(Threshold::DynamicSharedBytes(needed))) => format!("launch with at least {needed} bytes of dynamic shared memory, or test the index first"),
            _ if overrun.place.holder == Holder::Null => "test the pointer first".to_owned(),
            (None, _) => "test the index first; if the pointer is meant to be to the middle of a buffer, suppress this".to_owned(),
            _ if overrun.place.offset < 0 || overrun.place.holder == Holder::StrayShared => "test the index first".to_owned(),
            _ => "test the index first, or make the array longer".to_owned(),
        }
    }

    pub(super) fn unwritten(&self, place: Place, sink: Sink, is_padding: bool) -> Finding {
        let finding = self
            .draft(format!("a value that nobody wrote is loaded from {} and used", self.subject()));
        let finding = finding.label(format!("{} reads {}", self.culprit(), self.element(place)));
        let padding = match place.holder {
            Holder::Heap { .. } => "it is only copied, as the unused parts of an object are",
            _ => {
                "they are only copied along with bytes that were written, as the padding of a struct is"
            }
        };
        let help = match place.holder {
            Holder::Allocation(_) => {
                "copy data into it, or set it, before the launch; a new allocation need not hold zeros"
            }
            _ => {
                "store to every element that is read, with a neutral value where there is no data, or leave those elements out"
            }
        };
        self.relate_use(finding, sink).note(is_padding.then(|| padding.to_owned())).help(help)
    }

    pub(super) fn wrap(&self, wrap: &Wrap) -> Finding {
        let finding = self.draft("32-bit index arithmetic wraps before it is widened");
        let finding = finding.label(format!(
            "in {}, the index is {} where it should be {}",
            self.culprit(),
            wrap.widened,
            wrap.exact
        ));
        let from_block = match self.threshold {
            Some(Threshold::FirstBlock(ctaid)) => Some(format!(
                "it wraps from block {} on",
                coordinates(ctaid, self.case.trial.launch.grid)
            )),
            _ => None,
        };
        let help = match wrap.exact < 0 && !wrap.is_signed {
            true => "the index is unsigned and goes below zero; test it first, or make it signed",
            false => "widen before the arithmetic, as in `(size_t)row * width`",
        };
        self.relate(finding, |other| {
            format!(
                "it goes into this {}",
                if self.text.code.op(other.pc) == Op::Setp { "test" } else { "address" }
            )
        })
        .note(from_block.or_else(|| first_value(wrap)))
        .help(help)
    }

    pub(super) fn counter(&self, step: i64, bound: i128, largest: i128) -> Finding {
        let finding = self.draft("a loop's counter wraps before it reaches its bound");
        let finding = finding.label(format!(
            "{} adds {step} to a counter that holds at most {largest}",
            self.culprit()
        ));
        self.relate(finding, |_| format!("the bound is {bound}"))
            .note(format!("it can wrap for any bound above {}", largest - i128::from(step)))
            .help("give the counter a wider type, such as `size_t`")
    }
}

/// From which value of the factor that varies the product is too large.
fn first_value(wrap: &Wrap) -> Option<String> {
    let mut factors = wrap.factors.filter(|_| wrap.exact > 0)?;
    factors.sort_by_key(|factor| factor.sources.meets(Sources::ANY_DATA | Sources::BLOCK_INDEX));
    let size = u64::try_from(factors[0].value).ok().filter(|&size| size > 0)?;
    let limit: u64 = if wrap.is_signed { 1 << 31 } else { 1 << 32 };
    let what =
        if factors[1].sources.meets(Sources::ANY_DATA) { "the loaded number" } else { "the other" };
    Some(format!("with a factor of {size}, it wraps once {what} reaches {}", limit.div_ceil(size)))
}
