//! Runs two versions of a kernel on the same inputs and compares all that they write.
//!
//! An input counts only if the first version finishes on it and gives one answer under every
//! schedule. Made-up inputs often break a kernel's unstated rules, and what a kernel does after an
//! overrun or in a race is nothing that a rewrite has to keep.

mod changes;
mod difference;
mod verdict;

pub use verdict::{Comparison, Coverage, Difference, Doubt, Place, Side, Verdict, Word};

use self::difference::difference;
use crate::launch::{ArgumentError, Launch, Placement, Schedule};
use crate::memory::Fill;
use crate::outcome::Outcome;
use crate::program::Program;
use crate::program::code::Pc;
use crate::random::mix;
use crate::run::Run;
use crate::search::{BlockHint, Inputs, Trial, search};

/// Inputs that are compared even if they reach no new instruction.
const MIN_INPUTS: usize = 2;
/// The most inputs to look at, racy ones included.
const MAX_INPUTS: usize = 10;
/// How much longer the second version may take.
const BUDGET_FACTOR: u64 = 4;
/// Further schedules that must agree on the first version before a difference is believed.
const CONFIRMATIONS: u64 = 6;

/// Compares two versions of a kernel, on inputs made up around what `inputs` fixes.
pub fn verify(
    before: &Program,
    after: &Program,
    inputs: &Inputs,
) -> Result<Comparison, ArgumentError> {
    let sizes = |program: &Program| {
        program.parameters().iter().map(|parameter| parameter.bytes).collect::<Vec<_>>()
    };
    if sizes(before) != sizes(after) {
        return Ok(Comparison::without_running(Verdict::Different(Difference::Signature)));
    }
    // A rewrite that pins the block's shape promises nothing about any other.
    let block = match (inputs.block, after.required_block().filter(|&block| before.allows(block))) {
        (BlockHint::Unknown | BlockHint::Guessed(_), Some(pinned)) => BlockHint::Given(pinned),
        (hint, _) => hint,
    };
    let trials = search(before, &Inputs { block, ..inputs.clone() })?;
    let mut verifier = Verifier::new(before, after);
    let verdict = verifier.judge(&trials, inputs.dynamic_shared.is_none());
    Ok(verifier.finish(verdict))
}

struct Verifier<'v> {
    before: &'v Program,
    after: &'v Program,
    /// For each side, which instructions the compared runs executed.
    executed: [Vec<bool>; 2],
    /// Which instructions of the second version were seen to access shared memory.
    touched_shared: Vec<bool>,
    changed: [Vec<usize>; 2],
    /// The first reason for which an input had to be set aside.
    doubt: Option<(Doubt, Launch)>,
    result: Comparison,
}

impl<'v> Verifier<'v> {
    fn new(before: &'v Program, after: &'v Program) -> Self {
        Self {
            before,
            after,
            executed: [before, after].map(|program| vec![false; program.sites.len()]),
            touched_shared: vec![false; after.sites.len()],
            changed: changes::changed(&before.fingerprints, &after.fingerprints),
            doubt: None,
            result: Comparison::without_running(Verdict::Same),
        }
    }

