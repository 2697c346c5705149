//! Which threads are inside the runtime.
//!
//! The shared heap must not serve such a thread. And a forked child lacks the other threads: what
//! they held stays held, and those that waited stay in the locks' queues. No lock can be trusted
//! then, so every entry point is a [`Visit`].
#![forbid(unsafe_code)]

use crate::observe;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

/// Threads count themselves on different cache lines, so that they do not slow each other.
#[repr(align(128))]
struct Counter(AtomicU32);

static VISITORS: [Counter; 64] = [const { Counter(AtomicU32::new(0)) }; 64];
static FORKED_AT_WORK: AtomicBool = AtomicBool::new(false);

struct Visitor {
    counter: Cell<Option<&'static Counter>>,
    is_inside: Cell<bool>,
}

// No destructor: registering one allocates, and the shared heap's `malloc` comes here.
thread_local! {
    static THIS_THREAD: Visitor =
        const { Visitor { counter: Cell::new(None), is_inside: Cell::new(false) } };
}

impl Visitor {
    #[cold]
    fn choose_counter(&self) -> &'static Counter {
        static THREADS: AtomicU32 = AtomicU32::new(0);
        let counter = &VISITORS[THREADS.fetch_add(1, Ordering::Relaxed) as usize % VISITORS.len()];
        self.counter.set(Some(counter));
        counter
    }
}

/// Marks this thread as inside the runtime for as long as it lives.
pub struct Visit {
    /// `None` within another visit.
    counter: Option<&'static Counter>,
}

impl Visit {
    #[inline]
    pub fn begin() -> Self {
        let counter = THIS_THREAD.with(|visitor| {
            let is_outermost = !visitor.is_inside.replace(true);
            is_outermost.then(|| visitor.counter.get().unwrap_or_else(|| visitor.choose_counter()))
        });
        counter.inspect(|counter| _ = counter.0.fetch_add(1, Ordering::Acquire));
        Self { counter }
    }
}

impl Drop for Visit {
    #[inline]
    fn drop(&mut self) {
        if let Some(counter) = self.counter {
            counter.0.fetch_sub(1, Ordering::Release);
            THIS_THREAD.with(|visitor| visitor.is_inside.set(false));
        }
    }
}

pub extern "C" fn is_inside() -> bool {
    THIS_THREAD.with(|visitor| visitor.is_inside.get())
}

pub fn others_are_inside() -> bool {
    let visitors: u32 = VISITORS.iter().map(|counter| counter.0.load(Ordering::Acquire)).sum();
    visitors > is_inside().into()
}

/// For `pthread_atfork`.
pub extern "C" fn in_forked_child() {
    observe::stop();
    FORKED_AT_WORK.fetch_or(others_are_inside(), Ordering::Relaxed);
}

/// Whether this process was forked while another thread was inside.
#[inline]
pub fn was_forked_at_work() -> bool {
    FORKED_AT_WORK.load(Ordering::Relaxed)
}
