//! A device's memory: the pool, the program's own allocations, and what can be shared.

use crate::address::{DeviceAddr, HostAddr, HostRange};
use crate::mapping::{DeviceMemory, StorageReason};
use crate::policy::Reach;
use crate::pool::{Block, Driver, Limits, Placement, Pool};
use crate::settings::PoolSettings;
use hashbrown::HashMap;
use ompzc_plugin_api::{DeviceInfo, Error, MemoryKind, client};
use std::collections::BTreeMap;

pub(super) struct Memory {
    pub pool: Pool<PluginDriver>,
    pub reach: Reach,
    /// From `omp_target_alloc`.
    pub allocations: HashMap<DeviceAddr, Block>,
    /// From `llvm_omp_target_alloc_host` and `_shared`: each start, with its end and kind.
    pub host_visible: BTreeMap<HostAddr, (HostAddr, MemoryKind)>,
}

impl Memory {
    pub fn new(
        device: client::Device,
        info: &DeviceInfo,
        pool: &PoolSettings,
        reach: Reach,
    ) -> Self {
        let driver = PluginDriver { device, fill_queue: None };
        Self {
            pool: Pool::new(driver, Limits::new(pool, info), pool.debug_fill),
            reach,
            allocations: HashMap::new(),
            host_visible: BTreeMap::new(),
        }
    }

    pub fn is_host_visible(&self, range: HostRange) -> bool {
        let block = self.host_visible.range(..=range.begin).next_back();
        block.is_some_and(|(_, &(end, _))| range.begin < end && range.end <= end)
    }
}

impl DeviceMemory for Memory {
    #[inline]
    fn obstacle_to_sharing(&self, range: HostRange) -> Option<StorageReason> {
        match self.reach {
            Reach::Everything => None,
            Reach::DriverMemory if self.is_host_visible(range) => None,
            Reach::DriverMemory => Some(StorageReason::Unreachable),
            Reach::Nothing => Some(StorageReason::ZeroCopyOff),
        }
    }

    #[inline]
    fn allocate(&mut self, placement: Placement) -> Result<Block, Error> {
        self.pool.allocate(placement)
    }

    #[inline]
    fn release(&mut self, block: Block) {
        self.pool.release(block);
    }
}

pub(super) struct PluginDriver {
    device: client::Device,
    fill_queue: Option<client::Queue>,
}

impl Driver for PluginDriver {
    fn allocate(&mut self, bytes: u64) -> Result<DeviceAddr, Error> {
        self.device.allocate(MemoryKind::Device, bytes).map(DeviceAddr)
    }

    fn free(&mut self, address: DeviceAddr) {
        // A block that the driver will not take back is lost, and the program can go on.
        // SAFETY: the pool frees what `allocate` gave, after the queues that used it have finished.
        let _ = unsafe { self.device.free(MemoryKind::Device, address.0) };
    }

    fn fill(&mut self, address: DeviceAddr, bytes: u64, value: u8) {
        if self.fill_queue.is_none() {
            self.fill_queue = self.device.create_queue().ok();
        }
        // The fill is a debugging aid. A device that fails it will fail the next real work too.
        if let Some(queue) = &mut self.fill_queue {
            // SAFETY: the pool fills a block of its own that nothing is using.
            let _ = unsafe { queue.fill(address.0, bytes, value) };
            let _ = queue.finish();
        }
    }
}
