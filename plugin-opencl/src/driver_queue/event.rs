//! The driver's event for one command.

use crate::error::{DriverResult, driver_call, not_retryable};
use crate::owned::Owned;
use ompzc_plugin_api::Result;
use opencl_sys::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, cl_event, cl_int};
use opencl3::event::Event;
use std::ptr::null_mut;

pub struct DriverEvent {
    event: Owned<Event>,
    /// A thread that spins on the event takes nothing from the command.
    pub may_poll: bool,
}

impl DriverEvent {
    /// Takes over the reference that an enqueue call gave; `None` for null.
    pub fn adopt(event: cl_event, may_poll: bool) -> Option<Self> {
        (!event.is_null()).then(|| Self { event: Owned::new(Event::new(event)), may_poll })
    }

    pub fn get(&self) -> cl_event {
        self.event.get()
    }

    /// Positive until the command ends, and negative if it failed. `None` if the driver will not say.
    fn status(&self) -> Option<cl_int> {
        let (name, mut status) = (CL_EVENT_COMMAND_EXECUTION_STATUS, 0);
        let (bytes, place) = (size_of::<cl_int>(), (&raw mut status).cast());
        let asked = driver_call!(clGetEventInfo(self.get(), name, bytes, place, null_mut()));
        asked.ok().map(|()| status)
    }

    /// When in doubt it says no, and leaves the answer to [`Self::wait`].
    pub fn is_running(&self) -> bool {
        self.status().is_some_and(|status| status > CL_COMPLETE)
    }

    /// Waits for the command to end, and says how it did.
    pub fn wait(&self) -> Result<()> {
        if self.status() == Some(CL_COMPLETE) {
            return Ok(());
        }
        let waited = driver_call!(clWaitForEvents(1, &self.get()));
        // The wait's own code says only that a command failed. The event says how.
        match self.status() {
            Some(code @ ..0) => Err(code).during("a queued command"),
            _ => waited,
        }
        .map_err(not_retryable)
    }
}
