//! One construct on its way through a device: what is queued between one wait and the next.
//!
//! A submission plans under the state's lock, marks the entries that it will copy busy, and queues
//! its work unlocked. It never waits for that work itself. The executor does, and then resumes it.

use super::bounds::Bounds;
use super::context::Device;
use super::descriptors;
use super::exclusive::Exclusion;
use super::inspection::{self, checkpoint};
use super::kernel::LoadedKernel;
use super::lock::MutexGuard;
use super::queue::Queue;
use super::region::{Region, gather_arguments, pass_by_address, warn_of_split};
use super::state::{Locked, State};
use super::workspace::{Queues, Workspace};
use super::{imports, memory, private};
use crate::base::address::{DeviceAddr, HostAddr};
use crate::base::error::Result;
use crate::base::source::Location;
use crate::mapping::{
    Construct, MapFlags, MapItem, Owner, Plan, Role, Rules, TransferReason, Translation,
};
use crate::os::{libomp, lifecycle};
use crate::pool::Block;
use crate::trace::{self, Checkpoint, Event, Lifetime, Needs, Origin};
use hashbrown::HashMap;
use ompzc_plugin_api::{Capabilities, Geometry, ImageKind, client};

/// Where a copy is a plain `memcpy`, this much costs less than taking the lock a second time.
const LOCKED_COPY_BYTES: u64 = 16 << 10;
/// A deferred construct has to copy its data twice, which pays up to about this much.
const DEFERRED_COPY_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy)]
pub enum Action {
    /// `id` is the address by which the host names the kernel.
    Region {
        id: HostAddr,
        geometry: Geometry,
        /// A native kernel takes its arguments so.
        by_address: bool,
    },
    EnterData,
    ExitData,
    Update(TransferReason),
}

