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

struct Stage {
    /// It runs if any of these is asked for.
    passes: &'static [Pass],
    run: fn(&Input<'_>) -> Result<Output, ParseError>,
}

/// `pad`, `swizzle` and `align` compete for the same arrays, so they choose together. `dce` runs
/// twice: dead code can stand in the way of the other passes, and they leave some behind.
const STAGES: &[Stage] = &[
    Stage { passes: &[Pass::Dce], run: dce::run },
    Stage { passes: &[Pass::Spaces], run: spaces::clones::run },
    Stage { passes: &[Pass::Spaces], run: spaces::convert::run },
    Stage { passes: &[Pass::VersionStrides], run: layout::strides::run },
    Stage { passes: &[Pass::Pad, Pass::Swizzle, Pass::Align], run: layout::run },
    Stage { passes: &[Pass::Vectorize], run: vectorize::run },
    Stage { passes: &[Pass::Broadcast], run: broadcast::run },
    Stage { passes: &[Pass::Dce], run: dce::run },
    Stage { passes: &[Pass::Rename], run: rename::run },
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
    let wanted =
        |stage: &Stage| Some((*stage.passes.iter().find(|&&pass| options.runs(pass))?, stage.run));
    let mut stages = STAGES.iter().filter_map(wanted).peekable();
    while stages.peek().is_some() {
        let current = text.as_deref().unwrap_or(source);
        let blame = move |error| blame(last_change, error);
        let module = Module::parse(current).map_err(blame)?;
        let program = Program::new(&module).map_err(blame)?;
        let arch = options.arch.unwrap_or(Arch::nearest(module.target.sm));
        let demands = Demands::new(&module, arch.sm);
        let input = Input { module: &module, program: &program, options, arch, demands: &demands };
        let mut changed = None;
        // Stages share the parsed module until one of them changes it.
        for (pass, run) in stages.by_ref() {
            let mut output = run(&input).map_err(blame)?;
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