    fn judge(&mut self, trials: &[Trial], choose_dynamic_size: bool) -> Verdict {
        let best = &trials[0];
        let (mut looked_at, mut compared) = (0, 0);
        for trial in trials.iter().filter(|trial| trial.outcome.is_finished()) {
            let adds = trial
                .executed
                .iter()
                .zip(&self.executed[0])
                .any(|(&now, &earlier)| now && !earlier);
            if looked_at == MAX_INPUTS || (compared >= MIN_INPUTS && !adds) {
                continue;
            }
            looked_at += 1;
            let runs = self.result.runs;
            for launch in variations(trial, compared, choose_dynamic_size) {
                if let Some(difference) = self.compare(&launch) {
                    return Verdict::Different(difference);
                }
                if self.result.runs == runs {
                    break;
                }
            }
            compared += usize::from(self.result.runs > runs);
        }
        // Inputs on which the kernel leaves at once say nothing if it faults on all the others.
        if !best.is_useful()
            && let Some(furthest) = trials.iter().find(|trial| !trial.outcome.is_finished())
        {
            self.result.launch = Some(furthest.launch.clone());
            return self.judge_unfinished(furthest);
        }
        let idle = self.unrun_change();
        let missed = |trial: &Trial| {
            let shared = |pc: &usize| self.before.names_shared(*pc as Pc) && trial.executed[*pc];
            let mut accesses = (0..trial.executed.len()).filter(shared).peekable();
            accesses.peek().is_some() && accesses.all(|pc| !self.executed[0][pc])
        };
        let stopped = matches!(self.doubt, Some((Doubt::Stopped { .. }, _)));
        let nothing_seen = self.result.runs == 0
            || missed(best)
            || (best.wrote() && self.result.bytes_compared == 0);
        match (self.doubt.clone(), idle) {
            (Some((doubt, launch)), idle) if stopped || nothing_seen || idle.is_some() => {
                self.result.launch = Some(launch);
                Verdict::Undecided(doubt)
            }
            (_, Some(doubt)) => Verdict::Undecided(doubt),
            _ => Verdict::Same,
        }
    }

    /// The verdict when the first version did not finish on any input that gets anywhere.
    fn judge_unfinished(&self, trial: &Trial) -> Verdict {
        let before = trial.outcome.clone();
        if !matches!(before, Outcome::Trapped { .. }) {
            return Verdict::Undecided(Doubt::Stopped { side: Side::Before, outcome: before });
        }
        match self.run_after(&trial.launch).outcome {
            Outcome::Finished => {
                Verdict::Different(Difference::Trap { side: Side::Before, outcome: before })
            }
            after @ Outcome::Trapped { .. } => {
                Verdict::Undecided(Doubt::BothTrapped { before, after })
            }
            outcome => Verdict::Undecided(Doubt::Stopped { side: Side::After, outcome }),
        }
    }

