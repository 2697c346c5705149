//! Digests of copied data, from which `ompzc report` learns that a copy changed nothing.

use super::event::Event;
use super::observer::{Needs, Observer};
use crate::base::address::{HostAddr, HostRange};
use crate::os::pages;
use ompzc_plugin_api::{Capabilities, MemoryKind};
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

/// The end of each block of coarse-grained SVM, by its start. Another thread's kernel may have one
/// unmapped at any moment, so it gets no digest.
static COARSE_GRAINED: RwLock<BTreeMap<HostAddr, HostAddr>> = RwLock::new(BTreeMap::new());

pub struct Digests;

impl Observer for Digests {
    fn needs(&self) -> Needs {
        Needs::DIGESTS | Needs::STEPS
    }

    fn record(&self, event: &Event<'_>) {
        match *event {
            Event::Allocated { device, kind, host, at }
                if kind != MemoryKind::Device
                    && device.has(Capabilities::COARSE_GRAINED_HOST_VISIBLE) =>
            {
                COARSE_GRAINED.write().insert(HostAddr(at.0), HostAddr(at.0 + host.bytes()));
            }
            Event::Freed { at, .. } => _ = COARSE_GRAINED.write().remove(&HostAddr(at.0)),
            _ => {}
        }
    }
}

/// The seed keeps it from telling anything but whether the data has changed.
///
/// # Safety
/// The range is valid to read, or is coarse-grained SVM.
pub unsafe fn digest_of(range: HostRange) -> Option<u64> {
    static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));
    let last_before = COARSE_GRAINED.read().range(..range.end).next_back().map(|it| *it.1);
    if last_before.is_some_and(|end| end > range.begin) {
        return None;
    }
    // SAFETY: the caller promises that any other range is readable.
    Some(xxhash_rust::xxh3::xxh3_64_with_seed(unsafe { pages::bytes_at(range) }, *SEED))
}