impl Action {
    #[inline]
    pub fn construct(self) -> Construct {
        match self {
            Self::Region { .. } => Construct::Target,
            Self::EnterData => Construct::EnterData,
            Self::ExitData => Construct::ExitData,
            Self::Update(_) => Construct::Update,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Request {
    pub action: Action,
    pub location: Location,
    pub nowait: bool,
}

/// What a submission does when the work that it has queued has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Launch,
    ExitRegion,
    Complete,
    Nothing,
}

/// Its unsafe methods all rely on the promise made to [`Submission::start`]. Calls between the steps
/// would be a good part of a warm construct's cost, hence the forced inlining.
pub(super) struct Submission {
    pub device: &'static Device,
    pub origin: Origin,
    pub owner: Owner,
    /// The size of the blocks that it has allocated for new entries.
    pub allocated_bytes: u64,
    construct: Construct,
    next: Next,
    /// When it began, if it is observed.
    began: Option<u64>,
    /// The work that it queued last is in the backlog, and is not waited for.
    is_deferred: bool,
    has_busy_entries: bool,
    region: Option<Region>,
    private_block: Option<Block>,
    /// The region's copies in, its kernel and its copies out are queued together.
    is_pipelined: bool,
    /// Some entries are busy only for copies in, which this event, if any, ends.
    uploads: Option<Option<client::Event>>,
}

impl Submission {
    /// Every call on it must get the same workspace, whose items are the construct's.
    #[inline(always)]
    pub fn new(device: &'static Device, request: &Request, work: &mut Workspace) -> Result<Self> {
        let (origin, construct) = (device.origin(request.location), request.action.construct());
        let began = trace::needs(Needs::STEPS).then(|| {
            let (nowait, items) = (request.nowait, &work.items);
            trace::announce(&Event::Construct { origin, construct, nowait, items });
            trace::now()
        });
        Ok(Self {
            device,
            origin,
            owner: work.queues.to(device)?.owner,
            allocated_bytes: 0,
            construct,
            next: Next::Nothing,
            began,
            is_deferred: false,
            has_busy_entries: false,
            region: None,
            private_block: None,
            is_pipelined: false,
            uploads: None,
        })
    }

    /// # Safety
    /// The items describe the program's data, which is valid until the submission is done. For a
    /// region they are the ones that its kernel was compiled for.
    #[inline(always)]
    pub unsafe fn start(&mut self, request: &Request, work: &mut Workspace) -> Result<()> {
        match request.action {
            // SAFETY: the caller promises the items.
            Action::Region { id, geometry, by_address } => unsafe {
                self.enter_region(id, (geometry, by_address), request.nowait, work)
            },
            // SAFETY: the caller promises the items.
            action => unsafe { self.start_data(action, work) },
        }
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.next == Next::Nothing
    }

    #[inline]
    pub fn is_deferred(&self) -> bool {
        self.is_deferred
    }

    /// The kernel that it has just queued, if any.
    pub fn running_kernel(&self) -> Option<&LoadedKernel> {
        self.region.as_ref().filter(|_| self.next == Next::ExitRegion).map(|region| &*region.kernel)
    }

    /// Whether its task may be left unfinished now. libomp destroys a task's firstprivate variables
    /// each time that it puts the task aside, so one that has any keeps its thread.
    pub fn can_be_suspended(&self) -> bool {
        self.next != Next::Launch && self.private_block.is_none() && !trace::needs(Needs::WAITS)
    }

    /// # Safety
    /// The work that it queued last has ended, or is deferred.
    #[inline(always)]
    pub unsafe fn resume(&mut self, work: &mut Workspace) -> Result<()> {
        self.is_deferred = false;
        match self.next {
            Next::Launch => {
                self.end_busy(&mut self.device.state.lock(), &work.plan);
                // SAFETY: the caller of `start` promised the items.
                unsafe { self.launch(false, work) }
            }
            // SAFETY: the caller of `start` promised the items.
            Next::ExitRegion => unsafe { self.exit_region(work) },
            Next::Complete => {
                self.complete(self.device.state.lock(), work);
                Ok(())
            }
            Next::Nothing => Ok(()),
        }
    }

    /// Waits for the copies in of a pipelined region, and frees the entries that are busy only for
    /// those. Returns false if there are none.
    pub fn free_uploaded(&mut self, work: &Workspace) -> Result<bool> {
        if !self.wait_for_uploads()? {
            return Ok(false);
        }
        self.device.state.lock().table.clear_uploaded(&work.plan, self.owner);
        self.device.changed.notify_all();
        Ok(true)
    }

    #[inline(always)]
    fn wait_for_uploads(&mut self) -> Result<bool> {
        let Some(event) = self.uploads.take() else { return Ok(false) };
        let outcome = event.map_or(Ok(()), |event| event.wait());
        outcome.map(|()| true).map_err(|it| self.origin.device.failure("finish its work", it))
    }

    #[inline(always)]
    unsafe fn start_data(&mut self, action: Action, work: &mut Workspace) -> Result<()> {
        let mut state = self.device.state.lock();
        descriptors::leave_out(&mut work.items, &state.table, matches!(action, Action::Update(_)));
        self.wait_for_entries(&mut state, &work.items)?;
        match action {
            Action::ExitData => {
                state.table.exit(&work.items, &mut work.plan)?;
                self.describe_left(&state, &mut work.plan);
            }
            Action::Update(reason) => state.table.update(&work.items, reason, &mut work.plan)?,
            _ => {
                self.clear_imports_away(&mut state, work, &[])?;
                // SAFETY: the caller of `start` promised the items.
                unsafe { self.plan_entry(&mut state, work, &[]) }?;
            }
        }
        // SAFETY: the caller of `start` promised the items.
        unsafe { self.copy_and_complete(state, work) }
    }

    #[inline(always)]
    unsafe fn enter_region(
        &mut self,
        id: HostAddr,
        (geometry, by_address): (Geometry, bool),
        nowait: bool,
        work: &mut Workspace,
    ) -> Result<()> {
        let (device, in_team) = (self.device, nowait || libomp::in_team());
        let mut state = device.state.lock();
        let kernel = state.catalog.kernel(id, device.description.number)?;
        let access = kernel.access();
        if let Some(all) = access.map(|it| &it.descriptors).filter(|it| !it.is_empty()) {
            // SAFETY: the caller of `start` promised the items.
            unsafe { descriptors::unpack(&mut work.items, all, &state.table) };
        }
        self.wait_for_entries(&mut state, &work.items)?;
        let confined = access.map_or(&[][..], |access| &access.confined);
        self.clear_imports_away(&mut state, work, confined)?;
        // SAFETY: the caller of `start` promised the items.
        unsafe { self.plan_entry(&mut state, work, confined) }?;
        if let Some(name) = work.plan.split {
            warn_of_split(name, self.origin.location);
        }
        state.table.note_launch();
        if state.table.has_imports() {
            state.table.begin_use_of_imports(&work.plan, self.owner);
        }
        let Workspace { items, translations, plan, returns, queues, .. } = work;
        let exclusion = Exclusion::of(&state, &kernel, items, plan);
        let by_address = by_address && kernel.image.kind == ImageKind::Native;
        let region =
            self.region.insert(Region { kernel, geometry, by_address, exclusion, in_team });
        if region.is_queued() && !trace::needs(Needs::WAITS) {
            self.is_deferred = may_defer(device, &state, plan, private::copied_bytes(items))
                && !state.table.will_copy_out(items, plan)
                && region.is_silent(items, translations);
            // Pipelining keeps the entries busy during the kernel. That is worth it where a wait is
            // dear, unless other threads of a team are likely to want the same entries.
            let is_wait_dear = !device.description.has(Capabilities::IMMEDIATE_COPIES);
            self.is_pipelined = !self.is_deferred && (nowait || (is_wait_dear && !in_team));
        }
        // SAFETY: the caller of `start` promised the items, and the plan's entries are locked.
        let has_steps_left = !unsafe { self.copy_under_lock(plan, queues) }?;
        if self.is_pipelined {
            state.table.return_early(items, plan, returns);
        }
        if has_steps_left || (self.is_pipelined && returns.work > 0) {
            self.begin_busy(&mut state, plan);
            if !has_steps_left {
                state.table.clear_uploaded(plan, self.owner);
            }
        }
        drop(state);
        if !has_steps_left || self.is_pipelined || self.is_deferred {
            self.uploads = (nowait && self.is_pipelined && has_steps_left).then_some(None);
            // SAFETY: the caller of `start` promised the items.
            return unsafe { self.launch(has_steps_left, work) };
        }
        self.next = Next::Launch;
        let (origin, lifetime) =
            (self.origin, if in_team { Lifetime::Open } else { Lifetime::HostWaits });
        let queue = self.own_queue(queues, plan.moves_old_data)?;
        // SAFETY: the caller of `start` promised the items, and the entries are busy.
        unsafe { run_inspected(queue, plan, (origin, Construct::Target), lifetime) }?;
        if trace::needs(Needs::CHECKPOINTS) {
            checkpoint(queue, origin, Checkpoint::BeforeLaunch(items, translations))?;
        }
        Ok(())
    }

    /// Queues the kernel, after the plan's steps if `with_steps`.
    #[inline]
    unsafe fn launch(&mut self, with_steps: bool, work: &mut Workspace) -> Result<()> {
        let Workspace {
            items,
            translations,
            plan,
            returns,
            arguments,
            argument_block,
            private_pointers,
            queues,
        } = work;
        let (device, origin, is_pipelined) = (self.device, self.origin, self.is_pipelined);
        self.next = Next::ExitRegion;
        let Self { region: Some(region), private_block, uploads, .. } = self else { return Ok(()) };
        // SAFETY: the caller of `start` promised the items. The region holds its entries and its
        // private block, and leaves the workspace alone, until this work has ended. The backlog's
        // queue stages what it reads from the host, and blocks are retired until it has passed them.
        let mut enqueue = |queue: &mut Queue| unsafe {
            if with_steps {
                queue.run_steps(plan, origin)?;
            }
            if let Some(event) = uploads {
                *event = queue.submit()?;
            }
            if let Some(block) = private_block {
                private::place(
                    (items, translations),
                    block.address,
                    private_pointers,
                    queue,
                    origin,
                )?;
            }
            gather_arguments(items, translations, arguments);
            if region.by_address {
                pass_by_address(arguments, argument_block);
            }
            if region.kernel.checks_bounds() {
                let bounds =
                    Bounds::new(device, &region.kernel, (items, translations, plan), arguments);
                return bounds.run(
                    (device, &region.kernel, origin.location),
                    queue,
                    |table, queue| {
                        arguments.push(table);
                        region.launch((device, origin), arguments, queue)
                    },
                );
            }
            region.launch((device, origin), arguments, queue)?;
            if is_pipelined { queue.run_steps(returns, origin) } else { Ok(()) }
        };
        if self.is_deferred {
            device.backlog.append(origin.location, || device.take_queue(), enqueue)?;
            region.kernel.note_deferred();
            return Ok(());
        }
        device.backlog.drain()?;
        enqueue(queues.to(device)?)
    }

    #[inline(always)]
    unsafe fn exit_region(&mut self, work: &mut Workspace) -> Result<()> {
        self.wait_for_uploads()?;
        if work.plan.entries() == 0 && self.private_block.is_none() && !self.has_busy_entries {
            self.report_left(work);
            return Ok(());
        }
        let mut state = self.device.state.lock();
        self.end_busy(&mut state, &work.plan);
        if state.table.end_use_of_imports(self.owner) {
            self.device.changed.notify_all();
        }
        // During a wait, another thread may change what has been copied out early.
        let returned = !self.wait_for_entries(&mut state, &work.items)? && self.is_pipelined;
        state.table.exit_region(&work.items, returned, &mut work.plan);
        self.describe_left(&state, &mut work.plan);
        // SAFETY: the caller of `start` promised the items.
        unsafe { self.copy_and_complete(state, work) }
    }

    /// Returns whether it had to wait.
    #[inline(always)]
    fn wait_for_entries(&self, state: &mut Locked<'_>, items: &[MapItem]) -> Result<bool> {
        let blocker =
            |it: &State| it.table.blocker(items).or(it.inspecting.then_some(Owner::NO_QUEUE));
        let waited = self.device.wait_for(state, blocker)?;
        state.inspecting = trace::needs(Needs::CHECKPOINTS);
        Ok(waited)
    }

    /// Makes copies of the imported entries that cannot serve the items as they are.
    #[inline(always)]
    fn clear_imports_away(
        &self,
        state: &mut Locked<'_>,
        work: &mut Workspace,
        confined: &[bool],
    ) -> Result<()> {
        let (place, items) = ((self.device, self.origin), &work.items);
        let find = |it: &State| it.table.import_in_the_way((items, confined), &it.sharing.imports?);
        while state.table.has_imports()
            && imports::replace_one(place, state, work.queues.to(self.device)?, find)?
        {
            self.wait_for_entries(state, items)?;
        }
        Ok(())
    }

    #[inline(always)]
    unsafe fn plan_entry(
        &mut self,
        state: &mut Locked<'_>,
        work: &mut Workspace,
        confined: &[bool],
    ) -> Result<()> {
        let Workspace { items, translations, plan, queues, .. } = work;
        if items.is_empty() {
            plan.clear();
            translations.clear();
            return Ok(());
        }
        let (location, always_attach) = (self.origin.location, self.device.settings.always_attach);
        let State { table, sharing, unified, .. } = &mut **state;
        table.begin_entering(
            items,
            &Rules { location, unified: *unified, always_attach, confined },
            sharing,
            plan,
        )?;
        // SAFETY: the caller of `start` promised the items.
        unsafe { self.prepare_storage(state, items, plan, queues) }?;
        let State { table, allocations, .. } = &mut **state;
        table.finish_entering(items, plan);
        if self.began.is_some() {
            table.describe_entered(items, plan);
        }
        if self.construct == Construct::Target
            || items.iter().any(|it| it.has(MapFlags::RETURN_PARAM))
        {
            translations.clear();
            translations.extend(items.iter().enumerate().map(|(index, item)| {
                table.translation(items, index, plan).or_else(|| own_block(allocations, item))
            }));
        }
        Ok(())
    }

    /// If that takes the driver, planning pauses with all of its entries busy and the state unlocked.
    #[inline(always)]
    unsafe fn prepare_storage(
        &mut self,
        state: &mut Locked<'_>,
        items: &[MapItem],
        plan: &Plan,
        queues: &mut Queues,
    ) -> Result<()> {
        let (device, owner, mut paused) = (self.device, self.owner, false);
        let (is_importing, is_cpu) = (state.table.has_imports(), device.description.is_cpu());
        let mut pause = |state: &mut State| {
            if !std::mem::replace(&mut paused, true) {
                state.table.mark_all_busy(plan, owner);
            }
        };
        for index in (0..plan.entries()).take_while(|_| is_importing) {
            if let Some(pages) = state.table.wanted_import(plan, index) {
                pause(state);
                // SAFETY: the caller of `start` promised the items, and the entry is busy.
                let outcome = unsafe { imports::make(device, state, pages) };
                state.table.supply_import((plan, index), pages, outcome);
            }
        }
        let mut allocate = |state: &mut Locked<'_>, (placement, name)| {
            if let Some(block) = memory::try_allocate(device, state, placement) {
                return Ok(block);
            }
            pause(state);
            memory::allocate_block(device, state, placement)?
                .map_err(|cause| memory::shortage(name, placement.bytes, &cause))
        };
        for index in 0..plan.entries() {
            if let Some(wanted) = state.table.wanted_block(plan, index, is_cpu) {
                let block = allocate(state, wanted)?;
                state.table.supply_block(plan, index, block);
                self.allocated_bytes += wanted.0.bytes;
            }
        }
        if self.construct == Construct::Target {
            self.private_block =
                private::wanted_block(items).map(|it| allocate(state, it)).transpose()?;
        }
        if device.settings.eager_maps {
            let (ranges, queue) = (state.table.newly_shared(plan), queues.to(device)?);
            pause(state);
            MutexGuard::unlocked(state, || {
                ranges.into_iter().for_each(|range| queue.prefetch(range));
                queue.finish()
            })?;
        }
        if paused {
            state.table.clear_busy(plan, owner);
            device.changed.notify_all();
        }
        Ok(())
    }

    #[inline(always)]
    fn describe_left(&self, state: &State, plan: &mut Plan) {
        if self.began.is_some() {
            state.table.describe_left(plan);
        }
    }

    /// Runs the plan's steps at once if none of them can block, and returns whether it has.
    #[inline(always)]
    unsafe fn copy_under_lock(&self, plan: &Plan, queues: &mut Queues) -> Result<bool> {
        let device = self.device;
        let is_brief = || {
            device.description.has(Capabilities::IMMEDIATE_COPIES)
                && plan.work <= LOCKED_COPY_BYTES
                && (!plan.moves_old_data || device.backlog.is_empty())
        };
        if trace::needs(Needs::WAITS) || (plan.work > 0 && !is_brief()) {
            return Ok(false);
        }
        if plan.work > 0 || self.began.is_some() || trace::needs(Needs::COUNTS) {
            let queue = queues.to(device)?;
            // SAFETY: the caller of `start` promised the items. The queue is idle, so by the device's
            // capability each copy has ended when its call returns.
            unsafe { queue.run_steps(plan, self.origin) }?;
            if plan.work > 0 {
                queue.finish()?;
            }
        }
        Ok(true)
    }

    /// The last copies of a construct.
    #[inline(always)]
    unsafe fn copy_and_complete(
        &mut self,
        mut state: Locked<'_>,
        work: &mut Workspace,
    ) -> Result<()> {
        let (device, origin, plan) = (self.device, self.origin, &work.plan);
        let place = (origin, self.construct);
        // SAFETY: the caller of `start` promised the items, and the plan's entries are locked.
        if unsafe { self.copy_under_lock(plan, &mut work.queues) }? {
            self.complete(state, work);
            return Ok(());
        }
        self.next = Next::Complete;
        self.is_deferred = may_defer(device, &state, plan, 0);
        self.begin_busy(&mut state, plan);
        drop(state);
        // SAFETY: the caller of `start` promised the items, and the entries are busy until this work
        // has ended. The backlog's queue stages what it reads, and later work comes behind it.
        let enqueue =
            |queue: &mut Queue| unsafe { run_inspected(queue, plan, place, Lifetime::Open) };
        match self.is_deferred {
            true => device.backlog.append(origin.location, || device.take_queue(), enqueue),
            false => enqueue(self.own_queue(&mut work.queues, plan.moves_old_data)?),
        }
    }

    /// Copies into new blocks depend on nothing, and so may overlap deferred kernels.
    fn own_queue<'a>(&self, queues: &'a mut Queues, after_backlog: bool) -> Result<&'a mut Queue> {
        if after_backlog {
            self.device.backlog.drain()?;
        }
        queues.to(self.device)
    }

    #[inline(always)]
    fn complete(&mut self, mut state: Locked<'_>, work: &Workspace) {
        self.end_busy(&mut state, &work.plan);
        if matches!(self.construct, Construct::Target | Construct::ExitData) {
            let (table, mut release) = memory::releasing(self.device, &mut state);
            self.private_block.map(&mut release);
            table.sweep(&work.plan, release);
        }
        memory::unlock(self.device, state);
        self.report_left(work);
    }

    fn begin_busy(&mut self, state: &mut State, plan: &Plan) {
        state.table.mark_busy(plan, self.owner);
        self.has_busy_entries = true;
    }

    #[inline(always)]
    fn end_busy(&mut self, state: &mut State, plan: &Plan) {
        if std::mem::take(&mut self.has_busy_entries) {
            state.table.clear_busy(plan, self.owner);
            state.inspecting = false;
            self.device.changed.notify_all();
        }
    }

    #[inline(always)]
    fn report_left(&mut self, work: &Workspace) {
        self.next = Next::Nothing;
        if let Some(start) = self.began {
            self.announce_left(start, work);
        }
    }

    #[cold]
    fn announce_left(&self, start: u64, work: &Workspace) {
        let (origin, construct) = (self.origin, self.construct);
        if self.private_block.is_some() {
            private::report_freed(&work.items, &work.translations, origin);
        }
        trace::announce(&Event::Left { origin, construct, start });
        if trace::needs(Needs::TABLE_DUMPS) {
            inspection::dump_table(self.device, origin.location);
        }
    }
}

