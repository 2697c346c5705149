//! Threads that belong to no OpenMP team.
//!
//! A native kernel calls libomp, and inherits the OpenMP state of the thread that runs it. On a
//! thread of a host team it would see that team, and get one thread for its own. To libomp each
//! runner is another initial thread, which is what a device's is meant to be.

use super::{libomp, lifecycle, threads};
use crate::base::error::{Fault, Result};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Waking a sleeping thread costs about this much, so a shorter wait is spent awake.
const SPIN: Duration = Duration::from_micros(50);

type Job = &'static mut (dyn FnMut() + Send);

/// Its locks are the standard library's. parking_lot keeps all sleeping threads in one table, where
/// a forked child would find the idle runners, long gone and their stacks reused.
#[derive(Default)]
struct Runner {
    job: Mutex<Option<Job>>,
    working: AtomicBool,
    changed: Condvar,
}

impl Runner {
    fn set_working(&self, job: Option<Job>) {
        let mut slot = lock(&self.job);
        self.working.store(job.is_some(), Ordering::Release);
        *slot = job;
        drop(slot);
        self.changed.notify_all();
    }

    fn wait_until_working_is(&self, wanted: bool) {
        let reached = || self.working.load(Ordering::Acquire) == wanted;
        let start = Instant::now();
        while !reached() && start.elapsed() < SPIN {
            std::thread::yield_now();
        }
        drop(self.changed.wait_while(lock(&self.job), |_| !reached()));
    }

    fn serve(&self) {
        loop {
            self.wait_until_working_is(true);
            let job = lock(&self.job).take();
            job.into_iter().for_each(|job| job());
            self.set_working(None);
        }
    }
}

/// Nothing that can panic runs under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The idle runners, and the fork count at which they were started: a forked child has none.
static IDLE: Mutex<(u32, Vec<Arc<Runner>>)> = Mutex::new((0, Vec::new()));

fn idle_runner() -> Result<Arc<Runner>> {
    let mut idle = lock(&IDLE);
    if idle.0 != lifecycle::fork_count() {
        *idle = (lifecycle::fork_count(), Vec::new());
    }
    if let Some(runner) = idle.1.pop() {
        return Ok(runner);
    }
    drop(idle);
    let runner = Arc::new(Runner::default());
    let served = Arc::clone(&runner);
    threads::spawn(c"ompzc-region", stack_bytes(), move || served.serve())
        .map_err(Fault::Thread)?;
    Ok(runner)
}

/// As much as the main thread or a team's has, since the same kernel may run on any of them.
fn stack_bytes() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid to write.
    unsafe { libc::getrlimit(libc::RLIMIT_STACK, &mut limit) };
    (limit.rlim_cur.clamp(8 << 20, 1 << 30) as usize).max(libomp::stack_bytes())
}

/// Runs `work` on a thread outside any team, and waits for it.
pub fn run_outside_teams<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    let runner = idle_runner()?;
    let (mut work, mut outcome) = (Some(work), None);
    let mut job = || {
        let run = std::panic::AssertUnwindSafe(|| work.take().map(|work| work()));
        outcome = std::panic::catch_unwind(run).ok().flatten();
    };
    // SAFETY: only the lifetime changes, and the runner has dropped the job when the wait ends.
    let job = unsafe { std::mem::transmute::<&mut (dyn FnMut() + Send), Job>(&mut job) };
    runner.set_working(Some(job));
    runner.wait_until_working_is(false);
    lock(&IDLE).1.push(runner);
    Ok(outcome.ok_or(Fault::Panic)?)
}
