//! Chooses and applies the layouts of groups that have roots in common.
//!
//! They draw on the same shared memory, so they take turns, the worst conflict first.

use std::collections::{BTreeMap, BTreeSet};

use machine::BlockShape;
use ptx_parser::{FuncId, ParseError};
use rustc_hash::FxHashMap;
use simt::{Detail, Program, Site};
use ssa::Context;

use super::declare::{self, Declaration, Visibility};
use super::emit::Emitter;
use super::group::{Group, Member};
use super::offset::Offsets;
use super::plan::{End, Mapping, plan};
use super::report::{ArrayChange, KernelEffect};
use super::room::Room;
use super::search::{Choice, Search};
use super::survey::{Survey, shared_accesses};
use super::workload::{INSTRUCTION_WAVEFRONTS, Recorder, Workload};
use super::{Layout, TAG, advice, extents, overrun, report};
use crate::builder::Builder;
use crate::pipeline::{Input, Output};
use crate::{Pass, Place, Reason, Refusal};

/// What a change is taken to add to each execution of an access whose addresses are not known.
/// Most patterns lose nothing, but a stride of 31 words loses 31 to the padding that cures 32.
const UNKNOWN_WAVEFRONTS: f64 = 2.0;
/// What doubling an array costs besides occupancy, as a share of its wavefronts: it breaks ties.
const GROWTH_SHARE: f64 = 0.01;

/// The kernels of a component, and every device function.
pub struct Functions<'f> {
    program: &'f Program<'f>,
    kernels: FxHashMap<FuncId, Context<'f>>,
}

impl<'f> Functions<'f> {
    pub fn get(&self, id: FuncId) -> &Context<'f> {
        self.program.device_function(id).unwrap_or_else(|| &self.kernels[&id])
    }
}

/// What the guessed launches do to one group.
#[derive(Default)]
struct Observed {
    recorder: Recorder,
    executions: FxHashMap<Site, f64>,
    unknown: BTreeMap<Site, f64>,
    overrun: Option<Site>,
}

/// What must change in a member's declaration under any layout, and its name in each function.
struct Needs<'n> {
    alignments: Vec<u32>,
    moves: Vec<Option<u32>>,
    names: Vec<Vec<&'n str>>,
}

struct Component<'c> {
    input: &'c Input<'c>,
    surveys: &'c [Survey<'c>],
    functions: &'c Functions<'c>,
    rooms: BTreeMap<usize, Room<'c>>,
    extents: FxHashMap<FuncId, [u32; 3]>,
    builders: BTreeMap<FuncId, Builder<'c>>,
    changed_roots: BTreeSet<usize>,
    output: Output,
}

