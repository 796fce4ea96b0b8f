//! Judges the faults of launches that a real program has made.
//!
//! Nothing is made up, so each is as grave as its kind allows. Following an undefined value errs towards
//! too much, so the launch is run again with other bits in its place, to see whether that changes anything.

use std::cmp::Reverse;

use emulator::{Launch, Outcome, Run, StrayLoads};
use ptx_parser::{Module, Op, ParseError, Space};
use rustc_hash::FxHashMap;
use sanitizer::{Code, FaultKind, Findings, Holder, Setup, Sink, Sources};

use super::cases::{self, Case, Key};
use super::ceiling::{Idiom, ceiling};
use super::experiments::{POISONS, use_of};
use super::severity::{Grounds, Verdict};
use super::statements::{self, Merged, Statement, Text};
use super::trials::Trial;
pub(crate) use super::wording::Described;
use super::wording::{self, Inputs, Wording};
use crate::Rule;
use crate::report::{Finding, Severity};

/// What a GPU is free to choose, and the emulator has chosen in one way.
fn chosen_by_the_emulator() -> Sources {
    Sources::WARP_SLOT | Sources::MACHINE | Sources::DIVISION_BY_ZERO
}

/// A fault that is not yet an error is judged anew in at most so many runs.
const MOST_JUDGEMENTS: u32 = 3;

/// The faults of all the launches of one kernel.
#[derive(Clone, Debug, Default)]
pub(crate) struct Faults {
    judged: FxHashMap<Key, Judged>,
}

#[derive(Clone, Debug, Default)]
struct Judged {
    times: u32,
    was_same_value: bool,
    gravest: Option<Worded>,
}

#[derive(Clone, Debug)]
struct Worded {
    finding: Finding,
    statements: Vec<Statement>,
    lines: [u32; 2],
}

/// Some blocks of a launch, which have run under the sanitizer.
pub(crate) struct Sighting<'s> {
    /// The text of the kernel's module.
    pub ptx: &'s [u8],
    pub code: &'s Code<'s>,
    pub launch: &'s Launch,
    pub blocks: &'s [[u32; 3]],
    pub setup: &'s mut Setup,
    pub describe: &'s dyn Fn(u64) -> Described,
    /// Says which launch it is.
    pub note: String,
}

impl Sighting<'_> {
    fn trial(&self, launch: Launch, run: &Run<'_>, findings: Findings) -> Trial {
        Trial {
            keyed: cases::keys(&findings, self.code, true),
            launch,
            outcome: run.outcome.clone(),
            findings,
            made_up: chosen_by_the_emulator(),
            zeroed: Sources::NONE,
            steps: run.warp_instructions,
            bytes_touched: 0,
        }
    }

    /// With other bits wherever memory or a register is not defined.
    fn poisoned(&mut self, trial: &Trial, own: &Run<'_>, round: usize) -> Poisoned {
        let launch = Launch {
            unwritten_shared: POISONS[round],
            unwritten_private: POISONS[round],
            stray_loads: StrayLoads::Junk(1 + round as u64),
            budget: trial.steps.saturating_mul(2).clamp(
                super::trials::LEAST_STEPS,
                trial.launch.budget.max(super::trials::LEAST_STEPS),
            ),
            ..trial.launch.clone()
        };
        let (run, findings) = sanitizer::sanitize(self.code, &launch, self.blocks, self.setup);
        let has_other_results = run.outcome != own.outcome
            || run.printed != own.printed
            || run.memory.first_difference(&own.memory).is_some();
        Poisoned { trial: self.trial(launch, &run, findings), has_other_results }
    }

    /// `again` keeps the runs, which all the faults of a trial share.
    fn effect(&mut self, case: &Case<'_>, run: &Run<'_>, again: &mut Vec<Poisoned>) -> Effect {
        let Some(used) = use_of(case.fault) else { return Effect::None };
        // No poison lies beyond a parameter.
        let reads_parameter = || {
            self.code.listing()[case.fault.at.pc as usize]
                .spelling
                .is_some_and(|it| it.space() == Some(Space::Param))
                && used.sink == Sink::GlobalMemory
        };
        if used.sink == Sink::BulkCopy || reads_parameter() {
            return Effect::OnResults;
        }
        // Nor does any lie between the pieces of the heap.
        if let FaultKind::OutOfBounds(overrun) = case.fault.kind
            && matches!(overrun.place.holder, Holder::Heap { .. })
        {
            let is_result = matches!(used.sink, Sink::GlobalMemory | Sink::Printed);
            return if is_result { Effect::OnResults } else { Effect::OnPath };
        }
        let mut effect = Effect::None;
        for round in 0..POISONS.len() {
            if again.len() == round {
                again.push(self.poisoned(case.trial, run, round));
            }
            let Poisoned { trial, has_other_results } = &again[round];
            let has_other_use =
                trial.fault(case.key).and_then(use_of).map(|it| it.digest) != Some(used.digest);
            match (used.sink, has_other_use, has_other_results) {
                (Sink::Printed, _, true) | (_, true, true) => return Effect::OnResults,
                (_, true, false) => effect = Effect::OnPath,
                _ => {}
            }
        }
        effect
    }
}

