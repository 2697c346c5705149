//! The buffers that a thread reuses from one construct to the next, so that a warm one allocates
//! nothing.

use super::lane::Lanes;
use crate::address::DeviceAddr;
use crate::mapping::{MapItem, Plan, Translation};
use ompzc_plugin_api::Argument;
use std::cell::Cell;

/// A thread keeps buffers for this many items. One huge mapper should not cost memory for ever.
const ITEMS_KEPT: usize = 1 << 20;

#[derive(Default)]
pub struct Workspace {
    /// The current construct's items, which the caller fills in.
    pub items: Vec<MapItem>,
    /// Where each item's base lies on the device, after entering.
    pub translations: Vec<Option<Translation>>,
    pub(super) plan: Plan,
    /// The copies that are queued behind a kernel.
    pub(super) returns: Plan,
    pub(super) arguments: Vec<Argument>,
    /// Pointers to write into firstprivate data: where, and what.
    pub(super) patches: Vec<(DeviceAddr, DeviceAddr)>,
    pub(super) lanes: Lanes,
}

thread_local!(static IDLE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) });

/// A call from inside another, or from an exit handler, gets a fresh workspace.
#[inline]
pub fn with_workspace<T>(work: impl FnOnce(&mut Workspace) -> T) -> T {
    let mut workspace = IDLE.try_with(Cell::take).ok().flatten().unwrap_or_default();
    workspace.items.clear();
    let outcome = work(&mut workspace);
    if workspace.items.capacity() <= ITEMS_KEPT {
        let _ = IDLE.try_with(|idle| idle.set(Some(workspace)));
    }
    outcome
}
