//! Runs the passes in their fixed order, parsing the text again after each that changes it.

use machine::Arch;
use ptx_parser::{Module, ParseError};
use regalloc_sim::Demands;
use simt::Program;

use crate::edit::{Edits, Origins};
use crate::{
    Options, Pass, Report, Rewritten, broadcast, dce, layout, parallel, rename, spaces, vectorize,
};

/// What a pass reads.
pub struct Input<'m> {
    pub module: &'m Module<'m>,
    pub program: &'m Program<'m>,
    pub options: &'m Options<'m>,
    pub arch: &'static Arch,
    pub demands: &'m Demands<'m>,
}

/// What a pass returns.
#[derive(Default)]
pub struct Output {
    pub edits: Edits,
    pub report: Report,
}

impl Output {
    pub fn append(&mut self, other: Self) {
        self.edits.append(other.edits);
        self.report.append(other.report);
    }
}

type Run = fn(&Input<'_>) -> Result<Output, ParseError>;

struct Stage {
    /// It runs if any of these is asked for.
    passes: &'static [Pass],
    /// If given, it runs only when one of these made the latest change.
    after: Option<&'static [Pass]>,
    run: Run,
}

impl Stage {
    const fn new(passes: &'static [Pass], run: Run) -> Self {
        Self { passes, after: None, run }
    }

    const fn only_after(self, passes: &'static [Pass]) -> Self {
        Self { after: Some(passes), ..self }
    }

    /// The pass in whose name it runs, if it does.
    fn wanted_as(&self, options: &Options<'_>, last_change: Option<Pass>) -> Option<Pass> {
        let is_due =
            self.after.is_none_or(|after| last_change.is_some_and(|last| after.contains(&last)));
        self.passes.iter().copied().find(|&pass| is_due && options.runs(pass))
    }
}

/// `pad`, `swizzle` and `align` compete for the same arrays, so they choose together. A layout makes
/// each address anew from its array's, which can reveal a space. `dce` runs twice: dead code can
/// stand in the way of the other passes, and they leave some behind.
const STAGES: &[Stage] = &[
    Stage::new(&[Pass::Dce], dce::run),
    Stage::new(&[Pass::Spaces], spaces::clones::run),
    Stage::new(&[Pass::Spaces], spaces::convert::run),
    Stage::new(&[Pass::VersionStrides], layout::strides::run),
    Stage::new(&[Pass::Pad, Pass::Swizzle, Pass::Align], layout::run),
    Stage::new(&[Pass::Spaces], spaces::convert::run).only_after(&[
        Pass::VersionStrides,
        Pass::Pad,
        Pass::Swizzle,
    ]),
    Stage::new(&[Pass::Vectorize], vectorize::run),
    Stage::new(&[Pass::Broadcast], broadcast::run),
    Stage::new(&[Pass::Dce], dce::run),
    Stage::new(&[Pass::Rename], rename::run),
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(ParseError),
    /// A bug of ours, or a result beyond the parser's limits.
    #[error("the result of `{pass}` does not parse: {error}")]
    Broken { pass: Pass, error: ParseError },
}

pub fn rewrite(source: &[u8], options: &Options<'_>) -> Result<Rewritten, Error> {
    let (mut text, mut report) = (None::<Vec<u8>>, Report::default());
    let mut history: Vec<Origins> = Vec::new();
    let mut last_change = None;
    let blame = |last_change: Option<Pass>, error| match last_change {
        Some(pass) => Error::Broken { pass, error },
        None => Error::Input(error),
    };
    let mut stages = STAGES.iter();
    while stages.clone().any(|stage| stage.wanted_as(options, last_change).is_some()) {
        let current = text.as_deref().unwrap_or(source);
        let blame = move |error| blame(last_change, error);
        let module = Module::parse(current).map_err(blame)?;
        let program = Program::new(&module).map_err(blame)?;
        let arch = options.arch.unwrap_or(Arch::nearest(module.target.sm));
        let demands = Demands::new(&module, arch.sm);
        let input = Input { module: &module, program: &program, options, arch, demands: &demands };
        let mut changed = None;
        // Stages share the parsed module until one of them changes it.
        for stage in stages.by_ref() {
            let Some(pass) = stage.wanted_as(options, last_change) else { continue };
            let mut output = (stage.run)(&input).map_err(blame)?;
            for place in output.report.places() {
                place.offset = history.iter().rfold(place.offset, |at, origins| origins.of(at));
            }
            report.append(output.report);
            if !output.edits.is_empty() {
                changed = Some((pass, output.edits));
                break;
            }
        }
        drop(program);
        if let Some((pass, edits)) = changed {
            let text = text.get_or_insert_with(|| {
                // Spare room costs nothing until it is used, whereas growing makes a copy.
                let mut copy = Vec::with_capacity(2 * source.len());
                copy.extend_from_slice(source);
                copy
            });
            history.push(edits.apply(text));
            last_change = Some(pass);
        }
    }
    if let Some(text) = &text {
        check(text).map_err(|error| blame(last_change, error))?;
    }
    // A pass that runs twice meets the same obstacles again.
    let mut seen = std::collections::BTreeSet::new();
    report
        .refusals
        .retain(|(pass, refusal)| seen.insert((*pass, refusal.reason, refusal.place.offset)));
    number_lines(source, &mut report);
    Ok(Rewritten { text, report })
}

fn check(text: &[u8]) -> Result<(), ParseError> {
    let module = Module::parse(text)?;
    parallel::map(&module.definitions(), |&id| module.parse_body(id).map(drop))
        .into_iter()
        .collect()
}

fn number_lines(source: &[u8], report: &mut Report) {
    let mut places: Vec<_> = report.places().collect();
    places.sort_by_key(|place| place.offset);
    let (mut counted, mut line) = (0, 1);
    for place in places {
        line += memchr::memchr_iter(b'\n', &source[counted..place.offset as usize]).count() as u32;
        (counted, place.line) = (place.offset as usize, line);
    }
}
