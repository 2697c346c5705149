//! The kernels that may be running now, kept so that a signal handler can read them.

use hashbrown::HashSet;
use parking_lot::Mutex;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

/// Of more different kernels on one queue, the later ones are left out.
const PER_QUEUE: usize = 32;

/// What a report on a kernel's fault says. It is never freed, since its library may go at any time.
#[derive(PartialEq, Eq, Hash)]
pub struct Suspect {
    pub device: u32,
    /// Such as `the target region at a.c:9`.
    pub region: String,
    /// The name of its OpenCL kernel. `None` for a native one.
    pub entry: Option<String>,
    pub advice: &'static str,
}

impl Suspect {
    /// Equal ones share their memory, so reloading a library adds none.
    pub fn interned(self) -> &'static Self {
        static ALL: Mutex<Option<HashSet<&'static Suspect>>> = Mutex::new(None);
        let mut all = ALL.lock();
        let all = all.get_or_insert_default();
        let kept = all.get(&self).copied().unwrap_or_else(|| Box::leak(Box::new(self)));
        all.insert(kept);
        kept
    }
}

/// A queue's kernels since it was last seen to be idle. Only the queue's thread changes it.
pub struct Running {
    count: AtomicUsize,
    kernels: [AtomicPtr<Suspect>; PER_QUEUE],
    /// The thread that is inside its native kernel, or 0.
    thread: AtomicUsize,
    earlier: AtomicPtr<Running>,
}

static LATEST: AtomicPtr<Running> = AtomicPtr::new(null_mut());

fn leaked<T>(pointer: &AtomicPtr<T>) -> Option<&'static T> {
    // SAFETY: this module stores only null and `'static` references.
    unsafe { pointer.load(Acquire).as_ref() }
}

impl Running {
    /// Queues are reused and never dropped, and so is this.
    pub fn for_new_queue() -> &'static Self {
        let (count, kernels, thread, earlier) = Default::default();
        let new = &*Box::leak(Box::new(Self { count, kernels, thread, earlier }));
        let _ = LATEST.fetch_update(Release, Acquire, |latest| {
            new.earlier.store(latest, Relaxed);
            Some(std::ptr::from_ref(new).cast_mut())
        });
        new
    }

    /// Returns the count to go back to if the kernel does not start.
    #[inline]
    pub fn add(&self, kernel: &'static Suspect) -> usize {
        let (count, kernel) = (self.count.load(Relaxed), std::ptr::from_ref(kernel).cast_mut());
        if count < PER_QUEUE && !self.kernels[..count].iter().any(|it| it.load(Relaxed) == kernel) {
            self.kernels[count].store(kernel, Release);
            self.count.store(count + 1, Release);
        }
        count
    }

    /// `call` runs the native kernel that was added last.
    #[inline]
    pub fn on_this_thread<T>(&self, call: impl FnOnce() -> T) -> T {
        self.thread.store(this_thread(), Relaxed);
        let outcome = call();
        self.thread.store(0, Relaxed);
        outcome
    }

    #[inline]
    pub fn truncate(&self, count: usize) {
        self.count.store(count, Release);
    }
}

#[inline]
pub fn this_thread() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::pthread_self() as usize }
}

fn queues() -> impl Iterator<Item = &'static Running> + Clone {
    std::iter::successors(leaked(&LATEST), |it| leaked(&it.earlier))
}

fn kernels_of(queue: &Running) -> impl Iterator<Item = &'static Suspect> + Clone {
    queue.kernels[..queue.count.load(Acquire)].iter().filter_map(leaked)
}

/// The native kernel that this thread has called.
pub fn on_this_thread() -> Option<&'static Suspect> {
    kernels_of(queues().find(|it| it.thread.load(Relaxed) == this_thread())?).last()
}

/// Those of all queues, each once. It takes no lock and allocates nothing.
pub fn suspects() -> impl Iterator<Item = &'static Suspect> + Clone {
    let all = queues().flat_map(kernels_of);
    let earlier = all.clone();
    let is_first = move |&(at, it): &(usize, &Suspect)| {
        !earlier.clone().take(at).any(|other| std::ptr::eq(other, it))
    };
    all.enumerate().filter(is_first).map(|(_, it)| it)
}

/// A clause for a failure of the device, if that may be one of its kernels' fault.
pub fn note_on_failure(device: u32) -> Option<String> {
    let kernels: Vec<_> =
        suspects().filter(|it| it.device == device && it.entry.is_some()).collect();
    let regions: Vec<_> = kernels.iter().map(|it| &*it.region).collect();
    let advice = kernels.first()?.advice;
    Some(format!(
        "the device was running {}, which may have faulted; {advice}",
        regions.join(" and ")
    ))
}
