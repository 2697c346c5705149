//! Chooses each kernel's variants, and puts the image together.

use crate::analysis::calls::mentioned_by;
use crate::analysis::escapes::is_confined;
use crate::analysis::formulas::Term;
use crate::analysis::isolation::refused;
use crate::analysis::placement::Budget;
use crate::analysis::survey::Survey;
use crate::analysis::uniformity::runs_in_step;
use crate::analysis::variant::{Plan, parameter_kind};
use crate::explanation::{Rejection, notes};
use crate::frontend::clang::symbols::{CLOCK_READER, CONSTRUCTOR};
use crate::globals::Layout;
use crate::llvm::{Module, Value};
use crate::passes::{Draft, Dump, Lowering, Program, Target};
use crate::{Error, Refusal, Result, opencl_c};
use ompzc_loader::opencl_image::{
    Devices, Entries, Hidden, Image, Kernel, Shape, VERSION, Variant,
};
use ompzc_loader::symbols::entry_name;

const KIB: u64 = 1 << 10;

/// A CPU driver keeps a whole work-group's private memory on one thread's stack. A GPU interleaves
/// its work-items' private memory, which makes it faster than an arena, but reserves it for all that
/// can be resident. OpenCL 1.2 promises 32 KiB of local memory; half is for reductions.
fn budget(draft: &Draft, shape: Shape, devices: Devices) -> Budget {
    let private = match (devices, shape) {
        _ if draft.loops_over_threads => 512 * KIB,
        (Devices::Gpus, _) => 16 * KIB,
        (_, Shape::Solo) => 64 * KIB,
        (_, Shape::Flat) => 4 * KIB,
        _ => KIB,
    };
    let is_work_group = shape.has_threads() && !draft.loops_over_threads;
    Budget { private, local: is_work_group.then_some(16 * KIB - 256) }
}

/// A variant that is ready to print.
struct Candidate<'a> {
    draft: &'a Draft,
    shape: Shape,
    devices: Devices,
    plan: std::result::Result<Plan, Refusal>,
    /// To print instead if the vector code has something that OpenCL C lacks.
    scalar: Option<Module>,
}

impl<'a> Candidate<'a> {
    fn all_of(lowering: &'a Lowering) -> Vec<Self> {
        let Target { shape, is_for_cpu, .. } = lowering.target;
        let classes: &[Devices] = match shape {
            _ if is_for_cpu => &[Devices::Cpus],
            Shape::Solo | Shape::Spmd => &[Devices::Gpus],
            _ => &[Devices::Cpus, Devices::Gpus],
        };
        let make = |draft: &'a Draft, devices| Self {
            draft,
            shape,
            devices,
            plan: plan(draft, lowering.module, shape, devices),
            scalar: lowering.scalar,
        };
        lowering
            .drafts
            .iter()
            .flat_map(|draft| classes.iter().map(move |&it| make(draft, it)))
            .collect()
    }

    /// Why it cannot be used after all, in words for users.
    fn obstacle(&self) -> Option<&'static str> {
        let plan = self.plan.as_ref().ok()?;
        Some(match plan.shape {
            // No scratch block has room for an arena for every iteration.
            Shape::Flat if plan.scratch.is_some_and(|needs| needs.has_shares()) => {
                "each iteration has private arrays that are large, or whose size is known only at \
                 run time"
            }
            Shape::Flat if self.devices == Devices::Cpus && !runs_in_step(self.draft.entry) => {
                "its inner loops differ in length, so a driver gains nothing from taking several \
                 iterations at a time"
            }
            // A work-item that stopped would leave the others at a barrier.
            Shape::Spmd if plan.main.needs.stops && plan.main.has_barriers() => {
                "it has barriers, and may stop at an `assert` or the like; try -DNDEBUG"
            }
            _ => return None,
        })
    }

    fn print(
        &self,
        survey: &Survey,
        layout: &Layout,
    ) -> std::result::Result<Variant, Vec<Refusal>> {
        let first = self.plan.as_ref().map_err(|it| vec![it.clone()])?;
        self.print_plan(first, survey, layout).or_else(|refusals| {
            let second = plan(self.draft, self.scalar.ok_or(refusals)?, self.shape, self.devices);
            self.print_plan(&second.map_err(|it| vec![it])?, survey, layout)
        })
    }

    /// Its code as it was printed, with or without the vectors.
    fn printed_entry(&self, variants: &[Variant]) -> crate::llvm::Function {
        let has_vectors = variants.iter().any(|it| it.shape == self.shape && it.has_vectors);
        let scalar = self.scalar.and_then(|it| it.function(&self.draft.entry.name()));
        let was_vectorised = self.plan.as_ref().is_ok_and(|it| it.main.needs.has_vectors);
        scalar.filter(|_| was_vectorised && !has_vectors).unwrap_or(self.draft.entry)
    }

    fn print_plan(
        &self,
        plan: &Plan,
        survey: &Survey,
        layout: &Layout,
    ) -> std::result::Result<Variant, Vec<Refusal>> {
        let formula = |term: &Term| term.resolve(&|name| layout.offset_of(name));
        let extensions = plan.entries().flat_map(|entry| &entry.needs.extensions);
        let extensions: std::collections::BTreeSet<_> = extensions.collect();
        let entry = entry_name(&self.draft.name);
        Ok(Variant {
            shape: plan.shape,
            devices: self.devices,
            source: opencl_c::source(plan, layout, &Entries::of(entry.as_deref()))?,
            entry,
            hidden: plan.hidden.clone(),
            numbers_in_scratch: plan.numbers_in_scratch,
            extents: self.draft.extents.iter().map(formula).collect::<Option<_>>().ok_or_else(
                || {
                    let why =
                        "a loop's bound is not defined for the device; it needs `declare target`";
                    vec![Refusal::new(why)]
                },
            )?,
            threads: self.draft.threads.as_ref().and_then(formula),
            has_fixed_threads: plan.is_work_group(),
            loops_over_threads: plan.loops_over_threads,
            extensions: extensions.into_iter().map(|&name| name.into()).collect(),
            private_bytes: plan
                .entries()
                .map(|entry| entry.placement.private_bytes + opencl_c::check_bytes(plan, entry))
                .max()
                .unwrap_or(0),
            has_loops: survey.has_loops,
            has_vectors: plan.main.needs.has_vectors,
            uses_globals: plan.hidden.contains(&Hidden::Globals),
            stored_pointers: plan.follows_stored_pointers,
            fences: plan.main.needs.fences,
            reads_clock: plan.main.needs.reads_clock,
            fast_math: survey.is_fast_math == Some(true),
            scratch: plan.scratch,
            stack_bytes: self.draft.stack_bytes.as_ref().and_then(formula),
        })
    }
}

