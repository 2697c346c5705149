//! `OMPZC_DEFER_WAITS`: the work of constructs that have returned before the device has done it.
//!
//! All threads put it on one in-order queue. Any other work that could depend on it drains it first.

use super::lock::Mutex;
use super::queue::Queue;
use crate::base::address::HostRange;
use crate::base::description::DeviceDescription;
use crate::base::error::{Error, Fault, Result};
use crate::base::source::Location;
use crate::os::lifecycle;
use ompzc_plugin_api::client::Event;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

// The host gets no further ahead than this, which bounds the memory that the driver and we hold.
const MOST_CONSTRUCTS: usize = 256;
const MOST_STAGED_BYTES: u64 = 8 << 20;

pub(super) struct Backlog {
    device: &'static DeviceDescription,
    /// `None` until the first construct is deferred.
    deferred: Mutex<Option<Deferred>>,
    /// How many constructs have ever been appended, and how many of them are known to have ended.
    appended: AtomicU64,
    ended: AtomicU64,
    /// The fork count of the process that appended last.
    process: AtomicU32,
}

struct Deferred {
    queue: Queue,
    /// One for each construct, oldest first.
    events: Vec<(Event, Location)>,
    /// The images of closed libraries, which the work may still use.
    kept: Vec<Box<dyn Send>>,
}

impl Backlog {
    pub fn new(device: &'static DeviceDescription) -> Self {
        let (appended, ended, process) = Default::default();
        Self { device, deferred: Mutex::new(None), appended, ended, process }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.has_passed(self.position())
    }

    /// Stands for all the work that is in the backlog now.
    #[inline]
    pub fn position(&self) -> u64 {
        self.appended.load(Ordering::Acquire)
    }

    #[inline]
    pub fn has_passed(&self, position: u64) -> bool {
        self.ended.load(Ordering::Acquire) >= position
    }

    /// Whether its work is that of the process that this one was forked from.
    pub fn is_inherited(&self) -> bool {
        self.process.load(Ordering::Relaxed) != lifecycle::fork_count()
    }

    /// Has `enqueue` add one construct's work, and starts that.
    pub fn append(
        &self,
        location: Location,
        new_queue: impl FnOnce() -> Result<Queue>,
        enqueue: impl FnOnce(&mut Queue) -> Result<()>,
    ) -> Result<()> {
        let mut slot = self.deferred.lock();
        let deferred = match &mut *slot {
            Some(deferred) => deferred,
            None => {
                let (queue, events, kept) = (new_queue()?.staging(), Vec::new(), Vec::new());
                slot.insert(Deferred { queue, events, kept })
            }
        };
        self.process.store(lifecycle::fork_count(), Ordering::Relaxed);
        self.appended.fetch_add(1, Ordering::Release);
        match enqueue(&mut deferred.queue).and_then(|()| deferred.queue.submit()) {
            Ok(Some(event)) => deferred.events.push((event, location)),
            Ok(None) => return self.wait_for_all(&mut slot),
            // An earlier construct's failure may be the cause.
            Err(error) => return self.first_failure(&deferred.events).and(Err(error)),
        }
        let is_full = deferred.events.len() >= MOST_CONSTRUCTS
            || deferred.queue.staged_bytes() >= MOST_STAGED_BYTES;
        if is_full { self.wait_for_all(&mut slot) } else { Ok(()) }
    }

    /// For the construct that is being appended, when it has finished the queue.
    pub fn note_earlier_ended(&self) {
        self.ended.store(self.position() - 1, Ordering::Release);
    }

    /// Waits for all of it. The table must be unlocked.
    #[inline]
    pub fn drain(&self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { self.lock_and_drain() }
    }

    #[cold]
    fn lock_and_drain(&self) -> Result<()> {
        let mut slot = self.deferred.lock();
        self.wait_for_all(&mut slot)?;
        // An image's destructors may call the runtime.
        let kept = slot.as_mut().map(|deferred| std::mem::take(&mut deferred.kept));
        drop(slot);
        drop(kept);
        Ok(())
    }

    fn wait_for_all(&self, slot: &mut Option<Deferred>) -> Result<()> {
        let Some(Deferred { queue, events, .. }) = slot else { return Ok(()) };
        self.first_failure(events)?;
        events.clear();
        queue.finish()?;
        self.ended.store(self.position(), Ordering::Release);
        Ok(())
    }

    fn first_failure(&self, events: &[(Event, Location)]) -> Result<()> {
        // The last one ends last, so this is the only wait that sleeps.
        let _ = events.last().map(|(event, _)| event.wait());
        events.iter().try_for_each(|(event, location)| {
            let late = |cause| Fault::Deferred(self.device.failure("finish its work", cause));
            event.wait().map_err(|cause| Error::from(late(cause)).at(*location))
        })
    }

    /// Lets the work outlive a library that is being closed, and keeps `images` for it. Waiting
    /// instead could hang: `dlclose` holds a lock that a CPU driver needs to load a kernel.
    pub fn outlive(&self, extent: HostRange, images: impl Send + 'static) {
        let mut slot = (!self.is_empty()).then(|| self.deferred.lock());
        if let Some(deferred) = slot.as_mut().and_then(|slot| slot.as_mut()) {
            deferred.events.iter_mut().for_each(|(_, it)| *it = it.outliving(extent));
            deferred.queue.outlive(extent);
            deferred.kept.push(Box::new(images));
        }
    }
}
