//! Runs a kernel under the sanitizer, one input at a time.

use std::collections::BTreeMap;

use emulator::{
    BlockHint, Field, FieldKind, Fill, Inputs, Launch, Outcome, Program, Region, Run, Schedule,
    StrayLoads, Value,
};
use sanitizer::{Code, Fault, Findings, Setup, Sources};

use super::blocks;
use super::cases::{self, Key};

/// An experiment may take this many times the steps of the run that it varies.
const EXPERIMENT_SLACK: u64 = 4;
/// One that varies a run which did not end has at most this part of the budget.
const ENDLESS_SHARE: u64 = 50;
/// Less than this is not worth saving.
pub(super) const LEAST_STEPS: u64 = 20_000;
/// Made-up strides can send each lane to new memory, which costs more than a step. So a run may touch
/// this much for each step of its budget.
const BYTES_FOR_A_STEP: u64 = 32;

/// One input, and what the kernel did on it.
pub(super) struct Trial {
    pub launch: Launch,
    pub outcome: Outcome,
    pub findings: Findings,
    /// For each fault that is a finding, its index.
    pub keyed: Vec<(Key, usize)>,
    /// The inputs that nobody gave.
    pub made_up: Sources,
    /// Those of them that are counters, locks or flags, and start at zero.
    pub zeroed: Sources,
    pub steps: u64,
    /// Of global memory, if that is made up.
    pub bytes_touched: u64,
}

impl Trial {
    /// Its launch, with a budget that suits a variation of it.
    pub fn to_vary(&self, most_steps: u64) -> Launch {
        let needed = self.steps.max(self.bytes_touched / BYTES_FOR_A_STEP);
        let each = needed / self.findings.blocks.max(1) as u64;
        let wanted = match self.outcome {
            Outcome::OutOfBudget { .. } => each.min(most_steps / ENDLESS_SHARE),
            _ => EXPERIMENT_SLACK * each,
        };
        let budget = wanted.max(LEAST_STEPS).min(most_steps);
        Launch { budget, ..self.launch.clone() }
    }

    /// Its faults that are findings.
    pub fn faults(&self) -> impl Iterator<Item = (Key, &Fault)> {
        self.keyed.iter().map(|&(key, index)| (key, &self.findings.faults[index]))
    }

    pub fn fault(&self, key: Key) -> Option<&Fault> {
        self.faults().find(|&(own, _)| own == key).map(|(_, fault)| fault)
    }

    pub fn has_executed(&self, pc: u32) -> bool {
        self.findings.was_executed[pc as usize]
    }
}

pub(super) struct Runner<'p> {
    pub program: &'p Program,
    pub code: &'p Code<'p>,
    pub given: &'p Inputs,
    setup: Setup,
    /// If a grid is given, the blocks of it that run.
    sample: Option<Vec<[u32; 3]>>,
    /// The buffers that serve as counters, locks or flags, and so start at zero.
    zeroed: Vec<Region>,
    /// Of all runs so far.
    pub steps: u64,
    pub runs: u32,
    pub finished_runs: u32,
}

impl<'p> Runner<'p> {
    pub fn new(
        program: &'p Program,
        code: &'p Code<'p>,
        given: &'p Inputs,
        sizes: BTreeMap<usize, u64>,
    ) -> Self {
        let buffers =
            given.parameters.iter().filter(|(_, value)| matches!(value, Value::Buffer(_)));
        let given_data =
            buffers.fold(Sources::NONE, |all, (&index, _)| all | Sources::buffer(index));
        let sample =
            given.grid.filter(|_| given.ctaid.is_none()).map(|grid| blocks::sample(grid, code));
        Self {
            program,
            code,
            given,
            setup: Setup::new(sizes, given_data),
            sample,
            zeroed: Vec::new(),
            steps: 0,
            runs: 0,
            finished_runs: 0,
        }
    }

    pub fn is_shape_known(&self) -> bool {
        matches!(self.given.block, BlockHint::Given(_)) || self.program.required_block().is_some()
    }

