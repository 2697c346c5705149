//! Runs every construct: starts its submission, and resumes that each time its work has ended.
//!
//! A blocking construct waits on its own thread. A `nowait` one is suspended, and goes on with
//! whichever thread finds that its event has ended, or needs its entries.

use super::context::Device;
use super::lock::Mutex;
use super::queue::Queue;
use super::state::{Resume, Suspension};
use super::submission::{Request, Submission};
use super::workspace::Workspace;
use crate::base::error::Result;
use crate::mapping::MapFlags;
use crate::os::lifecycle::InFlight;
use ompzc_plugin_api::client::Event;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// Work that ends within this time is waited for. Each suspension wakes one more of libomp's helper
/// threads, and those then spin for as long as any target task is left.
const BRIEF: Duration = Duration::from_millis(1);
/// libomp polls without pause. A poll that comes this soon after the last finds no other task to
/// have run between them, so it sleeps for as long, which leaves the processor to the kernels.
const POLL_INTERVAL: Duration = Duration::from_micros(100);
/// Each has a queue of its own, for which a driver keeps memory.
const MOST_SUSPENDED: usize = 64;
/// Together they allocate at most this share of the device's memory, so that a program whose regions
/// fit a few at a time does not run out.
const MEMORY_SHARE: u64 = 8;

/// Runs a construct on the workspace's items, to its end.
///
/// # Safety
/// As for [`Submission::start`].
#[inline]
pub unsafe fn run(device: &'static Device, request: &Request, work: &mut Workspace) -> Result<()> {
    let mut submission = Submission::new(device, request, work)?;
    // SAFETY: the caller promises the items.
    unsafe { submission.start(request, work) }?;
    // SAFETY: it has been started on this workspace.
    unsafe { advance(&mut submission, work, false) }?;
    // The program may hand the pointers of `use_device_ptr` to another library.
    if !device.backlog.is_empty() && work.items.iter().any(|it| it.has(MapFlags::RETURN_PARAM)) {
        device.backlog.drain()?;
    }
    Ok(())
}

/// As [`run`], but a construct that has to wait is returned instead, and takes the workspace.
///
/// # Safety
/// The same, until [`Suspended::poll`] has returned true.
pub unsafe fn run_or_suspend(
    device: &'static Device,
    request: &Request,
    work: &mut Workspace,
) -> Result<Option<Arc<Suspended>>> {
    let mut submission = Submission::new(device, request, work)?;
    // SAFETY: the caller promises the items.
    unsafe { submission.start(request, work) }?;
    // SAFETY: it has been started on this workspace.
    let Some(event) = unsafe { advance(&mut submission, work, true) }? else { return Ok(None) };
    // What is queued points only into the workspace's vectors, whose contents do not move with it.
    let (work, polled) = (std::mem::take(work), Instant::now());
    let Submission { owner, allocated_bytes: bytes, .. } = submission;
    let waiting = Waiting { submission, work, event, polled, _in_flight: InFlight::new() };
    let suspended = Arc::new(Suspended(Mutex::new(Some(waiting))));
    let mut state = device.state.lock();
    state.suspended.push(Suspension { owner, bytes, construct: suspended.clone() });
    let (count, bytes) =
        (state.suspended.len(), state.suspended.iter().map(|it| it.bytes).sum::<u64>());
    let is_one_too_many = count > MOST_SUSPENDED
        || (count > 1 && bytes > device.description.info.total_bytes / MEMORY_SHARE);
    drop(state);
    device.changed.notify_all();
    if is_one_too_many {
        return resume(&mut suspended.0.lock(), false).map(|_| None);
    }
    Ok(Some(suspended))
}

/// Resumes a submission until it is done. With `may_suspend`, stops at work that is not brief, and
/// returns its event.
///
/// # Safety
/// The submission was started on this workspace.
#[inline(always)]
unsafe fn advance(
    submission: &mut Submission,
    work: &mut Workspace,
    may_suspend: bool,
) -> Result<Option<Event>> {
    while !submission.is_done() {
        let queue = work.queues.to(submission.device)?;
        if submission.is_deferred() {
            // What comes next only changes the table.
        } else if may_suspend && submission.can_be_suspended() {
            if let Some(event) = finish_if_brief(submission, queue)? {
                return Ok(Some(event));
            }
        } else {
            queue.finish()?;
        }
        // SAFETY: the work has ended, or is deferred.
        unsafe { submission.resume(work) }?;
    }
    Ok(None)
}

