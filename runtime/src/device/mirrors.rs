//! A global that several images define, such as a C++ `inline` variable used in two libraries.
//!
//! The host has one instance, but each image is linked to its own. The first to be loaded is the one
//! in the table. The others mirror it around each kernel of their image.

use super::lane::Lane;
use crate::address::{DeviceAddr, HostAddr, HostRange};
use crate::error::Result;
use crate::mapping::Way;
use crate::source::Name;
use parking_lot::RwLock;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(super) struct Mirror {
    pub name: Name,
    pub bytes: u64,
    pub original: DeviceAddr,
    pub reflection: DeviceAddr,
}

/// Those of one image on one device.
#[derive(Default)]
pub(super) struct Mirrors {
    pub list: Vec<Mirror>,
    /// Another image mirrors a global of this one.
    pub is_reflected: Arc<AtomicBool>,
}

impl Mirror {
    /// # Safety
    /// `at` is one of the mirror's two instances, and `buffer` has its size.
    unsafe fn exchange(
        &self,
        way: Way,
        buffer: &mut [u8],
        at: DeviceAddr,
        lane: &mut Lane,
    ) -> Result<()> {
        let host = HostRange::new(HostAddr::of(buffer.as_mut_ptr()), self.bytes);
        // SAFETY: the caller's promise; the lane finishes while the buffer is borrowed.
        unsafe { lane.copy(way, host, at, self.name) }.and(lane.finish())
    }

    /// # Safety
    /// As for `exchange`.
    unsafe fn read(&self, at: DeviceAddr, lane: &mut Lane) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.bytes as usize];
        // SAFETY: the caller's promise.
        unsafe { self.exchange(Way::ToHost, &mut bytes, at, lane) }.map(|()| bytes)
    }
}

impl Mirrors {
    /// Whether the image shares no global with another.
    #[inline]
    pub fn is_alone(&self) -> bool {
        self.list.is_empty() && !self.is_reflected.load(Ordering::Relaxed)
    }

    /// Refreshes the mirrors, runs `kernel` to its end, and passes on the bytes that it changed.
    /// Meanwhile no other kernel may use any instance, so the device's kernels take `turns`.
    ///
    /// # Safety
    /// The lane leads to the mirrors' device, where all the images concerned are still loaded.
    pub unsafe fn around(
        &self,
        turns: &RwLock<()>,
        lane: &mut Lane,
        kernel: impl FnOnce(&mut Lane) -> Result<()>,
    ) -> Result<()> {
        if self.list.is_empty() {
            let _turn = turns.read();
            return kernel(lane);
        }
        let _turn = turns.write();
        // SAFETY: the caller's promise; every buffer comes from `read`.
        unsafe {
            let mut snapshots = Vec::new();
            for mirror in &self.list {
                let mut before = mirror.read(mirror.original, lane)?;
                mirror.exchange(Way::ToDevice, &mut before, mirror.reflection, lane)?;
                snapshots.push(before);
            }
            kernel(lane)?;
            for (mirror, before) in self.list.iter().zip(snapshots) {
                let after = mirror.read(mirror.reflection, lane)?;
                if after == before {
                    continue;
                }
                // The kernel may have written the original too, through a pointer.
                let mut merged = mirror.read(mirror.original, lane)?;
                for ((byte, old), new) in merged.iter_mut().zip(before).zip(after) {
                    *byte = if old == new { *byte } else { new };
                }
                mirror.exchange(Way::ToDevice, &mut merged, mirror.original, lane)?;
            }
        }
        Ok(())
    }
}