/// For an `is_device_ptr` argument that is just what `omp_target_alloc` gave. Any other may have been
/// moved out of its block, and the driver is then told of them all.
#[inline]
fn own_block(
    allocations: &HashMap<DeviceAddr, (Block, u64)>,
    item: &MapItem,
) -> Option<Translation> {
    let address = DeviceAddr(item.base.0);
    (item.role == Role::Literal && allocations.contains_key(&address))
        .then_some(Translation { address, allocation_base: address })
}

/// Whether the host has no way to tell that the plan's steps, and `more_bytes` of copies to the
/// device, are still to be done.
#[inline]
fn may_defer(device: &Device, state: &State, plan: &Plan, more_bytes: u64) -> bool {
    device.settings.defer_waits
        && !plan.copies_out
        && plan.work.saturating_add(more_bytes) <= DEFERRED_COPY_BYTES
        && !state.is_open_to_host()
        && !trace::needs(Needs::WAITS)
        && !lifecycle::is_exiting()
}

/// Queues a plan's steps, between the checkpoints of an observer that has any.
///
/// # Safety
/// As for [`Queue::run_steps`].
unsafe fn run_inspected(
    queue: &mut Queue,
    plan: &Plan,
    (origin, construct): (Origin, Construct),
    lifetime: Lifetime,
) -> Result<()> {
    let inspects = trace::needs(Needs::CHECKPOINTS);
    if inspects {
        checkpoint(queue, origin, Checkpoint::BeforeSteps(plan, construct, lifetime))?;
    }
    // SAFETY: the caller promises that the plan's ranges and entries last.
    unsafe { queue.run_steps(plan, origin) }?;
    if inspects {
        checkpoint(queue, origin, Checkpoint::AfterSteps(plan, construct))
    } else {
        Ok(())
    }
}
