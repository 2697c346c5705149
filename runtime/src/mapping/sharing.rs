//! Which host memory a device uses in place.

use super::entry::StorageReason;
use super::imported_pages::ImportRules;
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
    /// `None` unless what lies beyond that reach may be imported.
    pub imports: Option<ImportRules>,
    /// The driver's host-visible blocks: each start, with its end and kind.
    pub host_visible: BTreeMap<HostAddr, (HostAddr, MemoryKind)>,
}

impl Sharing {
    pub fn new(reach: Reach) -> Self {
        Self { reach, imports: None, host_visible: BTreeMap::new() }
    }

    pub fn is_on(&self) -> bool {
        self.reach != Reach::Nothing || self.imports.is_some()
    }

    pub fn is_host_visible(&self, range: HostRange) -> bool {
        let block = self.host_visible.range(..=range.begin).next_back();
        block.is_some_and(|(_, &(end, _))| range.begin < end && range.end <= end)
    }

    /// Why the range cannot be shared at its own address; `None` if it can.
    #[inline]
    pub fn obstacle(&self, range: HostRange) -> Option<StorageReason> {
        match self.reach {
            Reach::Everything => None,
            Reach::DriverMemory if self.is_host_visible(range) => None,
            Reach::DriverMemory => Some(StorageReason::Unreachable),
            Reach::Nothing if self.imports.is_none() => Some(StorageReason::ZeroCopyOff),
            Reach::Nothing if self.is_host_visible(range) => Some(StorageReason::DriverCopiesIt),
            Reach::Nothing => Some(StorageReason::Unreachable),
        }
    }
}