    fn run_after(&self, launch: &Launch) -> Run<'v> {
        self.after
            .run(&Launch { budget: launch.budget.saturating_mul(BUDGET_FACTOR), ..launch.clone() })
    }

    /// Compares the versions on one input, under the launch's schedule and the forward one.
    fn compare(&mut self, launch: &Launch) -> Option<Difference> {
        let forward = Launch { schedule: Schedule::Forward, ..launch.clone() };
        let reference = self.before.run(&forward);
        if !reference.outcome.is_finished() || self.races(&reference, launch) {
            return None;
        }
        for launch in [&forward, launch] {
            // A version that loops for ever is given up on long before the whole budget is spent.
            let budget = launch
                .budget
                .min(reference.warp_instructions.saturating_mul(16).max(launch.budget / 64));
            let run = self.run_after(&Launch { budget, ..launch.clone() });
            let difference = match &run.outcome {
                Outcome::Finished => difference(&reference, &run, launch),
                outcome @ Outcome::Trapped { .. } => {
                    Some(Difference::Trap { side: Side::After, outcome: outcome.clone() })
                }
                outcome => {
                    self.doubt = Some((
                        Doubt::Stopped { side: Side::After, outcome: outcome.clone() },
                        launch.clone(),
                    ));
                    return None;
                }
            };
            let others = (0..CONFIRMATIONS).map(Schedule::Shuffled).chain([Schedule::Reverse]);
            if difference.is_some()
                && others
                    .map(|schedule| Launch { schedule, ..launch.clone() })
                    .any(|other| self.races(&reference, &other))
            {
                return None;
            }
            self.record(launch, &reference, &run);
            if difference.is_some() {
                self.result.launch = Some(launch.clone());
                return difference;
            }
        }
        None
    }

    fn races(&mut self, reference: &Run, launch: &Launch) -> bool {
        let run = self.before.run(launch);
        let first_writer = match difference(reference, &run, launch) {
            _ if !run.outcome.is_finished() => run.outcome.position(),
            Some(Difference::Memory { before, after, .. }) => before.writer.or(after.writer),
            Some(_) => None,
            None => return false,
        };
        self.doubt.get_or_insert_with(|| (Doubt::Race { first_writer }, launch.clone()));
        true
    }

    fn record(&mut self, launch: &Launch, before: &Run, after: &Run) {
        for (executed, run) in self.executed.iter_mut().zip([before, after]) {
            executed
                .iter_mut()
                .zip(&run.counters)
                .for_each(|(ran, counters)| *ran |= counters.executions > 0);
        }
        self.touched_shared
            .iter_mut()
            .zip(&after.counters)
            .for_each(|(seen, counters)| *seen |= counters.touched_shared);
        self.result.runs += 1;
        self.result.bytes_compared += before.memory.written_bytes();
        if self.result.wavefronts.is_none() && after.outcome.is_finished() {
            self.result.wavefronts = Some([before.wavefronts(), after.wavefronts()]);
            self.result.launch = Some(launch.clone());
        }
    }

    /// Each changed instruction: its side and index, and whether it ran. The second version first.
    fn changes(&self) -> impl Iterator<Item = (Side, usize, bool)> + Clone + '_ {
        [Side::After, Side::Before].into_iter().flat_map(move |side| {
            self.changed[side as usize]
                .iter()
                .map(move |&pc| (side, pc, self.executed[side as usize][pc]))
        })
    }

    /// Arithmetic that a rewrite hoists to the top always runs, so the accesses are asked apart.
    fn unrun_change(&self) -> Option<Doubt> {
        let program = |side| if side == Side::Before { self.before } else { self.after };
        let accesses: Vec<_> =
            self.changes().filter(|&(side, pc, _)| program(side).names_shared(pc as Pc)).collect();
        let all: Vec<_> = self.changes().collect();
        let idle = [accesses, all]
            .into_iter()
            .find(|group| !group.is_empty() && group.iter().all(|&(.., ran)| !ran))?;
        let (side, pc, _) = idle[0];
        Some(Doubt::ChangesNeverRan { side, line: program(side).sites[pc].line })
    }

    fn finish(self, verdict: Verdict) -> Comparison {
        let is_shared = |&pc: &usize| self.touched_shared[pc] || self.after.names_shared(pc as Pc);
        let shared_accesses = Coverage {
            executed: self.touched_shared.iter().filter(|&&seen| seen).count(),
            total: (0..self.touched_shared.len()).filter(is_shared).count(),
        };
        let changes = Coverage {
            executed: self.changes().filter(|&(.., ran)| ran).count(),
            total: self.changes().count(),
        };
        Comparison { verdict, shared_accesses, changes, ..self.result }
    }
}

/// The trial's input, then the same parameters with other data, placements and schedules.
fn variations(trial: &Trial, round: usize, choose_dynamic_size: bool) -> Vec<Launch> {
    let found = &trial.launch;
    let seed = |number: u64| mix(found.seed, 4 * round as u64 + number);
    let varied = |number, fill, placement, unwritten_shared| Launch {
        seed: seed(number),
        schedule: Schedule::Shuffled(seed(number)),
        fill,
        placement,
        unwritten_shared,
        ..found.clone()
    };
    // The host may give no more than the kernel needs.
    let dynamic_shared =
        if choose_dynamic_size { trial.dynamic_shared_used } else { found.dynamic_shared };
    // 0x3c repeated is an ordinary number in every floating-point format.
    let mut launches = vec![
        Launch { schedule: Schedule::Reverse, ..found.clone() },
        Launch { dynamic_shared, ..varied(0, found.fill, Placement::Skewed, 0x3c) },
    ];
    if round == 0 {
        let others =
            [Fill::Floats, Fill::Bits, Fill::Small].into_iter().filter(|&fill| fill != found.fill);
        launches.extend(
            (1..).zip(others).map(|(number, fill)| varied(number, fill, Placement::Aligned, 0x3c)),
        );
    }
    launches
}
