//! One target region on one device: plans a launch, builds the variant that it needs, and enqueues it.

use super::built::{Builds, Built, Recipe};
use super::entry::{Passing, Value};
use super::image::SourceImage;
use super::inputs::LaunchInputs;
use super::plan::{Choice, Flat, Forced, Layout, Plan, Range, Request, Teams};
use crate::error::{not_retryable, warn};
use crate::memory::{Binding, Memory};
use crate::queue::Queue;
use ompzc_loader::opencl_image::{Hidden, Kernel, Parameter, Variant, scratch::Needs};
use ompzc_plugin_api::{Argument, Error, ErrorKind, Geometry, Launch, Result};
use parking_lot::Mutex;
use std::ptr::null_mut;
use std::sync::{Arc, Once};

/// Where an image keeps a kernel's tables.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Constructor,
    ClockReader,
    Region(usize),
}

impl Place {
    fn within(self, image: &SourceImage) -> Option<&Kernel> {
        match self {
            Self::Constructor => image.tables.constructor.as_ref(),
            Self::ClockReader => image.tables.clock_reader.as_ref(),
            Self::Region(index) => image.tables.kernels.get(index),
        }
    }
}

pub struct SourceKernel {
    image: Arc<SourceImage>,
    place: Place,
    forced: Forced,
    /// Done once a launch has not got what is forced.
    has_warned: Once,
    /// One for each variant. A lock covers building, setting arguments and enqueuing.
    builds: Vec<Mutex<Builds>>,
}

impl SourceKernel {
    pub fn find(image: &Arc<SourceImage>, name: &str) -> Result<Self> {
        let missing = || match image.tables.refused.iter().find(|it| it.name == name) {
            Some(region) => Error::new(ErrorKind::Unsupported, region.summary()),
            None => Error::new(ErrorKind::Failed, format!("the opencl image has no kernel {name}")),
        };
        let index = image.tables.kernels.iter().position(|kernel| kernel.name == name);
        index.and_then(|index| Self::new(image, Place::Region(index))).ok_or_else(missing)
    }

    pub(super) fn new(image: &Arc<SourceImage>, place: Place) -> Option<Self> {
        let builds = place.within(image)?.variants.iter().map(|_| Mutex::default()).collect();
        let forced =
            if let Place::Region(index) = place { image.forced[index] } else { Forced::default() };
        Some(Self { image: Arc::clone(image), place, forced, has_warned: Once::new(), builds })
    }

    /// Runs one of the image's own kernels, as one team.
    pub(super) fn launch_alone(&self, memory: &Memory, queue: &mut Queue) -> Result<()> {
        let launch =
            Launch { arguments: &[], geometry: Geometry { teams: -1, ..Geometry::default() } };
        // SAFETY: there are no arguments, and the driver keeps a kernel until it has run.
        unsafe { self.launch(memory, queue, &launch) }
    }

