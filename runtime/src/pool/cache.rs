//! Idle chunks, kept by size class and evicted oldest first.

use super::placement::size_class;
use crate::base::address::DeviceAddr;
use crate::base::settings::PoolSettings;
use hashbrown::HashMap;
use ompzc_plugin_api::{Capabilities, DeviceInfo};
use std::collections::VecDeque;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub idle_bytes: u64,
    /// Larger blocks go straight back to the driver.
    pub threshold: u64,
}

impl Limits {
    pub fn new(settings: &PoolSettings, device: &DeviceInfo) -> Self {
        // Where RAM is shared, idle device memory is memory that the program itself cannot have.
        let shared = device.capabilities.contains(Capabilities::SHARES_HOST_RAM);
        let default_fraction = match settings.idle_bytes {
            Some(_) => 1.0,
            None if shared => 0.25,
            None => 0.75,
        };
        let fraction = settings.idle_fraction.unwrap_or(default_fraction);
        let share = (device.total_bytes as f64 * fraction) as u64;
        Self {
            idle_bytes: share.min(settings.idle_bytes.unwrap_or(u64::MAX)),
            threshold: settings.threshold.unwrap_or(u64::MAX),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Statistics {
    pub allocations: u64,
    /// The allocations that the pool could not serve from what it had.
    pub driver_allocations: u64,
    pub evictions: u64,
    /// In blocks that are handed out.
    pub live_bytes: u64,
    pub peak_live_bytes: u64,
    /// In driver allocations that wait for reuse.
    pub idle_bytes: u64,
    /// In all driver allocations.
    pub held_bytes: u64,
    pub peak_held_bytes: u64,
}

impl Statistics {
    #[inline]
    pub(super) fn count_allocation(&mut self, bytes: u64) {
        self.allocations += 1;
        self.live_bytes += bytes;
        self.peak_live_bytes = self.peak_live_bytes.max(self.live_bytes);
    }
}

/// One driver allocation.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Chunk {
    pub address: DeviceAddr,
    pub bytes: u64,
    cached: bool,
}

pub(super) struct Cache {
    pub limits: Limits,
    pub statistics: Statistics,
    /// Given up, and not yet freed.
    pub evicted: Vec<DeviceAddr>,
    /// By size class; each list is oldest first, with the time at which each chunk came back.
    idle: HashMap<usize, VecDeque<(u64, Chunk)>>,
    clock: u64,
}

impl Cache {
    pub fn new(limits: Limits) -> Self {
        let (statistics, evicted, idle) = Default::default();
        Self { limits, statistics, evicted, idle, clock: 0 }
    }

    /// An idle chunk of at least `bytes`, in the same size class.
    pub fn take(&mut self, bytes: u64) -> Option<Chunk> {
        let list = self.idle.get_mut(&size_class(bytes).0)?;
        // The newest is the likeliest to be in the processor's caches.
        let (_, chunk) = list.remove(list.iter().rposition(|(_, it)| it.bytes >= bytes)?)?;
        self.statistics.idle_bytes -= chunk.bytes;
        Some(chunk)
    }

    /// Counts a new driver allocation. `cached` says whether to keep it when it comes back.
    pub fn admit(&mut self, address: DeviceAddr, bytes: u64, cached: bool) -> Chunk {
        let statistics = &mut self.statistics;
        statistics.driver_allocations += 1;
        statistics.held_bytes += bytes;
        statistics.peak_held_bytes = statistics.peak_held_bytes.max(statistics.held_bytes);
        Chunk { address, bytes, cached }
    }

    pub fn give_back(&mut self, chunk: Chunk) {
        let Some(room) = self.limits.idle_bytes.checked_sub(chunk.bytes).filter(|_| chunk.cached)
        else {
            return self.give_up(chunk);
        };
        self.evict_down_to(room);
        self.clock += 1;
        self.idle.entry(size_class(chunk.bytes).0).or_default().push_back((self.clock, chunk));
        self.statistics.idle_bytes += chunk.bytes;
    }

    pub fn evict_down_to(&mut self, bytes: u64) {
        while self.statistics.idle_bytes > bytes {
            self.idle.retain(|_, list| !list.is_empty());
            let oldest = self.idle.values_mut().min_by_key(|list| list.front().map(|it| it.0));
            let Some((_, chunk)) = oldest.and_then(VecDeque::pop_front) else { return };
            self.statistics.idle_bytes -= chunk.bytes;
            self.statistics.evictions += 1;
            self.give_up(chunk);
        }
    }

    fn give_up(&mut self, chunk: Chunk) {
        self.statistics.held_bytes -= chunk.bytes;
        self.evicted.push(chunk.address);
    }
}
