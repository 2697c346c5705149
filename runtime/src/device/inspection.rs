//! Shows observers a device's table, its pool and the contents of its memory.

use super::context::Device;
use super::queue::Queue;
use super::workspace::with_workspace;
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::error::Result;
use crate::base::source::{Location, Name};
use crate::os::pages;
use crate::trace::{self, Checkpoint, Event, Memories, Origin};
use ompzc_plugin_api::Direction;
use std::time::{Duration, Instant};

/// A thread that is still at work when the program exits must not hold it up for longer.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// It is given only to observers, whose addresses are those of live entries.
struct ThroughQueue<'a>(&'a mut Queue);

impl ThroughQueue<'_> {
    /// # Safety
    /// The buffer is valid for the direction.
    unsafe fn copy(
        &mut self,
        direction: Direction,
        buffer: *const [u8],
        at: DeviceAddr,
    ) -> Result<()> {
        let host = HostRange::new(HostAddr::of(buffer.cast::<u8>()), buffer.len() as u64);
        // SAFETY: the caller promises the buffer, and the observer the entry; the queue finishes here.
        unsafe { self.0.copy(direction, host, at, Name::default()) }.and(self.0.finish())
    }
}

impl Memories for ThroughQueue<'_> {
    fn host<'a>(&self, range: HostRange) -> Option<&'a [u8]> {
        // SAFETY: the range is mapped data and still has its pages. If the program changes it
        // meanwhile, the observer sees either value.
        pages::has_pages(range).then(|| unsafe { pages::bytes_at(range) })
    }

    fn read_device(&mut self, at: DeviceAddr, into: &mut [u8]) -> Result<()> {
        // SAFETY: the buffer is borrowed for writing.
        unsafe { self.copy(Direction::DeviceToHost, std::ptr::from_mut(into), at) }
    }

    fn write_device(&mut self, at: DeviceAddr, from: &[u8]) -> Result<()> {
        // SAFETY: the buffer is borrowed, and only read.
        unsafe { self.copy(Direction::HostToDevice, from, at) }
    }
}

/// The caller has set the state's `inspecting`.
#[cold]
pub(super) fn checkpoint(queue: &mut Queue, origin: Origin, at: Checkpoint<'_>) -> Result<()> {
    queue.finish()?;
    trace::inspect(origin, at, &mut ThroughQueue(queue))
}

/// Lets observers look at what is still mapped when the program exits.
pub fn checkpoint_at_exit(device: &'static Device) -> Result<()> {
    let start = Instant::now();
    while std::mem::replace(&mut device.state.lock().inspecting, true) {
        if start.elapsed() > EXIT_TIMEOUT {
            return Ok(());
        }
        std::thread::yield_now();
    }
    let origin = device.origin(Location::default());
    let outcome = with_workspace(|it| checkpoint(it.queues.to(device)?, origin, Checkpoint::Exit));
    device.state.lock().inspecting = false;
    device.changed.notify_all();
    outcome
}

pub fn dump_table(device: &Device, location: Location) {
    let state = device.state.lock();
    trace::dump_table(device.origin(location), &state.table.mappings());
}

/// Tells observers how the pool has done so far.
pub fn report_pool(device: &Device) {
    let statistics = device.state.try_lock_for(EXIT_TIMEOUT).map(|state| state.pool.statistics());
    if let Some(statistics) = statistics {
        trace::announce(&Event::Pool { device: device.description, statistics });
    }
}
