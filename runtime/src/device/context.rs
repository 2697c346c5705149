//! The parts of an open device, and the ways to lock its state.

use super::backlog::Backlog;
use super::lock::{Condvar, Mutex, MutexGuard};
use super::queue::Queue;
use super::state::{Locked, State};
use crate::base::address::{HostAddr, HostRange};
use crate::base::description::DeviceDescription;
use crate::base::error::Result;
use crate::base::settings::Settings;
use crate::base::source::Location;
use crate::mapping::{Owner, Reach, Sharing, Table};
use crate::pool::{Limits, Pool};
use crate::trace::{self, Origin};
use ompzc_plugin_api::client;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub struct Device {
    pub description: &'static DeviceDescription,
    pub(super) settings: &'static Settings,
    pub(super) driver: client::Device,
    pub(super) state: Mutex<State>,
    /// Signalled when something in the state that a thread may be waiting for has changed.
    pub(super) changed: Condvar,
    pub(super) backlog: Backlog,
    /// A `nowait` construct is keeping its thread to see whether its work is brief.
    pub(super) has_brief_waiter: AtomicBool,
    /// Those that no thread and no construct has at present.
    pub(super) spare_queues: parking_lot::Mutex<Vec<Queue>>,
}

impl Device {
    /// `unified` is `requires unified_shared_memory`.
    pub fn new(
        description: &'static DeviceDescription,
        driver: client::Device,
        settings: &'static Settings,
        (sharing, unified): (Sharing, bool),
    ) -> Self {
        let state = State {
            table: Table::default(),
            sharing,
            catalog: Default::default(),
            unified,
            pool: Pool::new(Limits::new(&settings.pool, &description.info)),
            allocations: Default::default(),
            retired: Default::default(),
            freeing: 0,
            suspended: Vec::new(),
            inspecting: false,
            interop_objects: 0,
            host_memory_offered: false,
        };
        Self {
            description,
            settings,
            driver,
            state: Mutex::new(state),
            changed: Condvar::new(),
            backlog: Backlog::new(description),
            has_brief_waiter: AtomicBool::new(false),
            spare_queues: Default::default(),
        }
    }

    pub fn reach(&self) -> Reach {
        self.state.lock().sharing.reach
    }

    pub fn is_zero_copy_on(&self) -> bool {
        self.state.lock().sharing.is_on()
    }

    /// For a library that arrives after the device was opened. Existing mappings stay as they are.
    /// Returns whether this is new.
    pub fn require_unified_memory(&self, reach: Reach) -> bool {
        let mut state = self.state.lock();
        state.sharing.reach = reach;
        !std::mem::replace(&mut state.unified, true)
    }

    /// Runs the constructs that are suspended now to their end. The threads that would poll them
    /// may be exiting, or parked.
    pub fn finish_suspended_constructs(&self) -> Result<()> {
        let constructs: Vec<_> =
            self.state.lock().suspended.iter().map(|it| Arc::clone(&it.construct)).collect();
        // The first call may free only the entries that were being copied in.
        constructs.iter().try_for_each(|it| it.free_entries().and_then(|()| it.free_entries()))
    }

    /// Waits for the work that this process has deferred.
    pub fn finish_deferred_work(&self) -> Result<()> {
        if self.backlog.is_inherited() { Ok(()) } else { self.backlog.drain() }
    }

    /// A queue for an interop object, behind all earlier work. Until [`Self::close_interop`] no
    /// construct is deferred, since the program may put work on that queue that depends on it.
    pub fn open_interop(&self) -> Result<client::Queue> {
        self.state.lock().interop_objects += 1;
        self.backlog.drain()?;
        self.create_queue()
    }

    pub fn close_interop(&self) {
        self.state.lock().interop_objects -= 1;
    }

    #[inline]
    pub(super) fn origin(&self, location: Location) -> Origin {
        Origin { device: self.description, location }
    }

    #[cold]
    pub(super) fn take_queue(&self) -> Result<Queue> {
        let spare = self.spare_queues.lock().pop();
        spare.map_or_else(|| Ok(Queue::new(self.description, self.create_queue()?)), Ok)
    }

    fn create_queue(&self) -> Result<client::Queue> {
        self.driver.create_queue().map_err(|it| self.description.failure("create a queue", it))
    }

    /// Waits until `blocker` names nobody, and returns whether there was any wait. The caller must
    /// keep no entry busy.
    #[inline]
    pub(super) fn wait_for(
        &self,
        state: &mut Locked<'_>,
        blocker: impl Fn(&State) -> Option<Owner>,
    ) -> Result<bool> {
        let mut waited = false;
        while let Some(owner) = blocker(state) {
            self.wait_once(state, owner)?;
            waited = true;
        }
        Ok(waited)
    }

    /// A suspended construct is resumed here, since all the threads that would poll it may be waiting.
    #[cold]
    fn wait_once(&self, state: &mut Locked<'_>, owner: Owner) -> Result<()> {
        match state
            .suspended
            .iter()
            .find(|it| it.owner == owner)
            .map(|it| Arc::clone(&it.construct))
        {
            Some(construct) => MutexGuard::unlocked(state, move || construct.free_entries())?,
            None => self.changed.wait(state),
        }
        Ok(())
    }

    /// Locks the state at a moment when the entry at `address` is not busy.
    pub(super) fn lock_at(&self, address: HostAddr) -> Result<Locked<'_>> {
        let mut state = self.state.lock();
        // A tool's callback would wait for the very copy that it is being told of.
        let owner = |it: &State| it.table.owner_of(HostRange::new(address, 1));
        self.wait_for(&mut state, |it| owner(it).filter(|_| !trace::in_callback()))?;
        Ok(state)
    }
}
