//! Finds inputs on which a kernel does its work and comes to an end.

use emulator::{ArgumentError, Fill, Inputs, Launch, Number, Outcome, Schedule};
use ptx_parser::Op;
use sanitizer::{Code, Sources};

use super::trials::{LEAST_STEPS, Runner, Trial};
use super::{modes, outcome};

/// How many inputs to try once one has been of use.
const TRIES: usize = 18;
/// A search has this part of the budget, so that a library of thousands of kernels takes minutes.
const SEARCH_SHARE: u64 = 12;
/// The same for a kernel that writes nothing, as the stubs that libraries leave for other GPUs do.
const IDLE_SHARE: u64 = 20_000;
/// How often each warp may go through all the code before a try is given up.
const ROUNDS_IN_A_TRY: u64 = 2;
/// Blocks that wait for earlier ones are all held at once when they start in reverse.
const MOST_BLOCKS_REVERSED: usize = 64;
/// Trying a kernel's modes may take this part of the search's steps again.
const MODES_SHARE: u64 = 8;
/// Enough for one tile of most kernels.
const ONE_TILE: u64 = 256;
/// With one size at [`ONE_TILE`] and the others at 1, a try may be this many times as long.
const ROUNDS_FOR_A_TILE: u64 = 4;
/// It takes a loop that is unrolled four times through its body and its remainder.
const SHORT_EXTENT: u64 = 5;

/// The input that got furthest comes first.
pub(super) fn search(runner: &mut Runner<'_>) -> Result<Vec<Trial>, ArgumentError> {
    let share = if outcome::can_write(runner.code) { SEARCH_SHARE } else { IDLE_SHARE };
    let budget = runner.given.budget.div_ceil(share);
    let mut trials = short_tries(runner, budget)?;
    let shape = trials[0].launch.block;
    trials.retain(|trial| trial.launch.block == shape);

    see_through(runner, &mut trials, budget);
    let more = [with_large_sizes(runner, &trials, budget), in_reverse(runner, &trials[0])];
    trials.extend(more.into_iter().flatten());
    modes::try_each(runner, &mut trials, budget / MODES_SHARE);
    Ok(trials)
}

/// If no run has done the work and finished, tries to make one.
fn see_through(runner: &mut Runner<'_>, trials: &mut Vec<Trial>, budget: u64) {
    let Some(long) = most_promising_long_run(runner.code, trials) else { return };
    let steering = trials[long].findings.loops & trials[long].made_up & !trials[long].zeroed;
    let (by_parameters, by_data) =
        (steering.meets(Sources::ANY_PARAMETER), steering.meets(Sources::ANY_DATA));
    let shorter = by_parameters
        .then(|| shrink(runner, &trials[long], trials[long].launch.fill, steering, budget))
        .flatten()
        .or_else(|| with_short_extents(runner, &trials[long], steering, budget));
    let whole = shorter.or_else(|| {
        // Only more steps can help, and made-up data may well have no end.
        let budget = if by_data { budget } else { runner.given.budget };
        (!by_parameters && budget > trials[long].launch.budget)
            .then(|| runner.run(Launch { budget, ..trials.remove(long).launch }))
    });
    trials.splice(0..0, whole);
}

/// Most of some kernels is for whole tiles of thousands of elements.
fn with_large_sizes(runner: &mut Runner<'_>, trials: &[Trial], most_steps: u64) -> Option<Trial> {
    const LARGE: u64 = 1 << 14;
    let sizes = runner.free_integers(trials[0].findings.path);
    if sizes.is_empty() || 2 * coverage(trials) > runner.code.listing().len() {
        return None;
    }
    let budget = steps_for_a_try(runner, &trials[0].launch).min(most_steps);
    let mut launch = Launch { budget, ..trials[0].launch.clone() };
    sizes.into_iter().for_each(|(index, field)| launch.set_field(index, field, LARGE));
    Some(runner.run(launch)).filter(|trial| trial.outcome.is_finished())
}

/// An atomic or a flag orders threads only in the order in which they happen to come to it, so a
/// kernel that has any also runs with its warps and blocks the other way round.
fn in_reverse(runner: &mut Runner<'_>, best: &Trial) -> Option<Trial> {
    let has_fence = runner.code.listing().iter().filter_map(|listed| listed.spelling).any(|it| {
        matches!(it.op, Op::Membar | Op::Fence) && !it.has_word("proxy")
            || it.has_word("release")
            || it.has_word("acq_rel")
    });
    let launch = Launch { schedule: Schedule::Reverse, ..best.to_vary(runner.given.budget) };
    (has_fence && best.outcome.is_finished() && best.findings.blocks <= MOST_BLOCKS_REVERSED)
        .then(|| runner.run(launch))
}