pub fn rewrite(
    input: &Input<'_>,
    surveys: &[Survey<'_>],
    groups: &[Group<'_>],
) -> Result<Output, ParseError> {
    let roots: BTreeSet<usize> =
        groups.iter().flat_map(|group| group.roots.iter().copied()).collect();
    let kernels = roots.iter().map(|&root| &surveys[root]).filter(|survey| survey.is_kernel);
    let kernels =
        kernels.map(|survey| Ok((survey.root, Context::parse(input.module, survey.root)?)));
    let functions =
        Functions { program: input.program, kernels: kernels.collect::<Result<_, _>>()? };
    let room = |&root: &usize| (root, Room::new(&surveys[root], functions.get(surveys[root].root)));
    let mut component = Component {
        input,
        surveys,
        functions: &functions,
        rooms: roots.iter().map(room).collect(),
        extents: FxHashMap::default(),
        builders: BTreeMap::new(),
        changed_roots: BTreeSet::new(),
        output: Output::default(),
    };
    let mut observed: Vec<_> = groups.iter().map(|group| (group, Observed::default())).collect();
    for &root in &roots {
        component.bound_blocks(&surveys[root]);
        component.observe(root, &mut observed);
    }
    observed.sort_by(|a, b| b.0.excess().total_cmp(&a.0.excess()));
    for (group, observed) in observed {
        let changes = component.change(group, observed);
        let outcome = |index: usize| {
            changes.as_ref().map(|changes| changes[index].clone()).map_err(Refusal::clone)
        };
        component.output.report.arrays.extend(report::of_group(input, surveys, group, outcome));
    }
    Ok(component.finish())
}

impl<'c> Component<'c> {
    fn pinned(&self, survey: &Survey<'_>) -> Option<BlockShape> {
        survey
            .launch
            .as_ref()
            .filter(|_| self.input.options.pin_block && survey.can_pin)
            .map(|launch| launch.shape)
    }

    /// A function that accesses a group runs under none but the group's roots.
    fn bound_blocks(&mut self, survey: &Survey<'_>) {
        let of_launch = extents::of_launch(self.functions.get(survey.root), self.pinned(survey));
        for &function in &survey.functions {
            let is_kernel = survey.is_kernel && function == survey.root;
            let own = if is_kernel {
                extents::narrowed(self.functions, survey, of_launch)
            } else {
                of_launch
            };
            let all = self.extents.entry(function).or_insert(own);
            *all = [0, 1, 2].map(|axis| all[axis].max(own[axis]));
        }
    }

    fn observe(&self, root: usize, groups: &mut [(&Group<'_>, Observed)]) {
        let survey = &self.surveys[root];
        let Some(launch) = &survey.launch else { return };
        let detail = Detail { samples: true, ..Detail::default() };
        let facts =
            simt::analyze(self.input.program, self.functions.get(survey.root), launch, detail);
        let overrun = overrun::first(self.functions, survey, &facts);
        for (group, observed) in groups.iter_mut().filter(|(group, _)| group.roots.contains(&root))
        {
            observed.overrun = observed.overrun.or(overrun);
            for (site, access) in
                shared_accesses(&facts).filter(|(site, _)| group.accesses.contains_key(site))
            {
                let executions = access.costs.totals.executions;
                let unsampled =
                    executions - access.samples.iter().map(|sample| sample.weight).sum::<f64>();
                observed.recorder.record(access);
                *observed.executions.entry(site).or_default() += executions;
                if unsampled > 1e-6 * executions {
                    *observed.unknown.entry(site).or_default() += unsampled;
                }
            }
        }
    }

    fn refusal(&self, reason: Reason, site: Site) -> Refusal {
        let context = self.functions.get(site.function);
        Refusal { reason, place: Place::of(context, context.inst(site.inst)) }
    }

    fn offsets(&self, group: &Group<'_>) -> Vec<Offsets<'c>> {
        let functions: BTreeSet<FuncId> = group.accesses.keys().map(|site| site.function).collect();
        let of_function = |function: FuncId| {
            let is_address = |value| {
                let holds = |&root: &usize| {
                    self.surveys[root]
                        .provenance
                        .addresses
                        .binary_search(&(function, value))
                        .is_ok()
                };
                group.roots.iter().any(holds)
            };
            Offsets::new(self.functions.get(function), group, self.extents[&function], &is_address)
        };
        functions.into_iter().map(of_function).collect()
    }

    fn needs<'g>(
        &self,
        group: &Group<'g>,
        functions: &[Offsets<'g>],
    ) -> Result<Needs<'g>, Refusal> {
        let can_move = |member: &Member<'_>| {
            let allows = |root| self.rooms[root].allows_moving(&|key| key == member.array.key);
            !member.array.is_dynamic()
                && member.array.is_declared_alone(self.input.module)
                && member.roots.iter().all(allows)
        };
        let mut needs = Needs {
            alignments: group
                .members
                .iter()
                .map(|member| member.array.variable.alignment)
                .collect(),
            moves: vec![None; group.members.len()],
            names: Vec::new(),
        };
        for offsets in functions {
            let context = offsets.context;
            let mut names = vec![""; group.members.len()];
            let mut spots: Vec<_> = offsets.spots.iter().collect();
            spots.sort_by_key(|spot| spot.inst);
            for (spot, index) in spots
                .into_iter()
                .flat_map(|spot| spot.members.iter().map(move |&index| (spot, index)))
            {
                let (member, width_bytes) = (&group.members[index], spot.access.width_bytes);
                let refuse = |reason| {
                    Err(self.refusal(reason, Site { function: context.id(), inst: spot.inst }))
                };
                // The address is a multiple of the width. The offset is one only if the base is.
                if width_bytes > member.array.variable.alignment {
                    let is_proved = spot.bits.trailing_zeros() >= width_bytes.ilog2();
                    let is_raised = width_bytes <= needs.alignments[index];
                    if !(is_proved
                        && (is_raised || self.input.options.runs(Pass::Align) && can_move(member)))
                    {
                        return refuse(Reason::Underaligned);
                    }
                    needs.alignments[index] = needs.alignments[index].max(width_bytes);
                }
                if !names[index].is_empty() {
                    continue;
                }
                names[index] = match declare::visibility(
                    context,
                    member.array,
                    context.inst(spot.inst).span().start,
                ) {
                    Visibility::Named(name) => name,
                    Visibility::AfterMoving if !member.has_namesake && can_move(member) => {
                        let owner = member
                            .array
                            .id
                            .owner
                            .map(|owner| self.input.module.functions[owner].span.start);
                        let places =
                            [Some(context.function().span.start), owner, needs.moves[index]];
                        needs.moves[index] = places.into_iter().flatten().min();
                        member.array.variable.name
                    }
                    _ => return refuse(Reason::NameHidden),
                };
            }
            needs.names.push(names);
        }
        Ok(needs)
    }

    /// `None` if there is no room for the layout.
    fn mapping(&self, group: &Group<'_>, layout: Layout) -> Option<Mapping> {
        let has_room = || {
            group
                .roots
                .iter()
                .all(|root| self.rooms[root].allows(group, &|bytes| layout.size_for(bytes)))
        };
        let smallest = group.members.iter().filter_map(|member| member.array.variable.bytes).min();
        let end = match (layout, smallest) {
            (Layout::Swizzle { .. }, None) => End::AtDynamicSize,
            (_, Some(_)) if has_room() => End::Nowhere,
            (Layout::Swizzle { .. }, Some(bytes)) => End::AtSize(bytes.min(1 << 30) as u32),
            (Layout::Pad { .. }, _) => return None,
        };
        Some(Mapping { layout, end })
    }

    /// Warps on an SM before and after, for each kernel.
    fn occupancies(&self, group: &Group<'_>, mapping: Mapping) -> Vec<(usize, [u32; 2])> {
        let of_root = |&root: &usize| {
            let warps = |resize: &dyn Fn(u64) -> u64| {
                self.rooms[&root].warps_per_sm(self.input.arch, group, resize)
            };
            Some((root, [warps(&|bytes| bytes)?, warps(&|bytes| mapping.size_for(bytes))?]))
        };
        group.roots.iter().filter_map(of_root).collect()
    }

    fn choose(
        &self,
        group: &Group<'_>,
        functions: &[Offsets<'_>],
        workload: &Workload,
        executions: &FxHashMap<Site, f64>,
        unknown: f64,
    ) -> Result<Choice, Reason> {
        let size_bytes = group
            .members
            .iter()
            .filter_map(|member| member.array.variable.bytes)
            .max()
            .map(|bytes| bytes.min(1 << 32));
        let price = |layout: Layout, cost_before: f64| {
            let mapping = self.mapping(group, layout)?;
            let mut instructions = 0.0;
            for offsets in functions {
                for (spot, step) in offsets.spots.iter().zip(plan(offsets, mapping)) {
                    let runs =
                        executions.get(&Site { function: offsets.context.id(), inst: spot.inst });
                    instructions +=
                        runs.map_or(0.0, |runs| runs * step.machine_instructions(spot, mapping));
                }
            }
            let lost = |(_, [before, after]): (usize, [u32; 2])| {
                1.0 - f64::from(after) / f64::from(before.max(1))
            };
            let lost_warps = self
                .occupancies(group, mapping)
                .into_iter()
                .filter(|(_, [before, after])| after < before)
                .map(lost)
                .fold(0.0, f64::max);
            let growth = size_bytes
                .map_or(0.0, |bytes| (mapping.size_for(bytes) - bytes) as f64 / bytes as f64);
            Some(
                INSTRUCTION_WAVEFRONTS * instructions
                    + cost_before * (lost_warps + GROWTH_SHARE * growth),
            )
        };
        let widest_bytes =
            group.accesses.values().map(|found| found.access.width_bytes).fold(1, u32::max);
        let fixed_price = UNKNOWN_WAVEFRONTS * unknown;
        Search {
            workload,
            options: self.input.options,
            widest_bytes,
            size_bytes,
            fixed_price,
            price: &price,
        }
        .best()
    }

    /// One change for each member.
    fn change(
        &mut self,
        group: &Group<'c>,
        observed: Observed,
    ) -> Result<Vec<ArrayChange>, Refusal> {
        let module = self.input.module;
        if let Some(site) = observed.overrun {
            return Err(self.refusal(Reason::Overrun, site));
        }
        let functions = self.offsets(group);
        let needs = self.needs(group, &functions)?;
        let workload = observed.recorder.finish();
        let choice = self.choose(
            group,
            &functions,
            &workload,
            &observed.executions,
            observed.unknown.values().sum(),
        );
        let Choice { layout, before, after } = choice
            .map_err(|reason| Refusal { reason, place: group.members[0].array.place(module) })?;
        let mapping = self.mapping(group, layout).expect("the layout was priced");

        let mut instructions = [0; 2];
        for (offsets, names) in functions.iter().zip(&needs.names) {
            let context = offsets.context;
            let builder =
                self.builders.entry(context.id()).or_insert_with(|| Builder::new(context, TAG));
            let added =
                Emitter { builder, offsets, group, names, mapping }.emit(&plan(offsets, mapping));
            instructions = [
                instructions[0] + context.body.len(),
                instructions[1] + context.body.len() + added,
            ];
        }
        let effect = |(root, warps_per_sm): (usize, [u32; 2])| {
            let survey = &self.surveys[root];
            let (name, pinned) =
                (module.functions[survey.root].name.into(), self.pinned(survey).is_some());
            Some(KernelEffect { name, block: survey.launch.as_ref()?.shape, pinned, warps_per_sm })
        };
        let kernels: Vec<_> =
            self.occupancies(group, mapping).into_iter().filter_map(effect).collect();
        let advice = advice::for_source(
            layout,
            &functions,
            workload.sample(64).lane_strides().first().copied(),
        );
        let mut changes = Vec::new();
        for (index, member) in group.members.iter().enumerate() {
            let (bytes, alignment) = (
                member.array.variable.bytes.map(|bytes| mapping.size_for(bytes)),
                needs.alignments[index],
            );
            if let Some(bytes) = bytes {
                let declaration = Declaration { bytes, alignment, moved_to: needs.moves[index] };
                declare::redeclare(module, member.array, &declaration, &mut self.output.edits);
            }
            // The samples may weigh loops a little differently, so they only give the proportions.
            let scaled = |figure: f64, after: f64, before: f64| {
                if before > 0.0 { figure * after / before } else { figure }
            };
            changes.push(ArrayChange {
                layout,
                bytes,
                alignment,
                wavefronts: scaled(
                    member.wavefronts.actual,
                    after.machine.actual,
                    before.machine.actual,
                ),
                excess_wavefronts: scaled(
                    member.wavefronts.excess(),
                    after.machine.excess(),
                    before.machine.excess(),
                ),
                instructions,
                unknown_accesses: observed.unknown.len(),
                kernels: kernels.clone(),
                advice: advice.clone(),
            });
        }
        for root in &group.roots {
            self.rooms
                .get_mut(root)
                .expect("every root has a room")
                .resize(group, &|bytes| mapping.size_for(bytes));
        }
        self.changed_roots.extend(&group.roots);
        Ok(changes)
    }

    fn finish(mut self) -> Output {
        let module = self.input.module;
        for survey in self.changed_roots.iter().map(|&root| &self.surveys[root]) {
            if let Some(shape) = self.pinned(survey) {
                declare::pin(module, &module.functions[survey.root], shape, &mut self.output.edits);
            }
        }
        self.builders.into_values().for_each(|builder| self.output.edits.append(builder.finish()));
        self.output
    }
}
