//! The modules that a program loads: their PTX, their variables, and what each kernel needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use emulator::{Linked, Program};
use machine::{Gpu, Resources};
use ptx_parser::{
    Body, FuncId, FunctionKind, Linkage, Module, Parameter, Space, Symbol, Tuning, VarId,
};

use super::Device;
use super::error::Refusal;
use super::memory::Purpose;
use crate::analysis::{AnalysedFunction, Analysis, resources};
use crate::exec::linker;
use crate::exec::record::Record;
use crate::load::{Input, Loader};
use crate::recorded::Recorded;
use crate::{Error, Options};

/// Counts a device's modules from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModuleId(pub u32);

/// Counts from 0 the kernels that have been asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelId(pub u32);

/// A module is read when it is first used, since a program registers many that it never runs.
pub(super) enum Loaded {
    Image(Input),
    Open(Arc<Open>),
    Refused(Refusal),
}

pub(in crate::exec) struct Open {
    pub input: Input,
    /// By symbol.
    variables: BTreeMap<String, Variable>,
    /// Its managed variables belong to the module that it is a copy of.
    is_copy: bool,
    /// Their symbols.
    pub kernels: Vec<String>,
    pub constant_bytes: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub address: u64,
    pub bytes: u64,
    pub is_managed: bool,
}

pub struct Kernel {
    pub(in crate::exec) module: Arc<Open>,
    pub symbol: String,
    pub parameters: Vec<ParameterLayout>,
    /// Its directives, such as `.maxntid`.
    pub tuning: Tuning,
    /// With one thread, and no dynamic shared memory. The registers are a prediction unless they are `measured`.
    pub needs: Resources,
    pub is_measured: bool,
    /// Of its stack, if the machine code says.
    pub local_bytes: u32,
    /// The `sm` of its `.target`.
    pub target: u32,
    /// By the cluster that a launch asks for.
    programs: BTreeMap<Option<[u32; 3]>, Arc<Program>>,
    /// The one whose `record` it adds to. That is an earlier one if its module has been loaded before.
    pub(super) first: KernelId,
    pub(in crate::exec) record: Record,
}

/// Where a parameter lies when all are packed into one buffer.
#[derive(Clone, Copy, Debug)]
pub struct ParameterLayout {
    pub offset: u32,
    pub bytes: u32,
}

impl Device {
    /// `image` is PTX, fatbins or a cubin. Its path stands for it in reports.
    pub fn load_module(&mut self, mut image: Input) -> ModuleId {
        let (namesakes, hash) = (
            self.namesakes.entry(image.path().to_owned()).or_default(),
            twox_hash::XxHash64::oneshot(0, image.bytes()),
        );
        let next = namesakes.len() + 1;
        let number = *namesakes.entry(hash).or_insert(next);
        if number > 1 {
            let name = format!("{}~{number}", image.path());
            image = Input::of_module(name, image.bytes().to_vec(), image.recorded().clone());
        }
        self.modules.push(Loaded::Image(image));
        ModuleId(self.modules.len() as u32 - 1)
    }

