//! Which host memory a device uses in place.

use super::entry::StorageReason;
use crate::base::address::{HostAddr, HostRange};
use ompzc_plugin_api::MemoryKind;
use std::collections::BTreeMap;

/// Which host memory is mapped as `shared`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Nothing,
    /// Only what the driver allocated as host-visible.
    DriverMemory,
    Everything,
}

pub struct Sharing {
    pub reach: Reach,
    /// The driver's host-visible blocks: each start, with its end and kind.
    pub host_visible: BTreeMap<HostAddr, (HostAddr, MemoryKind)>,
}

impl Sharing {
    pub fn new(reach: Reach) -> Self {
        Self { reach, host_visible: BTreeMap::new() }
    }

    pub fn is_host_visible(&self, range: HostRange) -> bool {
        let block = self.host_visible.range(..=range.begin).next_back();
        block.is_some_and(|(_, &(end, _))| range.begin < end && range.end <= end)
    }

    /// Why the range cannot be shared; `None` if it can.
    #[inline]
    pub fn obstacle(&self, range: HostRange) -> Option<StorageReason> {
        match self.reach {
            Reach::Everything => None,
            Reach::DriverMemory if self.is_host_visible(range) => None,
            Reach::DriverMemory => Some(StorageReason::Unreachable),
            Reach::Nothing => Some(StorageReason::ZeroCopyOff),
        }
    }
}
