//! Says how much of a kernel ran, and why not more.

use std::cmp::Reverse;

use emulator::{Outcome, Trap};
use ptx_parser::{Op, Space};
use sanitizer::{Code, Sources};

use super::trials::{Runner, Trial};
use super::{blocks, search};
use crate::report::{CheckOutcome, Checked};

/// `trials` are those at the shape that got furthest, the best first.
pub(super) fn checked(runner: &Runner<'_>, trials: &[Trial], has_findings: bool) -> Checked {
    let listing = runner.code.listing();
    let written = (0..listing.len() as u32).filter(|&pc| listing[pc as usize].spelling.is_some());
    let doubt = doubt(runner.code, trials);
    Checked {
        outcome: match doubt {
            _ if has_findings => CheckOutcome::Found,
            Some(_) => CheckOutcome::Undecided,
            None => CheckOutcome::Clean,
        },
        instructions: written.clone().count() as u32,
        instructions_run: written
            .filter(|&pc| trials.iter().any(|trial| trial.has_executed(pc)))
            .count() as u32,
        inputs_tried: runner.runs,
        inputs_finished: runner.finished_runs,
        blocks_run: trials[0].findings.blocks as u32,
        reason: doubt.or_else(|| limit(runner, &trials[0])),
    }
}

/// For a kernel that could not be loaded.
pub(super) fn not_run(instructions: u32, reason: String, has_findings: bool) -> Checked {
    Checked {
        outcome: if has_findings { CheckOutcome::Found } else { CheckOutcome::Undecided },
        reason: Some(reason),
        instructions,
        instructions_run: 0,
        inputs_tried: 0,
        inputs_finished: 0,
        blocks_run: 0,
    }
}

/// The instructions that may write shared or global memory.
fn stores<'c>(code: &'c Code<'_>) -> impl Iterator<Item = u32> + 'c {
    let stores = |spelling: &ptx_parser::Spelling| match spelling.op {
        Op::St => !matches!(spelling.space(), Some(Space::Local | Space::Param)),
        Op::Atom | Op::Red | Op::Stmatrix | Op::WmmaStore | Op::Sust | Op::Sured => true,
        Op::CpAsync
        | Op::CpAsyncBulk
        | Op::CpAsyncBulkTensor
        | Op::CpReduceAsyncBulk
        | Op::CpReduceAsyncBulkTensor
        | Op::StAsync
        | Op::RedAsync => true,
        _ => false,
    };
    (0..)
        .zip(code.listing())
        .filter(move |(_, listed)| listed.spelling.is_some_and(stores))
        .map(|(pc, _)| pc)
}

pub(super) fn can_write(code: &Code<'_>) -> bool {
    stores(code).next().is_some()
}

/// Whether it came to its end, by way of a store if the kernel has any.
pub(super) fn is_whole(code: &Code<'_>, trial: &Trial) -> bool {
    trial.outcome.is_finished()
        && (stores(code).any(|pc| trial.has_executed(pc)) || !can_write(code))
}

fn stops_itself(trial: &Trial) -> bool {
    matches!(trial.outcome, Outcome::Trapped { trap: Trap::Explicit | Trap::Assertion, .. })
}

/// Why finding nothing would say too little.
fn doubt(code: &Code<'_>, trials: &[Trial]) -> Option<String> {
    if let Some(stopped) =
        trials.iter().find(|trial| matches!(trial.outcome, Outcome::Unsupported { .. }))
    {
        return Some(format!("it {}", stopped.outcome));
    }
    if !can_write(code)
        && trials.iter().any(|trial| trial.outcome.is_finished() || stops_itself(trial))
    {
        return None;
    }
    let mut whole = trials.iter().filter(|trial| is_whole(code, trial)).peekable();
    if whole.peek().is_some() && !search::finish_only_when_idle(trials) {
        if is_hardly_entered(code, trials) {
            return Some("no made-up input led into most of its code; give its sizes with --param, or its data with --input".to_owned());
        }
        let reason = "it writes more global memory than races can be looked for in";
        return whole.all(|trial| trial.findings.has_overflowed).then(|| reason.to_owned());
    }
    let unfinished = trials.iter().filter(|trial| !trial.outcome.is_finished());
    Some(match unfinished.min_by_key(|trial| Reverse(search::coverage([*trial]))) {
        Some(trial) if matches!(trial.outcome, Outcome::OutOfBudget { .. }) => {
            format!(
                "it {}; give smaller sizes with --param, or more steps with --budget",
                trial.outcome
            )
        }
        Some(Trial {
            outcome:
                Outcome::Trapped { trap: Trap::EndlessLoop { polls_global: true }, at: Some(at) },
            ..
        }) => {
            format!("it waits at {at} for the host, or for a block that did not run")
        }
        Some(trial) => format!("it {}", trial.outcome),
        None => {
            "it wrote nothing on any input that was tried; give its sizes with --param".to_owned()
        }
    })
}

/// Whether made-up values kept every run out of all but a small part of the code.
fn is_hardly_entered(code: &Code<'_>, trials: &[Trial]) -> bool {
    const SMALL_PART: usize = 5;
    let is_steered = |trial: &Trial| {
        (trial.findings.path & trial.made_up).meets(Sources::ANY_PARAMETER | Sources::ANY_DATA)
    };
    trials.iter().any(is_steered) && SMALL_PART * search::coverage(trials) < code.listing().len()
}

/// What a run that went well still left out.
fn limit(runner: &Runner<'_>, best: &Trial) -> Option<String> {
    let (ran, all) = (best.findings.blocks as u64, blocks::count(best.launch.grid));
    match runner.given.grid {
        _ if stops_itself(best) => {
            Some("it writes nothing, and stops itself with `trap` or an assertion".to_owned())
        }
        None => Some("no grid was given, so races between blocks were not looked for".to_owned()),
        Some(_) => (ran < all).then(|| format!("{ran} of the grid's {all} blocks ran")),
    }
}
