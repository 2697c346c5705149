//! Times what is neither a copy, a kernel nor a build.

use super::event::Event;
use super::observer::{Needs, announce, needs};
use super::output::now;
use ompzc_report::Chore;
use std::cell::Cell;

// What this thread's chores and builds have taken so far.
thread_local!(static ACCOUNTED: Cell<u64> = const { Cell::new(0) });

/// Keeps time that has an event of its own out of the chore around it.
pub fn account_for(nanoseconds: u64) {
    ACCOUNTED.set(ACCOUNTED.get() + nanoseconds);
}

/// No table may be locked.
pub fn timed<T>(chore: Chore, work: impl FnOnce() -> T) -> T {
    if !needs(Needs::TIMES) && !needs(Needs::COUNTS) {
        return work();
    }
    let (start, accounted) = (now(), ACCOUNTED.get());
    let outcome = work();
    let nanoseconds = (now() - start).saturating_sub(ACCOUNTED.get() - accounted);
    account_for(nanoseconds);
    announce(&Event::Chore { chore, nanoseconds });
    outcome
}
