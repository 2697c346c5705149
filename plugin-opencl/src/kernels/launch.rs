//! One target region on one device: builds the variant that a launch needs, and enqueues it.

use super::entry::{Entry, Value};
use super::plan::{Choice, FittedSizes, Plan, Planner};
use super::{Scratch, SourceImage, program};
use crate::error::DriverResult;
use crate::lifetime;
use crate::memory::Memory;
use crate::owned::Owned;
use crate::queue::Queue;
use ompzc_loader::opencl_image::{self as format, ENTRY, GUARDED_ENTRY, Parameter, Shape, Variant};
use ompzc_plugin_api::{Argument, Error, ErrorKind, Launch, Result};
use opencl3::kernel::Kernel;
use parking_lot::Mutex;
use std::sync::{Arc, OnceLock};

pub struct SourceKernel {
    image: Arc<SourceImage>,
    tables: format::Kernel,
    /// One for each variant.
    built: Vec<OnceLock<Result<Built>>>,
}

struct Built {
    /// The plain entry, then the guarded one. The lock covers setting arguments and enqueuing.
    entries: Mutex<Vec<Entry>>,
    max_group: u64,
    fitted: Mutex<FittedSizes>,
}

impl SourceKernel {
    pub(super) fn new(image: &Arc<SourceImage>, tables: &format::Kernel) -> Self {
        let built = tables.variants.iter().map(|_| OnceLock::new()).collect();
        Self { image: Arc::clone(image), tables: tables.clone(), built }
    }

    /// # Safety
    /// See [`ompzc_plugin_api::Device::launch`].
    pub unsafe fn launch(
        &self,
        memory: &Memory,
        queue: &mut Queue,
        launch: &Launch<'_>,
    ) -> Result<()> {
        let (given, expected) = (launch.arguments.len(), self.tables.parameters.len());
        if given != expected {
            let why = format!("it takes {expected} arguments, and was given {given}");
            return Err(Error::new(ErrorKind::Failed, why));
        }
        let (machine, geometry) = (self.image.profile.machine, &launch.geometry);
        let choice = Choice::make(&self.tables, machine, geometry, launch.arguments);
        let (variant, built) = self.build(memory, choice.shape())?;
        let needs = variant.scratch.unwrap_or_default();
        let plan =
            Planner { kernel: &self.tables, machine, geometry, needs, max_group: built.max_group }
                .plan(choice, &mut built.fitted.lock());
        let hidden = self.hidden_values(memory, queue, variant, choice, &plan)?;

        let own = self.tables.parameters.iter().zip(launch.arguments);
        let own = own.map(|(kind, &argument)| match kind {
            Parameter::Pointer => Value::Pointer(argument),
            Parameter::Scalar => Value::Number(argument.value),
        });
        let values = own.chain(hidden.into_iter().flatten());

        let (mut entries, mut binding) = (built.entries.lock(), memory.binding());
        let mut ranges = plan.ranges.iter().flatten();
        for range in ranges.clone() {
            let entry = &mut entries[usize::from(range.guarded)];
            entry.set_arguments(&mut binding, memory.needs_offsets(), values.clone())?;
            entry.declare(&mut binding, variant.stored_pointers)?;
        }
        let (watched, mut event) = (machine.is_cpu && queue.poller.is_worthwhile, None);
        let started = binding.run(queue, |queue| {
            ranges.try_for_each(|range| {
                let entry = &mut entries[usize::from(range.guarded)];
                entry.enqueue(queue, range, watched).map(|it| event = it)
            })
        });
        // Running out of memory would invite another try, and part of the loop may have run.
        started.map_err(|cause| Error::new(ErrorKind::Failed, cause))?;
        queue.poller.event = event;
        Ok(())
    }

    fn build(&self, memory: &Memory, shape: Shape) -> Result<(&Variant, &Built)> {
        let missing =
            || Error::new(ErrorKind::Failed, format!("its {} variant is missing", shape.name()));
        let mut all = self.tables.variants.iter().zip(&self.built);
        let (variant, built) =
            all.find(|(variant, _)| variant.shape == shape).ok_or_else(missing)?;
        let built = built.get_or_init(|| {
            lifetime::check_compiler()?;
            let profile = &self.image.profile;
            let program = program::build(profile, memory, &self.image.tables.prelude, variant)?;
            let names =
                [ENTRY, GUARDED_ENTRY].into_iter().take(if shape == Shape::Flat { 2 } else { 1 });
            let (mut entries, mut max_group) = (Vec::new(), u64::MAX);
            for name in names {
                let entry = Owned::new(Kernel::create(&program, name).during("clCreateKernel")?);
                let limit = entry
                    .get_work_group_size(profile.device.id())
                    .during("clGetKernelWorkGroupInfo")?;
                max_group = max_group.min(limit as u64);
                entries.push(Entry::new(entry));
            }
            lifetime::watch_for_exit();
            Ok(Built { entries: Mutex::new(entries), max_group, fitted: Mutex::default() })
        });
        Ok((variant, built.as_ref().map_err(Clone::clone)?))
    }

    /// The parameters that follow the region's own.
    fn hidden_values(
        &self,
        memory: &Memory,
        queue: &mut Queue,
        variant: &Variant,
        choice: Choice,
        plan: &Plan,
    ) -> Result<[Option<Value>; 5]> {
        let pointer = |address| Value::Pointer(Argument { value: address, anchor: address });
        let lend = |needs| Scratch::lend(memory, queue, needs, plan.shares_bytes);
        let scratch = variant.scratch.map(lend).transpose()?;
        let extents = if let Choice::Flat(extents) = choice { Some(extents) } else { None };
        Ok([
            variant.uses_globals.then(|| pointer(self.image.globals_address)),
            scratch.map(pointer),
            scratch.map(|_| Value::Number(plan.arena_bytes)),
            extents.map(|extents| Value::Number(extents[0])),
            extents.map(|extents| Value::Number(extents[1])),
        ])
    }
}