    /// The one that the options name. Otherwise it is chosen when it is first needed: the best-known
    /// one that can run the newest PTX that has been loaded by then, and at least an A100.
    pub fn gpu(&self) -> &'static Gpu {
        self.gpu.get_or_init(|| {
            let images = self.modules.iter().filter_map(|module| match module {
                Loaded::Image(image) => Some(image),
                _ => None,
            });
            let newest = images.filter_map(crate::load::newest_ptx).max().unwrap_or(0);
            let sm = self.options.arch.unwrap_or(newest.max(crate::load::DEFAULT_SM));
            self.options.gpu.unwrap_or_else(|| Gpu::default_for(machine::Arch::nearest(sm).sm))
        })
    }

    pub fn variable(&mut self, module: ModuleId, symbol: &str) -> Result<Variable, Refusal> {
        self.open(module)?.variables.get(symbol).copied().ok_or(Refusal::NotFound)
    }

    /// The same name gives the same id again.
    pub fn find_kernel(&mut self, module: ModuleId, symbol: &str) -> Result<KernelId, Refusal> {
        let open = self.open(module)?;
        let known = self
            .kernels
            .iter()
            .position(|it| Arc::ptr_eq(&it.module, &open) && it.symbol == symbol);
        if known.is_none() {
            let options = open.input.options(&self.options_for_gpu());
            let is_twin =
                |it: &Kernel| it.symbol == symbol && it.module.input.path() == open.input.path();
            let first = self.kernels.iter().position(is_twin).unwrap_or(self.kernels.len());
            let kernel = Kernel::new(&open, symbol, options, KernelId(first as u32))
                .map_err(|error| self.unreadable(&open.input, &error))?;
            self.kernels.push(kernel.ok_or(Refusal::NotFound)?);
        }
        Ok(KernelId(known.unwrap_or(self.kernels.len() - 1) as u32))
    }

    pub fn kernel(&self, id: KernelId) -> Result<&Kernel, Refusal> {
        self.kernels.get(id.0 as usize).ok_or(Refusal::InvalidValue)
    }

    /// Reads the module now, so that what is wrong with it shows.
    pub(in crate::exec) fn open(&mut self, id: ModuleId) -> Result<Arc<Open>, Refusal> {
        let (options, index) = (self.options_for_gpu(), id.0 as usize);
        let module = self.modules.get_mut(index).ok_or(Refusal::InvalidValue)?;
        let opened = match std::mem::replace(module, Loaded::Refused(Refusal::InvalidValue)) {
            Loaded::Open(open) => Ok(open),
            Loaded::Refused(refusal) => Err(refusal),
            Loaded::Image(image) => self.read_image(image, &options).map(Arc::new),
        };
        self.modules[index] = opened.clone().map_or_else(Loaded::Refused, Loaded::Open);
        opened
    }

    fn read_image(&mut self, image: Input, options: &Options) -> Result<Open, Refusal> {
        let is_text = !container::is_binary(image.bytes());
        let (name, sm, mut found) = (image.path().to_owned(), self.gpu().sm, Vec::new());
        let read =
            Loader::new(options).each_module([Ok(image)], |module| module.map(|it| found.push(it)));
        found.retain(Input::has_ptx);
        if let [first, _, ..] = &found[..] {
            found =
                vec![linker::link_inputs(&found).map_err(|error| self.unreadable(first, &error))?];
        }
        let Some(mut input) = found.pop() else {
            let why = read
                .err()
                .map_or(format!("{name}: it has no PTX that sm_{sm} can run"), |it| it.to_string());
            self.note_unsupported(format!(
                "{why}; build with `-gencode arch=compute_{sm},code=compute_{sm}`, or name a later GPU with --gpu"
            ));
            return Err(Refusal::NoCode);
        };
        if self.settings.rewrites {
            let rewritten = crate::rewrite(input.bytes(), &input.options(options));
            let rewritten = rewritten.map_err(|error| self.unreadable(&input, &error))?;
            self.rewrites += rewritten.report.resources.len();
            if rewritten.report.changed {
                let recorded = Recorded { kernels: BTreeMap::new(), ..input.recorded().clone() };
                input = Input::of_module(input.path().to_owned(), rewritten.ptx, recorded);
            }
        }
        // No compiler has checked a text, and a driver would now.
        let module = Module::parse(input.bytes()).and_then(|module| {
            let unchecked = if is_text { module.definitions() } else { Vec::new() };
            unchecked.into_iter().try_for_each(|id| module.parse_body(id).map(drop))?;
            Ok(module)
        });
        let module = module
            .map_err(|error| self.unreadable(&input, &Error::syntax(input.bytes(), error)))?;
        let runs = match module.target.suffix {
            None => module.target.sm <= sm,
            Some('a') => module.target.sm == sm,
            Some(_) => module.target.sm <= sm && module.target.sm / 10 == sm / 10,
        };
        if !runs {
            self.note_unsupported(format!(
                "{name}: its PTX is for {}, and the device is sm_{sm}; name another with --gpu",
                module.target
            ));
            return Err(Refusal::NoCode);
        }
        let variables = self.place_variables(&module, BTreeMap::new())?;
        let functions = module.definitions().into_iter().map(|id| &module.functions[id]);
        let kernels = functions.filter(|it| it.kind == FunctionKind::Kernel);
        let kernels = kernels.map(|it| it.name.to_owned()).collect();
        let constants = module.variables.iter().filter(|it| it.space == Space::Const);
        let constant_bytes = constants.filter_map(|it| it.bytes).fold(0, u64::saturating_add);
        Ok(Open { input, variables, is_copy: false, kernels, constant_bytes })
    }

    /// The copy has its own variables, but for the managed ones.
    pub fn duplicate_module(&mut self, id: ModuleId) -> Result<ModuleId, Refusal> {
        let open = self.open(id)?;
        let Open { input, variables, kernels, constant_bytes, .. } = &*open;
        let mut managed = variables.clone();
        managed.retain(|_, it| it.is_managed);
        let (path, recorded) = (input.path().to_owned(), input.recorded().clone());
        let copy = Open {
            input: Input::of_module(path, input.bytes().to_vec(), recorded),
            variables: self.place_variables(&open.parse(), managed)?,
            is_copy: true,
            kernels: kernels.clone(),
            constant_bytes: *constant_bytes,
        };
        self.modules.push(Loaded::Open(Arc::new(copy)));
        Ok(ModuleId(self.modules.len() as u32 - 1))
    }

    /// The host may be using its managed variables, so they keep their values.
    pub fn reset_module(&mut self, id: ModuleId) -> Result<(), Refusal> {
        let open = self.open(id)?;
        for variable in open.variables().filter(|it| !it.is_managed) {
            self.memory_mut().bytes_to_write(variable.address, variable.bytes)?.fill(0);
        }
        self.initialize(&open.parse(), &open.variables, |it| !it.is_managed)
    }

    fn unreadable(&mut self, input: &Input, error: &Error) -> Refusal {
        self.note_unsupported(error.in_file(input.path()));
        Refusal::InvalidPtx
    }

    /// Adds those that are not yet `placed`.
    fn place_variables(
        &mut self,
        module: &Module<'_>,
        mut placed: BTreeMap<String, Variable>,
    ) -> Result<BTreeMap<String, Variable>, Refusal> {
        let shared = placed.clone();
        let is_new = |it: &ptx_parser::Variable<'_>| !shared.contains_key(it.name);
        for variable in own_variables(module).filter(|it| is_new(it)) {
            let bytes = variable.bytes.unwrap_or(0);
            let address = self
                .memory_mut()
                .allocate_for(Purpose::Variable(variable.name.to_owned()), bytes)?;
            placed.insert(
                variable.name.to_owned(),
                Variable { address, bytes, is_managed: variable.is_managed },
            );
        }
        self.initialize(module, &placed, is_new).map(|()| placed)
    }

    fn initialize(
        &mut self,
        module: &Module<'_>,
        placed: &BTreeMap<String, Variable>,
        is_wanted: impl Fn(&ptx_parser::Variable<'_>) -> bool,
    ) -> Result<(), Refusal> {
        for variable in own_variables(module).filter(|it| is_wanted(it)) {
            let (Some(value), start) = (&variable.initializer, placed[variable.name].address)
            else {
                continue;
            };
            value.runs.iter().try_for_each(|run| self.write(start + run.offset, &run.bytes))?;
            for held in &value.relocations {
                let target = match held.symbol {
                    Symbol::Function(id) => {
                        emulator::function_address(module.functions[id].alias_of.unwrap_or(id))
                    }
                    Symbol::Variable(id) => {
                        placed.get(module.variables[id].name).map_or(0, |it| it.address)
                    }
                };
                let value =
                    target.wrapping_add_signed(held.addend).checked_shr(held.shift).unwrap_or(0);
                self.write(
                    start + held.offset,
                    &value.to_le_bytes()[..variable.ty.bytes().min(8) as usize],
                )?;
            }
        }
        Ok(())
    }
}

