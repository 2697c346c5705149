//! The one owner of the process's fork and exit state, and of the count of work in progress that
//! both depend on.
//!
//! A forked child has none of the parent's other threads, so a lock that one of them held or waited
//! for is unusable. An exit destroys the OpenCL driver, even while other threads are using it.

use super::{libomp, process, threads};
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::{Duration, Instant};

/// How long an exit waits for work in progress: enough for a driver to build a kernel.
const EXIT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long other threads are then kept out. An exit that lasts longer may be joining them.
const PARK_TIMEOUT: Duration = Duration::from_secs(2);

/// Threads count themselves on different cache lines, so that they do not slow each other.
#[repr(align(128))]
struct Counter(AtomicU32);

struct Lifecycle {
    /// Their sum is the threads inside the runtime, plus each [`InFlight`].
    in_progress: [Counter; 64],
    /// How many forks lie between this process and the one that started the runtime.
    forks: AtomicU32,
    forked_while_busy: AtomicBool,
    exiting: AtomicBool,
    exit_hook: OnceLock<fn()>,
    in_flight_hook: OnceLock<fn()>,
    parks_threads: AtomicBool,
    unpark_at: OnceLock<Instant>,
    terminating: AtomicBool,
}

static PROCESS: Lifecycle = Lifecycle {
    in_progress: [const { Counter(AtomicU32::new(0)) }; 64],
    forks: AtomicU32::new(0),
    forked_while_busy: AtomicBool::new(false),
    exiting: AtomicBool::new(false),
    exit_hook: OnceLock::new(),
    in_flight_hook: OnceLock::new(),
    parks_threads: AtomicBool::new(false),
    unpark_at: OnceLock::new(),
    terminating: AtomicBool::new(false),
};

struct Thread {
    counter: Cell<Option<&'static Counter>>,
    is_inside: Cell<bool>,
}

// No destructor: registering one allocates, and the shared heap's `malloc` comes here.
thread_local! {
    static THIS_THREAD: Thread =
        const { Thread { counter: Cell::new(None), is_inside: Cell::new(false) } };
}

impl Thread {
    #[cold]
    fn choose_counter(&self) -> &'static Counter {
        static THREADS: AtomicU32 = AtomicU32::new(0);
        let counters = &PROCESS.in_progress;
        let counter = &counters[THREADS.fetch_add(1, Ordering::Relaxed) as usize % counters.len()];
        self.counter.set(Some(counter));
        counter
    }
}

/// Marks this thread as inside the runtime for as long as it lives. Every entry point has one.
pub struct EntryGuard {
    /// `None` within another guard.
    counter: Option<&'static Counter>,
}

impl EntryGuard {
    #[inline]
    pub fn new() -> Self {
        let counter = THIS_THREAD.with(|thread| {
            let is_outermost = !thread.is_inside.replace(true);
            is_outermost.then(|| thread.counter.get().unwrap_or_else(|| thread.choose_counter()))
        });
        counter.inspect(|counter| _ = counter.0.fetch_add(1, Ordering::Acquire));
        Self { counter }
    }
}

impl Drop for EntryGuard {
    #[inline]
    fn drop(&mut self) {
        if let Some(counter) = self.counter {
            counter.0.fetch_sub(1, Ordering::Release);
            THIS_THREAD.with(|thread| thread.is_inside.set(false));
        }
    }
}

/// Counts, for as long as it lives, a construct that has begun and that no thread is inside.
pub struct InFlight(());

impl InFlight {
    pub fn new() -> Self {
        PROCESS.in_progress[0].0.fetch_add(1, Ordering::Acquire);
        Self(())
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        PROCESS.in_progress[0].0.fetch_sub(1, Ordering::Release);
    }
}

pub extern "C" fn is_inside() -> bool {
    THIS_THREAD.with(|thread| thread.is_inside.get())
}

fn others_are_busy() -> bool {
    let counts = PROCESS.in_progress.iter().map(|counter| counter.0.load(Ordering::Acquire));
    counts.sum::<u32>() > is_inside().into()
}

/// To be called once, at start-up.
pub fn watch_forks() {
    extern "C" fn in_child() {
        PROCESS.forks.fetch_add(1, Ordering::Relaxed);
        PROCESS.forked_while_busy.fetch_or(others_are_busy(), Ordering::Relaxed);
        PROCESS.terminating.store(false, Ordering::Relaxed);
    }
    process::in_forked_children(in_child);
}

/// Differs between a process and its children, so it tells whether threads from earlier still exist.
#[inline]
pub fn fork_count() -> u32 {
    PROCESS.forks.load(Ordering::Relaxed)
}

#[inline]
pub fn is_forked_child() -> bool {
    fork_count() > 0
}

/// Whether this process was forked while another thread had work in progress.
#[inline]
pub fn was_forked_while_busy() -> bool {
    PROCESS.forked_while_busy.load(Ordering::Relaxed)
}

/// `hook` runs each time that an exit is noticed, except in a child that was forked while busy.
pub fn set_exit_hook(hook: fn()) {
    PROCESS.exit_hook.get_or_init(|| hook);
}

/// `hook` ends each [`InFlight`] there is. It runs again and again while an exit waits for work.
pub fn set_in_flight_hook(hook: fn()) {
    PROCESS.in_flight_hook.get_or_init(|| hook);
}

extern "C" fn notice_exit() {
    PROCESS.exiting.store(true, Ordering::Relaxed);
    if let Some(hook) = PROCESS.exit_hook.get().filter(|_| !was_forked_while_busy()) {
        hook();
    }
}

/// Exit handlers run in reverse order, so this notices an exit before any handler that exists by
/// now has run. Those include the driver's, and the ones that unregister libraries.
pub fn watch_exit() {
    process::at_exit(notice_exit);
}

#[inline]
pub fn is_exiting() -> bool {
    PROCESS.exiting.load(Ordering::Relaxed)
}

/// Makes an exit of the main thread start by waiting for the work that other threads have begun.
pub fn wait_for_work_at_exit() {
    extern "C" fn wait() {
        if was_forked_while_busy() || is_inside() {
            return;
        }
        libomp::wait_for_target_tasks();
        if others_are_busy() {
            PROCESS.parks_threads.store(true, Ordering::SeqCst);
            let start = Instant::now();
            sleep_while(|| {
                PROCESS.in_flight_hook.get().inspect(|hook| hook());
                others_are_busy() && start.elapsed() < EXIT_TIMEOUT
            });
            PROCESS.unpark_at.get_or_init(|| Instant::now() + PARK_TIMEOUT);
        }
        notice_exit();
    }
    process::before_exit_handlers(wait);
}

/// Keeps a thread that goes on offloading out of the driver while that shuts down.
#[inline]
pub fn park_during_exit() {
    #[cold]
    fn park() {
        if !threads::is_main() && !is_inside() {
            sleep_while(|| PROCESS.unpark_at.get().is_none_or(|&end| Instant::now() < end));
        }
    }
    if PROCESS.parks_threads.load(Ordering::Relaxed) {
        park();
    }
}

/// Returns to one thread only, which is to report an error and end the process.
pub fn claim_termination() {
    while PROCESS.terminating.swap(true, Ordering::SeqCst) {
        std::thread::park();
    }
}

fn sleep_while(condition: impl Fn() -> bool) {
    while condition() {
        std::thread::sleep(Duration::from_micros(100));
    }
}
