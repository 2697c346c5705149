//! What a device's one lock guards.

use super::catalog::Catalog;
use super::lock::MutexGuard;
use crate::base::address::DeviceAddr;
use crate::base::error::Result;
use crate::mapping::{Owner, Sharing, Table};
use crate::pool::{Block, Pool};
use hashbrown::HashMap;
use std::collections::VecDeque;
use std::sync::Arc;

pub(super) type Locked<'a> = MutexGuard<'a, State>;

pub(super) struct State {
    pub table: Table,
    pub sharing: Sharing,
    pub catalog: Catalog,
    /// Some loaded library `requires unified_shared_memory`.
    pub unified: bool,

    pub pool: Pool,
    /// From `omp_target_alloc`, each with the size that was asked for.
    pub allocations: HashMap<DeviceAddr, (Block, u64)>,
    /// Released blocks that are not back in the pool yet, each with the backlog's position then.
    pub retired: VecDeque<(u64, Block)>,
    /// How many threads are passing evicted chunks to the driver.
    pub freeing: u32,

    /// `nowait` constructs that no thread is inside.
    pub suspended: Vec<Suspension>,
    /// An observer with checkpoints is following one construct, and the others wait.
    pub inspecting: bool,
    /// Live interop objects, through which the program can see the device's work at any time.
    pub interop_objects: u32,
    /// `omp_target_is_accessible` has said yes, so a kernel may use host memory that is not mapped.
    pub host_memory_offered: bool,
}

pub(super) struct Suspension {
    pub owner: Owner,
    /// In the blocks that the construct has allocated.
    pub bytes: u64,
    pub construct: Arc<dyn Resume>,
}

/// A suspended construct, as a thread that waits for its entries sees it.
pub(super) trait Resume: Send + Sync {
    /// Runs the construct until it has freed some of its entries.
    fn free_entries(&self) -> Result<()>;
}

impl State {
    /// Whether the host could see a kernel's results other than through a construct or a routine.
    pub fn is_open_to_host(&self) -> bool {
        self.unified
            || self.table.has_shared()
            || !self.sharing.host_visible.is_empty()
            || self.interop_objects > 0
            || self.host_memory_offered
    }
}