/// `module` is the draft's, or a copy of it.
fn plan(
    draft: &Draft,
    module: Module,
    shape: Shape,
    devices: Devices,
) -> std::result::Result<Plan, Refusal> {
    let find =
        |it: crate::llvm::Function| module.function(&it.name()).expect("a copy has the same names");
    let roots = (find(draft.entry), draft.finish.map(find));
    Plan::of(shape, roots, draft.extents.len() as u8, budget(draft, shape, devices))
}

pub fn image(program: &Program, dump: Dump<'_>) -> Result<Image> {
    let mut lower = |shape, is_for_cpu, is_wanted: &dyn Fn(&str, &Survey) -> bool| {
        // The host gives no bounds to the image's own kernels, so they share no code with checked ones.
        let is_checked =
            |name: &str| program.checks.is_some() && ![CONSTRUCTOR, CLOCK_READER].contains(&name);
        let mut lower = |checks_bounds| {
            let is_wanted =
                |name: &str, it: &_| is_checked(name) == checks_bounds && is_wanted(name, it);
            program.lower(Target { shape, is_for_cpu, checks_bounds }, is_wanted, dump)
        };
        Ok::<Vec<_>, Error>([lower(false)?, lower(true)?].into_iter().flatten().collect())
    };
    let lowerings = [
        lower(Shape::Solo, true, &|_, _| true)?,
        lower(Shape::Solo, false, &|_, it| !it.has_regions)?,
        lower(Shape::Flat, false, &|_, it| it.obstacle_to_flat().is_none())?,
        lower(Shape::Spmd, true, &|_, it| it.has_threads_on_cpu() && !it.needs_state_machine)?,
        lower(Shape::Spmd, false, &|_, it| it.has_regions && !it.needs_state_machine)?,
    ];
    let mut candidates: Vec<_> = lowerings.iter().flatten().flat_map(Candidate::all_of).collect();
    let mut rejections = Vec::new();
    let mut reject = |kernel: &String, shape, reason| {
        rejections.push(Rejection { kernel: kernel.clone(), shape, reason });
    };
    for Lowering { dropped, target, .. } in lowerings.iter().flatten() {
        dropped.iter().for_each(|(kernel, reason)| reject(kernel, target.shape, reason));
    }
    candidates
        .retain(|it| it.obstacle().map(|why| reject(&it.draft.name, it.shape, why)).is_none());

    let lacks_team = |name: &str, survey: &Survey| {
        let is_spmd = |it: &&Candidate<'_>| it.draft.name == name && it.shape == Shape::Spmd;
        let wanted = usize::from(survey.has_regions) + usize::from(survey.has_threads_on_cpu());
        candidates.iter().filter(is_spmd).count() < wanted
    };
    let group = lower(Shape::Group, false, &lacks_team)?;
    candidates.extend(group.iter().flat_map(Candidate::all_of));

    let layout = Layout::of(&used_by(program, &candidates), &program.exported)?;
    let (mut kernels, mut refused_regions) = (Vec::<Kernel>::new(), Vec::new());
    for (name, survey) in &program.kernels {
        let own = candidates.iter().filter(|each| each.draft.name == *name);
        let root = program.module.function(name).expect("a kernel has its function");
        match own.clone().map(|each| each.print(survey, &layout)).collect() {
            Ok(variants) => {
                let mut kernel = kernel(program, name, survey, variants);
                let on_cpu = own.clone().rfind(|it| it.scalar.is_some());
                let entry = on_cpu.map(|it| it.printed_entry(&kernel.variants));
                kernel.notes = notes((root, survey), &kernel.variants, &rejections, entry);
                kernel.confined = confined(kernel.parameters.len(), survey, own);
                kernels.push(kernel);
            }
            Err(refusals) if name == CONSTRUCTOR => {
                return Err(Error::Refused(Refusal::distinct(refusals)));
            }
            Err(refusals) => {
                refused_regions.push(refused(name, root, refusals, |it| {
                    program.exported.contains(&it.name())
                }));
            }
        }
    }
    let sources: Vec<_> =
        kernels.iter().flat_map(|it| &it.variants).map(|it| &*it.source).collect();
    Ok(Image {
        clang: None,
        version: VERSION,
        prelude: opencl_c::prelude(&sources),
        clock_reader: kernels.pop_if(|last| last.name == CLOCK_READER),
        constructor: kernels.pop_if(|last| last.name == CONSTRUCTOR),
        kernels,
        refused: refused_regions,
        globals: layout.table,
        checks: program.checks.as_ref().map(|it| it.borrow().tables.clone()),
    })
}