struct Poisoned {
    trial: Trial,
    has_other_results: bool,
}

/// What other bits in the place of an undefined value change.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    None,
    /// A branch or an address, and yet nothing that the kernel leaves behind. A merge that looks one key ahead does so.
    OnPath,
    OnResults,
}

impl Faults {
    pub fn add(
        &mut self,
        mut sighting: Sighting<'_>,
        run: &Run<'_>,
        findings: Findings,
    ) -> Result<(), ParseError> {
        let trials = [sighting.trial(sighting.launch.clone(), run, findings)];
        let mut cases = cases::gather(&trials);
        super::drop_consequences(&mut cases);
        cases.retain(|case| {
            self.judged.get(&case.key).is_none_or(|earlier| earlier.may_change(case))
        });
        if cases.is_empty() {
            return Ok(());
        }
        let module = Module::parse(sighting.ptx)?;
        let (text, mut again) = (Text::new(&module, sighting.code)?, Vec::new());
        for case in &cases {
            let judged = self.judged.entry(case.key).or_default();
            judged.times += 1;
            judged.was_same_value =
                matches!(case.fault.kind, FaultKind::Race(race) if race.is_same_value);
            let is_fatal = run.memory.has_faulted() && is_last(case, &run.outcome, sighting.code);
            let inputs = Inputs::Real(sighting.describe);
            // No discarded value excuses a pointer to memory that is gone.
            let is_certain = is_fatal
                || case.fault.place().is_some_and(|place| inputs.is_freed(place.holder))
                || is_bulk_overrun(case, sighting.code);
            let effect =
                if is_certain { Effect::None } else { sighting.effect(case, run, &mut again) };
            let value_matters = effect != Effect::None;
            if !value_matters
                && matches!(
                    case.fault.kind,
                    FaultKind::Unwritten { .. } | FaultKind::AbsentLane { .. }
                )
            {
                continue;
            }
            let mut severity =
                if is_certain { Severity::Error } else { ceiling(case, &text, value_matters) };
            // Threads really did collide there, and whether that is harmless rests on the test.
            let is_harmful =
                matches!(case.fault.kind, FaultKind::Race(race) if !race.is_same_value);
            if is_harmful && matches!(Idiom::of(case, &text), Some(Idiom::PeekBeforeAtomic)) {
                severity = Severity::Warning;
            }
            if !case.operand_guesses().is_empty() || effect == Effect::OnPath {
                severity = severity.min(Severity::Warning);
            }
            if judged.gravest.as_ref().is_none_or(|earlier| earlier.finding.severity < severity) {
                let verdict = Verdict {
                    severity,
                    grounds: Grounds::Facts,
                    value_matters: value_matters || is_fatal,
                };
                let finding =
                    Wording { text: &text, inputs, case, verdict, threshold: None }.finding();
                let subject = wording::subject(case);
                judged.gravest = Some(Worded {
                    finding: finding.note(sighting.note.clone()),
                    statements: case.key.pcs.map(|pc| text.statement(pc, &subject)).into(),
                    lines: case.key.pcs.map(|pc| text.inst(pc).line()),
                });
            }
        }
        Ok(())
    }

    /// One for each statement, together with those that the analysis made.
    pub fn findings(&self, from_analysis: Vec<Finding>) -> Vec<Finding> {
        let mut all = Vec::from_iter(
            self.judged.iter().filter_map(|(key, it)| Some((key, it.gravest.as_ref()?))),
        );
        all.sort_by_key(|(key, it)| (Reverse(it.finding.severity), key.pcs, key.rule));
        let mut merged = Merged::default();
        for (key, Worded { finding, statements, lines }) in all {
            merged.add(key.rule, statements.clone(), lines, || finding.clone());
        }
        statements::combine(from_analysis, merged.into_findings())
    }
}

impl Judged {
    /// Whether judging it again could make it graver, at a price that is worth it.
    fn may_change(&self, case: &Case<'_>) -> bool {
        let severity = self.gravest.as_ref().map(|it| it.finding.severity);
        match case.fault.kind {
            _ if severity == Some(Severity::Error) => false,
            // A harmless one may yet turn out not to be, at any launch.
            FaultKind::Race(race) if !race.is_same_value && self.was_same_value => true,
            _ => self.times < MOST_JUDGEMENTS,
        }
    }
}

/// Whether it is the access at which the run ended.
fn is_last(case: &Case<'_>, outcome: &Outcome, code: &Code<'_>) -> bool {
    let site = code.listing()[case.fault.at.pc as usize].site;
    case.key.rule == Rule::OutOfBounds && outcome.position().is_some_and(|at| at.site == site)
}

/// A compiler may move a plain load above its test, but only an author writes a bulk copy.
fn is_bulk_overrun(case: &Case<'_>, code: &Code<'_>) -> bool {
    let is_bulk = matches!(code.op(case.fault.at.pc), Op::CpAsyncBulk | Op::CpAsyncBulkTensor);
    is_bulk && case.key.rule == Rule::OutOfBounds
}
