//! The interface of an observer, and the list of those that are on.

use super::event::{Checkpoint, Event, Memories, Origin};
use crate::base::error::Result;
use crate::os::lifecycle;
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

bitflags::bitflags! {
    /// What an observer asks for beyond the rare events. Only `WAITS` changes how work is queued.
    #[derive(Clone, Copy)]
    pub struct Needs: u32 {
        /// The events of every construct.
        const STEPS = 1 << 0;
        /// The time of every copy and kernel.
        const TIMES = 1 << 1;
        const DIGESTS = 1 << 2;
        /// Each queue counts its work, and times samples of it.
        const COUNTS = 1 << 3;
        const TABLE_DUMPS = 1 << 4;
        /// `Pool` and `End`, at exit.
        const END = 1 << 5;
        /// Each operation ends before the next begins, and no event comes with a table locked.
        const WAITS = 1 << 6;
        /// [`Observer::inspect`], with no other construct's steps under way. It implies `WAITS`.
        const CHECKPOINTS = 1 << 7 | Self::WAITS.bits();
    }
}

pub trait Observer: Sync {
    fn needs(&self) -> Needs;

    /// It may also get events that only another observer has asked for.
    fn record(&self, event: &Event<'_>);

    fn inspect(&self, _: Origin, _: Checkpoint<'_>, _: &mut dyn Memories) -> Result<()> {
        Ok(())
    }
}

/// With room for one of each kind.
static OBSERVERS: [OnceLock<&dyn Observer>; 8] = [const { OnceLock::new() }; 8];
/// The union of their needs.
static NEEDS: AtomicU32 = AtomicU32::new(0);

/// A forked child has none, since it shares their files with its parent.
fn observers() -> impl Iterator<Item = &'static dyn Observer> {
    let slots = if lifecycle::is_forked_child() { &[][..] } else { &OBSERVERS };
    slots.iter().map_while(|slot| slot.get().copied())
}

pub fn add(observer: &'static dyn Observer) {
    let added = OBSERVERS.iter().any(|slot| slot.set(observer).is_ok());
    debug_assert!(added);
    refresh_needs();
}

pub fn refresh_needs() {
    let all = observers().fold(Needs::empty(), |all, observer| all | observer.needs());
    NEEDS.store(all.bits(), Ordering::Relaxed);
}

#[inline]
pub fn needs(wanted: Needs) -> bool {
    Needs::from_bits_retain(NEEDS.load(Ordering::Relaxed)).contains(wanted)
        && !lifecycle::is_forked_child()
}

/// For a frequent event, which is built only if it is needed.
#[inline]
pub fn emit<'a>(event: impl FnOnce() -> Event<'a>) {
    if needs(Needs::STEPS) {
        announce(&event());
    }
}

#[cold]
pub fn announce(event: &Event<'_>) {
    observers().for_each(|observer| observer.record(event));
}

#[cold]
pub fn inspect(origin: Origin, at: Checkpoint<'_>, memories: &mut dyn Memories) -> Result<()> {
    observers().try_for_each(|observer| observer.inspect(origin, at, memories))
}

thread_local!(static IN_CALLBACK: Cell<bool> = const { Cell::new(false) });

/// Runs foreign code that an observer calls, and that may call the runtime in turn.
pub fn call_back(callback: impl FnOnce()) {
    let was_inside = IN_CALLBACK.replace(true);
    callback();
    IN_CALLBACK.set(was_inside);
}

pub fn in_callback() -> bool {
    IN_CALLBACK.get()
}
