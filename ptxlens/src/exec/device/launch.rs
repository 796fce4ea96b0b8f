//! Runs a launch to its end, and writes what it stored to device memory.
//!
//! A large grid is taken in parts, so that the sanitizer's memory does not grow with it. Device memory
//! only changes between the parts, which lets a part be run again. A launch that merely repeats one that
//! was sanitized may run without the sanitizer, on all threads; if it strays, it is run again with it.
//! One that left memory as it found it would do just the same again, so its repeats are only counted.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use emulator::{Host, Hosted, Measurement, Outcome, Output, Program, Run, StrayLoads, Trap};
use sanitizer::{Code, HeapPieces, Setup};

use super::Device;
use super::error::{Fault, Refusal};
use super::memory::Purpose;
use super::modules::KernelId;
use super::rivalry::commit_alone;
use crate::check::real::{Described, Sighting};
use crate::exec::Progress;
use crate::gpu::shape_name;
use crate::names::{Name, array_name, short_name};

/// A part has at most so many threads, and so many blocks. Any GPU holds fewer at once.
const THREADS_PER_PART: usize = 1 << 21;
const BLOCKS_PER_PART: usize = sanitizer::MOST_BLOCKS;
/// Enough to see which buffers a block writes.
const SCOUTING_STEPS: u64 = 200_000;
const NAME_WIDTH: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// In blocks.
    pub cluster: Option<[u32; 3]>,
    pub dynamic_shared: u32,
    pub is_cooperative: bool,
    /// The bytes of each parameter.
    pub arguments: Vec<Vec<u8>>,
    /// Addresses that the program knows as others, and so must not be given.
    pub stand_ins: Vec<RangeInclusive<u64>>,
}

impl Launch {
    pub fn blocks(&self) -> u64 {
        self.grid.map(u64::from).iter().product()
    }

    /// The words that could be pointers, each with its parameter and its offset there.
    pub(in crate::exec) fn words(&self) -> impl Iterator<Item = (usize, usize, u64)> {
        self.arguments.iter().enumerate().flat_map(|(index, bytes)| {
            let words = bytes.as_chunks().0.iter().enumerate();
            words.map(move |(at, word)| (index, 8 * at, u64::from_le_bytes(*word)))
        })
    }
}

/// What came of a launch that the device took.
#[derive(Clone, Debug, Default)]
pub struct Launched {
    /// By `printf`, for the program's standard output.
    pub printed: Vec<u8>,
    /// By `assert`, for its standard error.
    pub complaints: Vec<u8>,
    pub fault: Option<Fault>,
    pub has_stored_stand_in: bool,
}

/// A launch that changed nothing, printed nothing, and saw no memory that the program can write by itself.
pub(super) struct Idle {
    launch: Launch,
    measurements: Vec<Measurement>,
    was_sanitized: bool,
}

impl Device {
    pub fn launch(&mut self, id: KernelId, launch: &Launch) -> Result<Launched, Refusal> {
        let (block, first) = (self.admit(id, launch)?, self.kernel(id)?.first);
        let index = first.0 as usize;
        let name = short_name(&Name::new(&self.kernels[index].symbol).demangled, NAME_WIDTH);
        let program = self.kernels[id.0 as usize].program(launch.cluster).map_err(|error| {
            self.kernels[index].record.add_refused(launch, format!("it cannot be run: {error}"));
            self.note_unsupported(format!("the kernel `{name}` cannot be run: {error}"));
            Refusal::Unsupported
        })?;
        if program.uses_heap() {
            self.prepare_heap()?;
        }
        self.launches += 1;
        for (_, _, word) in launch.words() {
            if let Some((start, _)) = self.state.memory.holding(word) {
                self.first_users.entry(start).or_insert(first);
            }
        }
        let template = emulator::Launch {
            grid: launch.grid,
            dynamic_shared: launch.dynamic_shared,
            arguments: launch.arguments.clone(),
            stray_loads: StrayLoads::Junk(0),
            budget: self.settings.budget,
            ..emulator::Launch::new(&program, block)
        };
        let is_repeat = self.kernels[index].record.add_launch(launch, &program, &self.state.memory);
        if let Some(idle) = self.idle.get(&id.0).filter(|idle| idle.launch == *launch) {
            let record = &mut self.kernels[index].record;
            record.add_run(launch, idle.measurements.iter().copied(), launch.blocks(), None);
            record.unwatched_launches += u32::from(!idle.was_sanitized);
            return Ok(Launched::default());
        }
        self.state.rivalry.begin_launch(&program);
        let (launched, idle) = (Launched::default(), Some(Vec::new()));
        let mut running = Running {
            device: self,
            index,
            name,
            launch,
            program: &program,
            template,
            launched,
            idle,
        };
        running.tell(0);
        // Only the sanitizer keeps account of the heap.
        let was_sanitized = !(is_repeat && !program.uses_heap() && running.run_unwatched());
        if was_sanitized {
            running.run_sanitized();
        }
        let Running { launched, idle, .. } = running;
        self.has_faulted |= launched.fault.is_some();
        if let Some(measurements) =
            idle.filter(|_| launched.fault.is_none() && launched.printed.is_empty())
        {
            self.idle.insert(id.0, Idle { launch: launch.clone(), measurements, was_sanitized });
        }
        self.settings.tell(None);
        Ok(launched)
    }
}