    /// The made-up integers among some sources, each with its parameter. Narrow ones are mostly flags,
    /// and are left out.
    pub fn free_integers(&self, among: Sources) -> Vec<(usize, Field)> {
        let is_free = |index: &usize| {
            among.meets(Sources::parameter(*index)) && !self.given.parameters.contains_key(index)
        };
        let parameters = self.program.parameters();
        let fields = (0..parameters.len())
            .filter(is_free)
            .flat_map(|index| parameters[index].fields.iter().map(move |&field| (index, field)));
        fields.filter(|(_, field)| field.kind == FieldKind::Integer && field.bytes >= 4).collect()
    }

    pub fn run(&mut self, launch: Launch) -> Trial {
        self.run_sample(launch).1
    }

    /// Runs only the launch's own block.
    pub fn run_alone(&mut self, launch: Launch) -> Trial {
        let blocks = [launch.ctaid];
        self.run_blocks(launch, &blocks).1
    }

    pub fn run_sample(&mut self, launch: Launch) -> (Run<'p>, Trial) {
        let mut blocks = self.sample.clone().unwrap_or_else(|| vec![launch.ctaid]);
        if launch.schedule == Schedule::Reverse {
            blocks.reverse();
        }
        self.run_blocks(launch, &blocks)
    }

    fn run_blocks(&mut self, mut launch: Launch, blocks: &[[u32; 3]]) -> (Run<'p>, Trial) {
        if launch.stray_loads == StrayLoads::Trap {
            launch.stray_loads = StrayLoads::Junk(0);
        }
        let all_steps = launch.budget.max(LEAST_STEPS).saturating_mul(blocks.len() as u64);
        launch.memory_budget =
            all_steps.saturating_mul(BYTES_FOR_A_STEP).min(Launch::DEFAULT_MEMORY_BUDGET);
        loop {
            launch.region_fills = self.zeroed.iter().map(|&region| (region, Fill::Zeros)).collect();
            let (run, findings) = sanitizer::sanitize(self.code, &launch, blocks, &mut self.setup);
            let known = self.zeroed.len();
            self.zeroed.extend(
                findings
                    .counters
                    .iter()
                    .filter(|it| !launch.region_fills.iter().any(|(own, _)| own == *it)),
            );
            if self.zeroed.len() == known {
                self.runs += 1;
                self.finished_runs += u32::from(run.outcome.is_finished());
                let (outcome, made_up, steps) =
                    (run.outcome.clone(), self.made_up(&launch), run.warp_instructions);
                // A made-up number may stand for blocks that a made-up grid does not have.
                let counts_blocks = self.given.grid.is_none()
                    && (findings.path & made_up).meets(Sources::ANY_PARAMETER);
                let is_whole_grid =
                    findings.blocks as u64 == blocks::count(launch.grid) && !counts_blocks;
                let keyed = cases::keys(&findings, self.code, is_whole_grid);
                self.steps += steps;
                let bytes_touched = run.memory.bytes_touched();
                let zeroed = self
                    .zeroed
                    .iter()
                    .fold(Sources::NONE, |all, region| all | Sources::buffer(region.parameter));
                return (
                    run,
                    Trial {
                        launch,
                        zeroed,
                        outcome,
                        keyed,
                        findings,
                        made_up,
                        steps,
                        bytes_touched,
                    },
                );
            }
        }
    }

    fn made_up(&self, launch: &Launch) -> Sources {
        let mut made_up = Sources::OTHER_DATA
            | Sources::POINTER
            | Sources::WARP_SLOT
            | Sources::MACHINE
            | Sources::DIVISION_BY_ZERO;
        for index in 0..self.program.parameters().len() {
            made_up |= match self.given.parameters.get(&index) {
                None => Sources::parameter(index) | Sources::buffer(index),
                Some(Value::Buffer(_)) => Sources::NONE,
                Some(_) => Sources::buffer(index),
            };
        }
        if self.given.grid.is_none() {
            made_up |= Sources::GRID_SIZE;
            // Every grid has a first block.
            if self.given.ctaid.is_none() && launch.ctaid != [0; 3] {
                made_up |= Sources::BLOCK_INDEX;
            }
        }
        if self.given.dynamic_shared.is_none() {
            made_up |= Sources::DYNAMIC_SHARED_SIZE;
        }
        made_up
    }
}