    /// # Safety
    /// See [`ompzc_plugin_api::Device::launch`].
    pub unsafe fn launch(
        &self,
        memory: &Memory,
        queue: &mut Queue,
        launch: &Launch<'_>,
    ) -> Result<()> {
        let start = |mut run: Run<'_>, request: &Request| {
            let recipe = run.recipe;
            let binding = run.set_arguments(launch.arguments)?;
            warn_of_moved_arguments(recipe, launch.arguments, &binding);
            run.enqueue(binding, request.is_brief(recipe.variant))
        };
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.planned(memory, queue, launch, start) }
    }

    /// # Safety
    /// As for [`Self::launch`].
    pub unsafe fn layout(
        &self,
        memory: &Memory,
        queue: &mut Queue,
        launch: &Launch<'_>,
    ) -> Result<ompzc_plugin_api::Layout> {
        let describe = |Run { recipe, plan, .. }: Run<'_>, _: &Request| {
            let (teams, threads) = plan.teams_and_threads();
            Ok(ompzc_plugin_api::Layout { shape: recipe.variant.shape.name(), teams, threads })
        };
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.planned(memory, queue, launch, describe) }
    }

    /// Chooses a variant, builds it and plans its launch, and gives that to `then`.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    unsafe fn planned<T>(
        &self,
        memory: &Memory,
        queue: &mut Queue,
        launch: &Launch<'_>,
        then: impl FnOnce(Run<'_>, &Request) -> Result<T>,
    ) -> Result<T> {
        let (image, machine) = (&*self.image, &self.image.profile.machine);
        let missing = || Error::new(ErrorKind::Failed, "the image has no variant for this device");
        let kernel = self.place.within(image).ok_or_else(missing)?;
        let has_table = image.tables.checks.is_some() && matches!(self.place, Place::Region(_));
        let (given, expected) =
            (launch.arguments.len(), kernel.parameters.len() + usize::from(has_table));
        if given != expected {
            let why = format!("it takes {expected} arguments, and was given {given}");
            return Err(Error::new(ErrorKind::Failed, why));
        }
        let request = Request::new(&launch.geometry, image.settings, kernel, machine)
            .forcing(self.forced, &launch.geometry);
        // SAFETY: the formulas are this kernel's, and the caller vouches for its arguments.
        let mut inputs = unsafe {
            LaunchInputs::new(memory, queue.commands(), launch.arguments, image.globals_address)
        };
        let choice = Choice::make(kernel, machine, &request, |it, need| inputs.evaluate(it, need));
        inputs.into_outcome()?;
        let choice = choice.ok_or_else(missing)?;

        let recipe = Recipe { image, memory, kernel, variant: &kernel.variants[choice.variant] };
        let needs_clock = recipe.variant.reads_clock && matches!(self.place, Place::Region(_));
        if needs_clock && image.seconds_per_tick.get().is_none() {
            let why = "it calls omp_get_wtime, and this device's driver offers kernels no clock";
            return Err(Error::new(ErrorKind::Unsupported, why));
        }
        let mut builds = self.builds[choice.variant].lock();
        let (built, plan) = build_and_plan(recipe, &mut builds, &request, choice.layout)?;
        if self.forced != Forced::default() {
            self.warn_unless_as_forced(recipe, &plan);
        }
        queue.commands().restart_timing();
        then(Run { recipe, built, plan, queue }, &request)
    }

    #[cold]
    fn warn_unless_as_forced(&self, Recipe { kernel, variant, .. }: Recipe<'_>, plan: &Plan) {
        let (forced, shape, (teams, threads)) =
            (self.forced, variant.shape, plan.teams_and_threads());
        let is_met = forced.shape.is_none_or(|it| it == shape)
            && forced.teams.is_none_or(|it| it == teams)
            && forced.threads.is_none_or(|it| it == threads);
        if !is_met {
            self.has_warned.call_once(|| {
                warn(format_args!(
                    "OMPZC_LAUNCH: a launch of {} has shape={} teams={teams} threads={threads}, the \
                     nearest that its construct, its loop and the device allow",
                    kernel.name,
                    shape.name()
                ));
            });
        }
    }
}

fn build_and_plan<'a>(
    recipe: Recipe<'_>,
    builds: &'a mut Builds,
    request: &Request,
    layout: Layout,
) -> Result<(&'a mut Built, Plan)> {
    let (machine, variant) = (&recipe.image.profile.machine, recipe.variant);
    match layout {
        Layout::Flat(extents) => {
            let built = builds.get(recipe, 1)?;
            let flat = Flat { machine, variant, extents, max_group: built.max_group };
            let plan = match request.forced.threads {
                Some(size) => flat.plan_with_group(size),
                None => flat.plan(&mut built.fitted),
            };
            Ok((built, plan))
        }
        Layout::Teams { num_threads, stack_bytes } => {
            let wants = recipe.kernel.parallelism;
            let teams = Teams { machine, variant, wants, request, num_threads, stack_bytes };
            let built = builds.get(recipe, teams.threads())?;
            let plan = teams.plan(built.max_group, built.max_finish());
            warn_of_shortfalls(&recipe.kernel.name, &teams, &plan);
            Ok((built, plan))
        }
    }
}

/// Says, once for each cause, that a launch may not do what its program counts on.
fn warn_of_shortfalls(name: &str, teams: &Teams<'_>, plan: &Plan) {
    static FEWER_THREADS: Once = Once::new();
    static NO_FENCE: Once = Once::new();
    let given = plan.threads;
    if teams.variant.shape.has_threads()
        && teams.wants.observes_threads
        && let Some(asked) = teams.asked_threads().filter(|&asked| asked > given)
    {
        FEWER_THREADS.call_once(|| {
            warn(format_args!(
                "the kernel {name} asks for {asked} threads in a team and gets {given}, the most \
                 that it can have on this device; it should take the count from omp_get_num_threads()"
            ));
        });
    }
    if teams.machine.lacks_fence_for(teams.variant) && plan.main_groups() > 1 {
        NO_FENCE.call_once(|| {
            warn(format_args!(
                "the teams of the kernel {name} pass data to each other, and the device has no \
                 fence of device scope, so they may read stale values; without num_teams and \
                 OMP_NUM_TEAMS it runs as one work-group, which is safe"
            ));
        });
    }
}

fn warn_of_moved_arguments(
    Recipe { kernel, variant, .. }: Recipe<'_>,
    arguments: &[Argument],
    binding: &Binding<'_>,
) {
    static MOVED: Once = Once::new();
    let mut arguments = arguments.iter().take(kernel.parameters.len()).enumerate();
    let may_notice = |place| variant.stored_pointers || !kernel.confines(place);
    if arguments.any(|(place, &argument)| binding.moves(argument) && may_notice(place)) {
        MOVED.call_once(|| {
            warn(format_args!(
                "the kernel {} works on a copy of a block from llvm_omp_target_alloc_host, so any \
                 address of it that the kernel keeps or finds in memory is wrong; use llvm_omp_target_alloc_shared",
                kernel.name
            ));
        });
    }
}