fn own_variables<'m, 't>(
    module: &'m Module<'t>,
) -> impl Iterator<Item = &'m ptx_parser::Variable<'t>> {
    let all = module.variables.iter();
    all.filter(|it| {
        matches!(it.space, Space::Global | Space::Const) && it.linkage != Linkage::Extern
    })
}

impl Open {
    /// Those that it owns.
    pub(super) fn variables(&self) -> impl Iterator<Item = Variable> {
        self.variables.values().copied().filter(|it| !(it.is_managed && self.is_copy))
    }

    fn parse(&self) -> Module<'_> {
        Module::parse(self.input.bytes()).expect("it was parsed when it was opened")
    }
}

fn kernel_named(module: &Module<'_>, symbol: &str) -> Option<FuncId> {
    let is_it = |&id: &FuncId| {
        module.functions[id].name == symbol && module.functions[id].kind == FunctionKind::Kernel
    };
    module.definitions().into_iter().find(is_it)
}

impl Kernel {
    /// `None` if the module has no such kernel.
    fn new(
        open: &Arc<Open>,
        symbol: &str,
        options: Options,
        first: KernelId,
    ) -> Result<Option<Self>, Error> {
        let text = open.input.bytes();
        let syntax = |error| Error::syntax(text, error);
        let module = Module::parse(text).map_err(syntax)?;
        let Some(id) = kernel_named(&module, symbol) else { return Ok(None) };
        let analysis = Analysis::new(&module, &options)?;
        let context = analysis.program.parse(id).map_err(syntax)?;
        let name = crate::names::Name::new(module.functions[id].name);
        let (launch, facts) = (analysis.launch(&context, &name), simt::Facts::default());
        let function = AnalysedFunction::new(&analysis, &context, name, &launch, &facts);
        let rows = resources::rows(&function);
        let needs = function.ladder(rows.registers.count(), rows.shared_memory).needs;

        let mut end = 0u32;
        let lay_out = |parameter: &Parameter| {
            let Parameter::Variable(id) = *parameter else { return None };
            let variable = context.variable(id);
            let (offset, bytes) =
                (end.next_multiple_of(variable.alignment.max(1)), variable.bytes? as u32);
            end = offset.saturating_add(bytes);
            Some(ParameterLayout { offset, bytes })
        };
        Ok(Some(Self {
            module: open.clone(),
            symbol: symbol.to_owned(),
            parameters: context.body.parameters.iter().filter_map(lay_out).collect(),
            tuning: module.functions[id].tuning.clone(),
            needs: Resources { threads: 1, shared_bytes: rows.shared_memory.static_bytes, ..needs },
            is_measured: rows.registers.measured.is_some(),
            local_bytes: rows.registers.stack_bytes.unwrap_or(0),
            target: module.target.sm,
            programs: BTreeMap::new(),
            first,
            record: Record::default(),
        }))
    }

    pub fn body(&self) -> Option<Body<'_>> {
        let module = self.module.parse();
        module.parse_body(kernel_named(&module, &self.symbol)?).ok()
    }

    pub(super) fn program(
        &mut self,
        cluster: Option<[u32; 3]>,
    ) -> Result<Arc<Program>, emulator::LoadError> {
        if let Some(program) = self.programs.get(&cluster) {
            return Ok(program.clone());
        }
        let module = self.module.parse();
        let id = kernel_named(&module, &self.symbol).ok_or(emulator::LoadError::NotAKernel)?;
        let address =
            |id: VarId| Some(self.module.variables.get(module.variables[id].name)?.address);
        let program =
            Arc::new(Program::linked(&module, id, Linked { address: &address, cluster })?);
        self.programs.insert(cluster, program.clone());
        Ok(program)
    }
}