/// Returns the event of the queue's work, unless that ends soon. Only one thread at a time waits to
/// find that out, so the others stay free.
fn finish_if_brief(submission: &Submission, queue: &mut Queue) -> Result<Option<Event>> {
    let (waiter, start) = (&submission.device.has_brief_waiter, Instant::now());
    let waits = !waiter.swap(true, Ordering::Relaxed);
    let was_brief = submission.running_kernel().map(|kernel| &kernel.was_brief).filter(|_| waits);
    // The plugin's own wait is the cheapest, but has no time limit.
    let mut event = match was_brief.is_some_and(|it| it.load(Ordering::Relaxed)) {
        true => queue.finish().map(|()| None)?,
        false => queue.submit()?,
    };
    while let Some(running) = event.as_ref().filter(|_| waits && start.elapsed() < BRIEF) {
        match running
            .poll()
            .map_err(|it| submission.origin.device.failure("finish its work", it))?
        {
            true => event = None,
            false => std::thread::sleep(POLL_INTERVAL / 4),
        }
    }
    if waits {
        was_brief.inspect(|it| it.store(start.elapsed() < BRIEF, Ordering::Relaxed));
        waiter.store(false, Ordering::Relaxed);
    }
    if event.is_none() {
        queue.note_ended();
    }
    Ok(event)
}

/// A `nowait` construct that no thread is inside. It is empty once that has ended.
pub struct Suspended(Mutex<Option<Waiting>>);

struct Waiting {
    submission: Submission,
    work: Workspace,
    event: Event,
    polled: Instant,
    _in_flight: InFlight,
}

impl Suspended {
    /// Goes on if the device has, and returns whether the construct has ended.
    pub fn poll(&self) -> Result<bool> {
        let is_idle = match self.0.try_lock() {
            Some(mut slot) => {
                if resume(&mut slot, true)? {
                    return Ok(true);
                }
                let since_last =
                    |it: &mut Waiting| std::mem::replace(&mut it.polled, Instant::now()).elapsed();
                slot.as_mut().is_some_and(|it| since_last(it) < 3 * POLL_INTERVAL)
            }
            // A thread that needs its entries is running it.
            None => true,
        };
        if is_idle {
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(false)
    }
}

impl Resume for Suspended {
    fn free_entries(&self) -> Result<()> {
        let mut slot = self.0.lock();
        let Some(Waiting { submission, work, .. }) = &mut *slot else { return Ok(()) };
        match submission.free_uploaded(work).map_err(|it| it.at(submission.origin.location))? {
            true => Ok(()),
            false => resume(&mut slot, false).map(drop),
        }
    }
}

/// Returns whether the construct has ended, as it has unless `may_suspend`.
fn resume(slot: &mut Option<Waiting>, may_suspend: bool) -> Result<bool> {
    let Some(waiting) = slot else { return Ok(true) };
    let Submission { device, origin, owner, .. } = waiting.submission;
    if !waiting.advance(may_suspend).map_err(|error| error.at(origin.location))? {
        return Ok(false);
    }
    // Before its queue, and with that its number, can go to another construct.
    device.state.lock().suspended.retain(|it| it.owner != owner);
    *slot = None;
    Ok(true)
}

impl Waiting {
    fn advance(&mut self, may_suspend: bool) -> Result<bool> {
        let Self { submission, work, event, .. } = self;
        let has_ended = if may_suspend { event.poll() } else { event.wait().map(|()| true) };
        if !has_ended.map_err(|cause| submission.origin.device.failure("finish its work", cause))? {
            return Ok(false);
        }
        work.queues.to(submission.device)?.note_ended();
        // SAFETY: the event has ended, and the submission has kept its workspace.
        let next = unsafe {
            submission.resume(work).and_then(|()| advance(submission, work, may_suspend))
        }?;
        Ok(next.map(|next| *event = next).is_none())
    }
}
