//! One open device: its table and memory under one lock, and the plugin that does the work.
//!
//! The table decides, and this layer carries the decision out.

mod checked;
mod data;
mod images;
#[cfg(test)]
mod interleaving_tests;
mod lane;
mod launch;
mod loans;
mod lock;
mod memory;
mod meter;
mod mirrors;
mod private;
mod routines;
mod turns;
mod watched;
mod workspace;

pub use launch::Region;
pub use routines::{Span, copy_between};
pub use workspace::{Workspace, with_workspace};

use crate::error::{self, Error, Fault, Result};
use crate::mapping::{MapItem, Rules, Table};
use crate::observe::{self, Event, Origin};
use crate::policy::{self, Decision};
use crate::registry;
use crate::settings::Settings;
use crate::source::Site;
use lock::{Condvar, Mutex, MutexGuard};
use ompzc_plugin_api::{Capabilities, DeviceInfo, ErrorKind, client};
use parking_lot::ReentrantMutex;
use std::cell::Cell;
use std::sync::atomic::AtomicU64;

/// What is known of a device before it is opened.
pub struct Identity {
    /// Its OpenMP device number.
    pub number: u32,
    /// How many devices the program has.
    pub count: u32,
    pub plugin: String,
    pub info: DeviceInfo,
}

impl Identity {
    /// Makes the zero-copy decision known.
    pub fn announce(&self, settings: &Settings, unified: bool) {
        let decision = self.decide(settings, unified);
        observe::announce(&Event::Device { device: self, decision: &decision });
        if decision.falls_short {
            let (number, name, why) = (self.number, &self.info.name, decision.reason);
            error::warn(&format!("device {number} ({name}) still copies ordinary memory: {why}"));
        }
    }

    fn decide(&self, settings: &Settings, unified: bool) -> Decision {
        policy::decide(settings.zero_copy, unified, &self.info)
    }

    pub fn has(&self, capability: Capabilities) -> bool {
        self.info.capabilities.contains(capability)
    }

    /// `action` completes "cannot ...".
    #[cold]
    pub fn failure(&self, action: impl ToString, cause: ompzc_plugin_api::Error) -> Error {
        let (name, action) = (self.info.name.clone(), action.to_string());
        Fault::Device { device: self.number, name, action, cause }.into()
    }
}

struct State {
    table: Table,
    memory: memory::Memory,
    images: images::Images,
    /// Some loaded library `requires unified_shared_memory`.
    unified: bool,
}

type Locked<'a> = MutexGuard<'a, State>;

pub struct Device {
    pub identity: &'static Identity,
    settings: &'static Settings,
    driver: client::Device,
    state: Mutex<State>,
    /// Signalled when entries stop being busy.
    settled: Condvar,
    /// The registry's generation whose images are all loaded.
    loaded_generation: AtomicU64,
    /// Held while images load; true inside the load, which an image's constructor may re-enter.
    loading: ReentrantMutex<Cell<bool>>,
    /// Held while a kernel uses a global that several images define.
    mirroring: parking_lot::RwLock<()>,
    /// Left by threads that have ended.
    spare_lanes: parking_lot::Mutex<Vec<lane::Lane>>,
}

impl Device {
    pub fn open(
        identity: &'static Identity,
        plugin: &client::Plugin,
        index: usize,
        settings: &'static Settings,
    ) -> Result<Self> {
        let driver = plugin.open(index).map_err(|cause| identity.failure("open it", cause))?;
        let unified = policy::offers_unified_memory(&identity.info)
            && registry::libraries().iter().any(|library| library.offer.unified);
        let reach = identity.decide(settings, unified).reach;
        let memory = memory::Memory::new(driver, &identity.info, &settings.pool, reach);
        let state = State { table: Table::default(), memory, images: Default::default(), unified };
        Ok(Self {
            identity,
            settings,
            driver,
            state: Mutex::new(state),
            settled: Condvar::new(),
            loaded_generation: AtomicU64::new(0),
            loading: ReentrantMutex::default(),
            mirroring: Default::default(),
            spare_lanes: Default::default(),
        })
    }

    #[inline]
    fn origin(&self, site: Site) -> Origin {
        Origin { device: self.identity, site }
    }

    /// Locks the state at a moment when no other thread is copying what the items name.
    #[inline]
    fn lock_for(&self, items: &[MapItem]) -> Locked<'_> {
        let mut state = self.state.lock();
        while state.table.must_wait(items) {
            self.settled.wait(&mut state);
        }
        state
    }

    #[inline]
    fn rules(&self, state: &State, site: Site) -> Rules {
        Rules {
            site,
            unified: state.unified,
            always_attach: self.settings.always_attach,
            observed: observe::is_active() || self.settings.eager_maps,
            counted: self.settings.summary,
        }
    }

    /// For a plugin's call that allocates past the pool. The state must be unlocked.
    #[inline]
    fn making_room<T>(
        &self,
        mut call: impl FnMut() -> ompzc_plugin_api::Result<T>,
    ) -> ompzc_plugin_api::Result<T> {
        match call() {
            Err(cause) if cause.kind == ErrorKind::OutOfMemory => {
                self.state.lock().memory.pool.trim();
                call()
            }
            outcome => outcome,
        }
    }

    pub fn dump_table(&self, site: Site) {
        // The names of a closed library are gone.
        self.unload_all_but(&registry::libraries());
        let state = self.state.lock();
        observe::dump_table(self.origin(site), &state.table.mappings());
    }
}