fn short_tries(runner: &mut Runner<'_>, budget: u64) -> Result<Vec<Trial>, ArgumentError> {
    let (program, inputs) =
        (runner.program, Inputs { tries: TRIES, budget, ..runner.given.clone() });
    let mut trials: Vec<(Launch, Trial)> = Vec::new();
    let ranked = emulator::search_with(program, &inputs, &mut |launch| {
        let own = launch.budget.max(steps_for_a_try(runner, launch)).min(runner.given.budget);
        let (run, trial) = runner.run_sample(Launch { budget: own, ..launch.clone() });
        trials.push((Launch { budget, ..launch.clone() }, trial));
        run
    })?;
    // A launch that ran out of a short budget may have been run again.
    let in_order = ranked.iter().filter_map(|best| {
        let index = trials.iter().rposition(|(launch, _)| *launch == best.launch)?;
        Some(trials.remove(index).1)
    });
    Ok(in_order.collect())
}

/// Unrolled code takes longer to come round even once.
fn steps_for_a_try(runner: &Runner<'_>, launch: &Launch) -> u64 {
    let one_round = runner.code.listing().len() as u64 * u64::from(launch.block.warps());
    (ROUNDS_IN_A_TRY * one_round).max(LEAST_STEPS)
}

/// Nested loops multiply their made-up sizes. So all that steer the run become 1, and each in turn is
/// large, until a run finishes that goes where the long one went.
fn shrink(
    runner: &mut Runner<'_>,
    long: &Trial,
    fill: Fill,
    steering: Sources,
    most_steps: u64,
) -> Option<Trial> {
    let mut small = to_shorten(runner, long, fill);
    let sizes = runner.free_integers(steering);
    sizes.iter().for_each(|&(index, field)| small.set_field(index, field, 1));
    let start = runner.steps;
    for large in [None].into_iter().chain(sizes.iter().map(Some)) {
        let mut launch = small.clone();
        large.into_iter().for_each(|&(index, field)| launch.set_field(index, field, ONE_TILE));
        let trial = runner.run(launch);
        if stands_for(runner.code, &trial, long) {
            return Some(trial);
        }
        if runner.steps - start > most_steps {
            break;
        }
    }
    None
}

/// Some kernels read their extents from a table, of 64-bit or of 32-bit integers.
fn with_short_extents(
    runner: &mut Runner<'_>,
    long: &Trial,
    steering: Sources,
    most_steps: u64,
) -> Option<Trial> {
    if !(long.findings.path & long.made_up & !long.zeroed).meets(Sources::ANY_DATA) {
        return None;
    }
    [Number::I64, Number::I32].into_iter().find_map(|number| {
        let fill = Fill::Constant { number, raw: SHORT_EXTENT };
        let trial = runner.run(to_shorten(runner, long, fill));
        match trial.outcome {
            Outcome::OutOfBudget { .. } if steering.meets(Sources::ANY_PARAMETER) => {
                shrink(runner, long, fill, steering, most_steps)
            }
            _ => stands_for(runner.code, &trial, long).then_some(trial),
        }
    })
}

fn to_shorten(runner: &Runner<'_>, long: &Trial, fill: Fill) -> Launch {
    let budget =
        (ROUNDS_FOR_A_TILE * steps_for_a_try(runner, &long.launch)).min(runner.given.budget);
    Launch { budget, fill, ctaid: runner.given.ctaid.unwrap_or_default(), ..long.launch.clone() }
}

fn stands_for(code: &Code<'_>, short: &Trial, long: &Trial) -> bool {
    outcome::is_whole(code, short) && 2 * coverage([short]) > coverage([long])
}

/// How many instructions any of the trials executed.
pub(super) fn coverage<'t>(trials: impl IntoIterator<Item = &'t Trial>) -> usize {
    let mut any: Vec<bool> = Vec::new();
    for trial in trials {
        any.resize(trial.findings.was_executed.len(), false);
        any.iter_mut().zip(&trial.findings.was_executed).for_each(|(any, own)| *any |= own);
    }
    any.into_iter().filter(|&was| was).count()
}

/// Whether the runs that finished skipped most of the code that another went into.
pub(super) fn finish_only_when_idle(trials: &[Trial]) -> bool {
    let furthest = trials.iter().map(|trial| coverage([trial])).max().unwrap_or(0);
    2 * coverage(trials.iter().filter(|trial| trial.outcome.is_finished())) <= furthest
}

/// If the runs that did the kernel's work were all cut short, the one that got furthest.
fn most_promising_long_run(code: &Code<'_>, trials: &[Trial]) -> Option<usize> {
    let has_whole = trials.iter().any(|trial| outcome::is_whole(code, trial));
    let cut_short = (0..trials.len())
        .filter(|&index| matches!(trials[index].outcome, Outcome::OutOfBudget { .. }));
    cut_short
        .rev()
        .max_by_key(|&index| coverage([&trials[index]]))
        .filter(|_| !has_whole || finish_only_when_idle(trials))
}