struct Running<'r> {
    device: &'r mut Device,
    /// Of the kernel that has the record.
    index: usize,
    name: String,
    launch: &'r Launch,
    program: &'r Program,
    /// Without its host, which would keep memory from being written.
    template: emulator::Launch,
    launched: Launched,
    /// What its parts have measured, as long as it may be [`Idle`].
    idle: Option<Vec<Measurement>>,
}

impl Running<'_> {
    fn tell(&self, blocks_done: u64) {
        let (launch, blocks) = (self.device.launches, self.launch.blocks());
        self.device.settings.tell(Some(Progress {
            launch,
            kernel: &self.name,
            blocks_done,
            blocks,
        }));
    }

    fn hosted(&self) -> emulator::Launch {
        let hosted = Hosted {
            host: self.device.state.clone(),
            is_cooperative: self.launch.is_cooperative,
            sm_count: self.device.gpu().sm_count,
        };
        emulator::Launch { hosted: Some(hosted), ..self.template.clone() }
    }

    /// False if it has to be looked at, and then nothing has changed.
    fn run_unwatched(&mut self) -> bool {
        self.device.state.has_strayed.store(false, Ordering::Relaxed);
        let run = self.program.run_grid(&self.hosted());
        let is_plain = run.outcome.is_finished()
            && !run.strayed
            && !self.device.state.has_strayed.load(Ordering::Relaxed);
        if is_plain {
            self.device.kernels[self.index].record.unwatched_launches += 1;
            self.conclude(run, self.launch.blocks());
        }
        is_plain
    }

    fn run_sanitized(&mut self) {
        let code = Code::new(self.program);
        let cluster = self.program.cluster_shape().unwrap_or([1; 3]);
        let cluster_blocks = cluster.iter().product::<u32>() as usize;
        let per_part =
            BLOCKS_PER_PART.min(THREADS_PER_PART / self.template.block.threads() as usize);
        let per_part = if self.launch.is_cooperative { BLOCKS_PER_PART } else { per_part };
        // The first block of each cluster stands for it.
        let [width, height, depth] = [0, 1, 2].map(|axis| self.launch.grid[axis] / cluster[axis]);
        let row = |y: u32, z: u32| {
            (0..width).map(move |x| [x * cluster[0], y * cluster[1], z * cluster[2]])
        };
        let mut firsts = (0..depth).flat_map(|z| (0..height).flat_map(move |y| row(y, z)));

        let mut blocks_done = 0;
        while blocks_done < self.launch.blocks() && self.launched.fault.is_none() {
            let part = Vec::from_iter(firsts.by_ref().take(per_part / cluster_blocks));
            let (run, heap_changes) = self.sanitize(&code, &part);
            let blocks = (part.len() * cluster_blocks) as u64;
            self.conclude(run, blocks);
            if !heap_changes.is_empty() {
                self.device.state_mut().heap.pieces.apply(heap_changes);
            }
            blocks_done += blocks;
            self.tell(blocks_done);
        }
        if self.launch.blocks() > per_part as u64 {
            self.device.kernels[self.index].record.part_blocks = Some(per_part);
        }
    }

    fn sanitize<'p>(&mut self, code: &Code<'p>, blocks: &[[u32; 3]]) -> (Run<'p>, HeapPieces) {
        let (launch, state) = (self.hosted(), Arc::clone(&self.device.state));
        let mut setup = Setup::with_allocations(state.clone());
        // Had the sanitizer to learn late that a buffer is written, it would start all over.
        if blocks.len() > 2 {
            let brief = emulator::Launch { budget: SCOUTING_STEPS, ..launch.clone() };
            sanitizer::sanitize(code, &brief, &blocks[..1], &mut setup);
        }
        let (run, mut findings) = sanitizer::sanitize(code, &launch, blocks, &mut setup);
        let heap_changes = std::mem::take(&mut findings.heap_changes);

        let describe = |start: u64| {
            let allocation = state.memory.get(start).expect("the sanitizer was told of it");
            let is_within =
                |word: u64| state.memory.holding(word).is_some_and(|(own, _)| own == start);
            let name = match (
                &allocation.purpose,
                self.launch.words().find(|&(_, _, word)| is_within(word)),
            ) {
                (Purpose::Variable(symbol), _) => format!("`{}`", array_name(symbol)),
                (Purpose::Heap, _) => "the heap".to_owned(),
                (_, Some((index, 0, _))) => format!("the buffer of parameter {index}"),
                (_, Some((index, offset, _))) => {
                    format!("the buffer at byte {offset} of parameter {index}")
                }
                (Purpose::Buffer(number), None) => format!("the program's allocation {number}"),
            };
            Described { name, is_freed: allocation.is_freed() }
        };
        let kernel = &mut self.device.kernels[self.index];
        let (grid, block) = (shape_name(self.launch.grid), shape_name(self.launch.block));
        let note = format!(
            "in launch {} of this kernel, with a grid of {grid} and blocks of {block}",
            kernel.record.launches
        );
        kernel.record.add_sanitized(code, &run, &findings);
        let ptx = kernel.module.input.bytes();
        let sighting = Sighting {
            ptx,
            code,
            launch: &launch,
            blocks,
            setup: &mut setup,
            describe: &describe,
            note,
        };
        kernel
            .record
            .faults
            .add(sighting, &run, findings)
            .expect("the emulator has read these functions");
        (run, heap_changes)
    }

    fn conclude(&mut self, mut run: Run<'_>, blocks: u64) {
        for output in run.printed.iter().filter_map(|it| it.output.as_deref()) {
            match output {
                Output::Standard(bytes) => self.launched.printed.extend(bytes),
                Output::Error(bytes) => self.launched.complaints.extend(bytes),
            }
        }
        self.launched.fault = fault(&run);
        self.launched.has_stored_stand_in |=
            self.launch.stand_ins.iter().any(|it| has_stored(&mut run, it));
        let reason = self.launched.fault.map(|fault| match (fault, &run.outcome) {
            _ if self.device.state.is_abandoned() => "the program ended before it did".to_owned(),
            (Fault::IllegalAddress, Outcome::OutOfBudget { at }) => format!("it faulted at {at}"),
            (Fault::Unsupported, outcome) => {
                let cure = if matches!(outcome, Outcome::OutOfBudget { .. }) {
                    "; raise --budget"
                } else {
                    ""
                };
                self.device.note_unsupported(format!("the kernel `{}` {outcome}{cure}", self.name));
                format!("it {outcome}")
            }
            (_, Outcome::Trapped { trap: Trap::EndlessLoop { polls_global: true }, .. }) => {
                let name = &self.name;
                self.device.note_unsupported(format!("the kernel `{name}` waits for the host or for another kernel, and neither runs beside it"));
                format!("it {}", run.outcome)
            }
            (_, outcome) => format!("it {outcome}"),
        });
        self.device.kernels[self.index].record.add_run(
            self.launch,
            run.measurements(),
            blocks,
            reason,
        );
        self.idle.iter_mut().for_each(|all| all.extend(run.measurements()));

        let first_seen = self.device.state.rivalry.take_first_seen();
        let pages = run.memory.touched_pages();
        let mut idle_launches = std::mem::take(&mut self.device.idle);
        let memory = self.device.memory_mut();
        let (mut has_changed, mut is_alone) = (!first_seen.is_empty(), true);
        for page in pages {
            match first_seen.get(&page.address) {
                Some(before) => is_alone &= commit_alone(&page, before, memory),
                None => has_changed |= memory.commit(&page),
            }
        }
        if !is_alone {
            let name = &self.name;
            self.device.note_unsupported(format!("the host wrote to memory while the kernel `{name}` was updating it, so an update may be lost"));
        }
        if has_changed {
            idle_launches.clear();
        }
        if self.device.state.has_met_host.swap(false, Ordering::Relaxed) || has_changed {
            self.idle = None;
        }
        self.device.idle = idle_launches;
    }
}