fn used_by(program: &Program, candidates: &[Candidate<'_>]) -> Vec<Value> {
    let exported =
        program.module.variables().into_iter().filter(|it| program.exported.contains(&it.name()));
    let mut roots: Vec<Value> = exported.map(|each| *each).collect();
    for Candidate { draft, scalar, .. } in candidates {
        for function in [draft.entry].into_iter().chain(draft.finish) {
            roots.extend(
                [*function]
                    .into_iter()
                    .chain(scalar.and_then(|it| it.function(&function.name())).map(|it| *it)),
            );
        }
    }
    mentioned_by(&roots)
}

/// Variants that came out alike for both classes of device become one.
fn kernel(program: &Program, name: &str, survey: &Survey, printed: Vec<Variant>) -> Kernel {
    let mut variants: Vec<Variant> = Vec::new();
    for variant in printed {
        match variants
            .iter_mut()
            .find(|it| it.shape == variant.shape && it.source == variant.source)
        {
            Some(twin) => twin.devices = Devices::All,
            // A GPU runs a region with threads as one thread only if the plugin is told to.
            None if variant.shape == Shape::Solo && survey.has_regions => {
                variants.push(Variant { devices: Devices::All, ..variant });
            }
            None => variants.push(variant),
        }
    }
    let root = program.module.function(name).expect("a kernel has its function");
    let parameters = root.parameters().into_iter().map(parameter_kind).collect();
    let parallelism = survey.parallelism;
    let descriptors = program.descriptors.get(name).cloned().unwrap_or_default();
    Kernel {
        name: name.into(),
        parameters,
        descriptors,
        parallelism,
        variants,
        ..Kernel::default()
    }
}

/// All variants do the same as the program sees it, so what one of them proves holds for all. The
/// others may pass a pointer between their threads through memory, within the launch. A program that
/// can tell its threads apart does less in a team of one, which therefore proves nothing.
fn confined<'a>(
    parameters: usize,
    survey: &Survey,
    candidates: impl Iterator<Item = &'a Candidate<'a>> + Clone,
) -> Vec<bool> {
    let needs_threads = survey.has_regions && survey.parallelism.observes_threads;
    let candidates = candidates.filter(|it| it.shape.has_threads() || !needs_threads);
    let proves = |candidate: &Candidate<'_>, place: usize| {
        let mut entries = [candidate.draft.entry].into_iter().chain(candidate.draft.finish);
        entries.all(|entry| entry.parameters().get(place).is_some_and(|&it| is_confined(it)))
    };
    (0..parameters).map(|place| candidates.clone().any(|each| proves(each, place))).collect()
}
