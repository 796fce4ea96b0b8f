//! The GPU that a program sees. It knows nothing of processes, or of CUDA's own names.
//!
//! Every call is done when it returns, so streams need nothing here.

mod admission;
mod error;
mod heap;
mod images;
mod launch;
mod memory;
mod modules;
mod rivalry;
mod written;

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use emulator::images::{Image, Texture};

pub use self::error::{Fault, Refusal};
pub use self::heap::ContextHeap;
use self::images::Images;
pub use self::launch::{Launch, Launched};
pub use self::memory::{Memory, Purpose};
use self::modules::Loaded;
pub(super) use self::modules::Open;
pub use self::modules::{Kernel, KernelId, ModuleId};
use self::rivalry::Rivalry;
use super::Settings;
use crate::Options;
use crate::gpu::Gpu;

/// More than this say nothing new.
const MOST_UNSUPPORTED: usize = 100;

pub struct Device {
    options: Options,
    settings: Settings,
    gpu: OnceLock<&'static machine::Gpu>,
    state: Arc<State>,
    /// By kernel, since memory last changed.
    idle: BTreeMap<u32, launch::Idle>,
    modules: Vec<Loaded>,
    /// By name and by the hash of its bytes, the number of each module among those of that name.
    namesakes: BTreeMap<String, BTreeMap<u64, usize>>,
    pub(super) kernels: Vec<Kernel>,
    /// For an allocation's address, the first kernel that was given a pointer into it.
    pub(super) first_users: BTreeMap<u64, KernelId>,
    pub(super) launches: u64,
    /// Every call fails after a fault, those that free memory too.
    pub(super) has_faulted: bool,
    /// How many kernels `--rewrite` has changed.
    pub(super) rewrites: usize,
    pub(super) unsupported: Vec<String>,
}

/// What a running kernel can reach. Nothing else holds it between launches.
#[derive(Debug)]
struct State {
    memory: Memory,
    images: Images,
    heap: ContextHeap,
    is_abandoned: Arc<AtomicBool>,
    /// Whether a kernel has left its allocations, since these were last cleared.
    has_strayed: AtomicBool,
    /// Whether one has used memory that the program can write by itself.
    has_met_host: AtomicBool,
    rivalry: Rivalry,
}

impl emulator::Host for State {
    fn read(&self, address: u64, bytes: &mut [u8], unwritten: u8) -> bool {
        let is_mapped = self.memory.read_page(address, bytes, unwritten);
        if self.memory.holding(address).is_some_and(|(_, it)| it.is_shared()) {
            self.has_met_host.store(true, Ordering::Relaxed);
            self.rivalry.note_read(address, bytes);
        }
        is_mapped
    }

    fn allocated(&self, address: u64, bytes: usize) -> usize {
        self.memory.bytes_from(address).min(bytes)
    }

    fn note_stray(&self) {
        self.has_strayed.store(true, Ordering::Relaxed);
    }

    fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Ordering::Relaxed)
    }

    fn texture(&self, handle: u64) -> Option<&Texture> {
        self.images.textures.get(&handle)
    }

    fn surface(&self, handle: u64) -> Option<&Image> {
        self.images.surfaces.get(&handle)
    }

    fn heap(&self) -> Option<emulator::Heap> {
        self.heap.room
    }
}

impl sanitizer::Allocations for State {
    fn near(&self, address: u64) -> Option<sanitizer::Allocation> {
        self.memory.near(address)
    }

    fn is_written(&self, address: u64, bytes: u32) -> bool {
        self.memory.is_written(address, bytes)
    }

    fn heap_pieces(&self) -> &sanitizer::HeapPieces {
        &self.heap.pieces
    }
}

impl Device {
    pub fn new(options: &Options, settings: &Settings) -> Self {
        Self {
            options: options.clone(),
            settings: settings.clone(),
            gpu: OnceLock::new(),
            state: Arc::new(State {
                memory: Memory::new(settings.memory_bytes),
                images: Images::default(),
                heap: ContextHeap::default(),
                is_abandoned: Arc::default(),
                has_strayed: false.into(),
                has_met_host: false.into(),
                rivalry: Rivalry::default(),
            }),
            idle: BTreeMap::new(),
            modules: Vec::new(),
            namesakes: BTreeMap::new(),
            kernels: Vec::new(),
            first_users: BTreeMap::new(),
            launches: 0,
            has_faulted: false,
            rewrites: 0,
            unsupported: Vec::new(),
        }
    }

    /// Any thread may set it. A launch that is running then ends within a moment, and so do later ones.
    pub fn abandonment(&self) -> Arc<AtomicBool> {
        self.state.is_abandoned.clone()
    }

    /// A sentence that names what a real GPU would have done, and any cure. It makes the exit status 3.
    pub fn note_unsupported(&mut self, what: String) {
        if self.unsupported.len() < MOST_UNSUPPORTED && !self.unsupported.contains(&what) {
            self.unsupported.push(what);
        }
    }

    pub(super) fn options_for_gpu(&self) -> Options {
        self.options.clone().gpu(Gpu(self.gpu()))
    }

    pub fn memory(&self) -> &Memory {
        &self.state.memory
    }

    pub fn memory_mut(&mut self) -> &mut Memory {
        &mut self.state_mut().memory
    }

    fn state_mut(&mut self) -> &mut State {
        self.idle.clear();
        Arc::get_mut(&mut self.state).expect("no run outlives its launch")
    }

    /// The address is a multiple of 2 MiB, and free in the program's own address space.
    pub fn allocate(&mut self, bytes: u64) -> Result<u64, Refusal> {
        self.memory_mut().allocate(bytes)
    }

    /// For managed and pinned memory, which the program then maps from the same file.
    pub fn share(&mut self, address: u64, file: &File) -> Result<(), Refusal> {
        self.memory_mut().share(address, file)
    }

    pub fn free(&mut self, address: u64) -> Result<(), Refusal> {
        if !self.memory().get(address).is_some_and(|it| matches!(it.purpose, Purpose::Buffer(_))) {
            return Err(Refusal::InvalidValue);
        }
        self.first_users.remove(&address);
        self.memory_mut().free(address)
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Refusal> {
        self.memory_mut()
            .bytes_to_write(address, bytes.len() as u64)
            .map(|it| it.copy_from_slice(bytes))
    }

    /// Frees its variables. What its kernels did is still reported.
    pub fn unload_module(&mut self, id: ModuleId) -> Result<(), Refusal> {
        let module = self.modules.get_mut(id.0 as usize).ok_or(Refusal::InvalidValue)?;
        match std::mem::replace(module, Loaded::Refused(Refusal::InvalidValue)) {
            Loaded::Open(open) => {
                open.variables().try_for_each(|it| self.memory_mut().free(it.address))
            }
            _ => Ok(()),
        }
    }
}