/// A launch that has been planned.
struct Run<'a> {
    recipe: Recipe<'a>,
    built: &'a mut Built,
    plan: Plan,
    queue: &'a mut Queue,
}

impl<'a> Run<'a> {
    fn set_arguments(&mut self, arguments: &[Argument]) -> Result<Binding<'a>> {
        let (Recipe { image, memory, kernel, variant }, plan) = (self.recipe, &self.plan);
        let bytes = |needs: Needs| needs.block_bytes(plan.teams, plan.threads, plan.arena_bytes);
        let scratch = variant.scratch.map_or(Ok(0), |it| self.queue.scratch(it, bytes(it)))?;

        let own = kernel.parameters.iter().zip(arguments).map(|(kind, &argument)| match kind {
            Parameter::Pointer => Value::Pointer(argument),
            Parameter::Scalar => Value::Number(argument.value),
        });
        let table = arguments.get(kernel.parameters.len()).map_or(0, |it| it.value);
        let values = own.chain(hidden_values(variant, plan, image.globals_address, scratch, table));

        let mut numbers = variant.numbers_in_scratch.then(Vec::new);
        let mut binding = Binding::new(memory, variant.stored_pointers)?;
        for range in plan.ranges.iter().flatten() {
            let passing = match &mut numbers {
                Some(numbers) => Passing::Apart(numbers),
                None if memory.needs_offsets() => Passing::WithOffsets,
                None => Passing::Plain,
            };
            let entry = self.built.entry(range.stage)?;
            entry.set_arguments(&mut binding, passing, values.clone())?;
            entry.declare(&binding)?;
        }
        if let Some(numbers) = numbers {
            let room = variant.scratch.map_or(0, |needs| needs.numbers_bytes);
            if size_of_val(numbers.as_slice()) as u64 > room {
                let why = "its numbers do not fit the place that the image gives them";
                return Err(Error::new(ErrorKind::BadImage, why));
            }
            // SAFETY: this is the block from above, with that much room.
            unsafe { self.queue.stage(scratch, numbers) }?;
        }
        Ok(binding)
    }

    fn enqueue(self, binding: Binding<'_>, is_brief: bool) -> Result<()> {
        let (profile, context) = (&self.recipe.image.profile, self.recipe.memory.context()?);
        // Where the waiting thread is a worker, polling would take a core from the kernel.
        let can_spare_core = !profile.caller_works || self.plan.main_groups() == 1;
        let may_poll = profile.machine.is_cpu && can_spare_core;
        let kernels = |queue, last_event| {
            let mut enqueue =
                |part: Range, event| self.built.entry(part.stage)?.enqueue(queue, &part, event);
            // Each part waits here until it is known not to be the last.
            let mut held = None;
            for range in self.plan.ranges.iter().flatten() {
                range.parts().try_for_each(|part| {
                    held.replace(part).map_or(Ok(()), |earlier| enqueue(earlier, null_mut()))
                })?;
            }
            held.map_or(Ok(()), |last| enqueue(last, last_event))
        };
        let (started, lease) = binding.run(self.queue.commands(), |queue| {
            match profile.caller_works && is_brief && queue.can_run_here() {
                true => queue.run_here(context, kernels),
                false => queue.enqueue_kernels(context, may_poll, kernels),
            }
        });
        self.queue.hold(lease);
        // Part of the loop may have run.
        started.map_err(not_retryable)
    }
}

/// The parameters that follow the region's own.
fn hidden_values(
    variant: &Variant,
    plan: &Plan,
    globals: u64,
    scratch: u64,
    table: u64,
) -> impl Iterator<Item = Value> + Clone {
    let pointer = |address| Value::Pointer(Argument { value: address, anchor: address });
    variant.hidden.iter().map(move |hidden| match *hidden {
        Hidden::Globals => pointer(globals),
        Hidden::Scratch => pointer(scratch),
        Hidden::Bounds => pointer(table),
        Hidden::ScratchBytes => {
            let needs = variant.scratch.unwrap_or_default();
            Value::Number(needs.block_bytes(plan.teams, plan.threads, plan.arena_bytes))
        }
        Hidden::SharesAt => {
            Value::Number(variant.scratch.unwrap_or_default().shares_at(plan.teams))
        }
        Hidden::ArenaBytes => Value::Number(plan.arena_bytes),
        Hidden::Teams => Value::Number(plan.teams),
        Hidden::Threads => Value::Number(plan.threads),
        Hidden::Extent(side) => Value::Number(*plan.extents.get(usize::from(side)).unwrap_or(&1)),
    })
}
