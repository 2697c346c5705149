//! A writable global that several images define, such as a C++ `inline` variable used in two libraries.
//!
//! The host has one instance, but each image is linked to its own. The first to be loaded is the
//! original, which the table has. The others are duplicates, kept alike around their image's kernels.

use super::queue::Queue;
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::error::Result;
use crate::base::source::Name;
use crate::mapping::{Transfer, TransferReason};
use crate::trace::Origin;
use ompzc_plugin_api::Direction;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(super) struct Duplicate {
    pub name: Name,
    pub bytes: u64,
    pub original: DeviceAddr,
    pub own: DeviceAddr,
}

/// Those of one image on one device.
#[derive(Default)]
pub(super) struct Duplicates {
    pub list: Vec<Duplicate>,
    /// Another image has a duplicate of a global of this one.
    pub has_originals: Arc<AtomicBool>,
}

impl Duplicates {
    /// Refreshes the duplicates, has `kernel` run to its end, and passes on the bytes that it changed.
    ///
    /// # Safety
    /// All the images concerned are loaded on the queue's device, and no other kernel is using any
    /// instance.
    pub unsafe fn around(
        &self,
        queue: &mut Queue,
        origin: Origin,
        kernel: impl FnOnce(&mut Queue) -> Result<()>,
    ) -> Result<()> {
        let exchange = |queue: &mut Queue, name, direction, buffer: &mut [u8], at| {
            let host = HostRange::new(HostAddr::of(buffer.as_mut_ptr()), buffer.len() as u64);
            let transfer =
                Transfer::outside_table(direction, host, at, TransferReason::DuplicateGlobal);
            // SAFETY: the caller promises that each instance is loaded, every buffer has its
            // global's size, and the queue finishes while that is borrowed.
            unsafe { queue.transfer(origin, &Transfer { name, ..transfer }) }.and(queue.finish())
        };
        let read = |queue: &mut Queue, global: &Duplicate, at| {
            let mut bytes = vec![0; global.bytes as usize];
            exchange(queue, global.name, Direction::DeviceToHost, &mut bytes, at).map(|()| bytes)
        };
        let mut snapshots = Vec::new();
        for global in &self.list {
            let mut before = read(queue, global, global.original)?;
            exchange(queue, global.name, Direction::HostToDevice, &mut before, global.own)?;
            snapshots.push(before);
        }
        kernel(queue)?;
        for (global, before) in self.list.iter().zip(snapshots) {
            let after = read(queue, global, global.own)?;
            if after == before {
                continue;
            }
            // The kernel may have written the original too, through a pointer.
            let mut merged = read(queue, global, global.original)?;
            for ((byte, old), new) in merged.iter_mut().zip(before).zip(after) {
                *byte = if old == new { *byte } else { new };
            }
            exchange(queue, global.name, Direction::HostToDevice, &mut merged, global.original)?;
        }
        Ok(())
    }
}