fn has_stored(run: &mut Run<'_>, values: &RangeInclusive<u64>) -> bool {
    run.memory.touched_pages().any(|page| {
        let written = page.written.iter().flat_map(|bits| bits.to_le_bytes());
        let mut words = page.bytes.as_chunks().0.iter().zip(written);
        words.any(|(word, bits)| bits == u8::MAX && values.contains(&u64::from_le_bytes(*word)))
    })
}

fn fault(run: &Run<'_>) -> Option<Fault> {
    Some(match &run.outcome {
        _ if run.memory.has_faulted() => Fault::IllegalAddress,
        Outcome::Finished => return None,
        Outcome::Trapped { trap, .. } => match trap {
            Trap::Misaligned { .. } => Fault::MisalignedAddress,
            Trap::SharedOutOfBounds { .. }
            | Trap::NoSharedArray { .. }
            | Trap::LocalOutOfBounds { .. }
            | Trap::WrongSpace { .. }
            | Trap::OutsideSurface { .. }
            | Trap::NoSuchImage { .. } => Fault::IllegalAddress,
            // The limit is the emulator's own.
            Trap::StackOverflow => Fault::Unsupported,
            Trap::Assertion => Fault::Assertion,
            Trap::BarrierDeadlock { .. }
            | Trap::WarpDeadlock { .. }
            | Trap::EndlessLoop { .. }
            | Trap::PhaseDeadlock { .. }
            | Trap::ClusterDeadlock => Fault::Hang,
            _ => Fault::Failure,
        },
        _ => Fault::Unsupported,
    })
}
