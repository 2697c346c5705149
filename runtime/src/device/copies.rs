//! `omp_target_memcpy` and `omp_target_memset`: copies and fills that no construct makes.

use super::context::Device;
use super::presence;
use super::workspace::{Queues, with_workspace};
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::error::Result;
use crate::base::source::Location;
use crate::mapping::{Transfer, TransferReason};
use crate::trace::{self, Event};
use ompzc_plugin_api::Direction;

/// The most that a copy between two devices holds on the host at a time.
const RELAY_BYTES: u64 = 16 << 20;

/// One contiguous part of a copy.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub destination: u64,
    pub source: u64,
    pub bytes: u64,
}

impl Span {
    /// # Safety
    /// Both ranges are valid host memory. They may overlap.
    unsafe fn copy_on_host(self) {
        let (from, to) = (self.source as *const u8, self.destination as *mut u8);
        if self.source != self.destination {
            // SAFETY: the caller promises both ranges.
            unsafe { std::ptr::copy(from, to, self.bytes as usize) }
        }
    }

    fn overlaps(self) -> bool {
        self.source.abs_diff(self.destination) < self.bytes
    }
}

/// # Safety
/// The range is memory of this device.
pub unsafe fn fill(device: &'static Device, at: DeviceAddr, bytes: u64, value: u8) -> Result<()> {
    device.backlog.drain()?;
    trace::emit(|| Event::Fill { origin: device.origin(Location::default()), at, bytes });
    with_workspace(|work| {
        let queue = work.queues.to(device)?;
        // SAFETY: the caller promises the range, and the queue finishes at once.
        unsafe { queue.fill(at, bytes, value) }.and(queue.finish())
    })
}

/// Copies between any two devices, where `None` is the host, and waits for it.
///
/// # Safety
/// Each span's two ranges are valid memory of their devices.
pub unsafe fn copy_between(
    to: Option<&'static Device>,
    from: Option<&'static Device>,
    spans: impl Iterator<Item = Span>,
) -> Result<()> {
    let devices = || to.into_iter().chain(from);
    devices().try_for_each(|device| device.backlog.drain())?;
    with_workspace(|work| {
        let queues = &mut work.queues;
        for span in spans.filter(|span| span.bytes > 0) {
            // SAFETY: the caller promises both ranges, and the queues finish below.
            unsafe {
                match (to, from) {
                    (None, None) => span.copy_on_host(),
                    (Some(to), None) => copy(to, Direction::HostToDevice, span, queues)?,
                    (None, Some(from)) => copy(from, Direction::DeviceToHost, span, queues)?,
                    (Some(to), Some(from)) if std::ptr::eq(to, from) && !span.overlaps() => {
                        copy(to, Direction::WithinDevice, span, queues)?;
                    }
                    (Some(to), Some(from)) => relay(to, from, span, queues)?,
                }
            }
        }
        devices().try_for_each(|device| queues.to(device)?.finish())
    })
}

/// Queues a copy that concerns one device.
///
/// # Safety
/// Both ranges are valid until the device's queue is finished.
unsafe fn copy(
    device: &'static Device,
    direction: Direction,
    span: Span,
    queues: &mut Queues,
) -> Result<()> {
    let (near, far) = match direction {
        Direction::DeviceToHost => (span.destination, span.source),
        _ => (span.source, span.destination),
    };
    let range = |address| HostRange::new(HostAddr(address), span.bytes);
    let transfer =
        Transfer::outside_table(direction, range(near), DeviceAddr(far), TransferReason::Routine);
    let (queue, origin) = (queues.to(device)?, device.origin(Location::default()));
    // Under zero-copy a mapped pointer is the host's own, so the two sides can overlap.
    if span.overlaps() && presence::can_access(device, range(far)) {
        let transfer = Transfer { elided: near == far, is_queued: near != far, ..transfer };
        // SAFETY: the caller promises both ranges, and the device's is host memory too.
        return unsafe {
            queue.transfer_by(origin, &transfer, |_| {
                span.copy_on_host();
                Ok(())
            })
        };
    }
    // SAFETY: the caller promises that both ranges last.
    unsafe { queue.transfer(origin, &transfer) }
}

/// Copies through the host, a part at a time.
///
/// # Safety
/// Both ranges are valid memory of their devices.
unsafe fn relay(
    to: &'static Device,
    from: &'static Device,
    span: Span,
    queues: &mut Queues,
) -> Result<()> {
    // Overlapping ranges go in one piece, which makes the copy a move.
    let part_bytes = if span.overlaps() { span.bytes } else { span.bytes.min(RELAY_BYTES) };
    let mut buffer = vec![0u8; part_bytes as usize];
    for offset in (0..span.bytes).step_by(part_bytes as usize) {
        let (host, bytes) = (buffer.as_mut_ptr() as u64, part_bytes.min(span.bytes - offset));
        let down = Span { destination: host, source: span.source + offset, bytes };
        let up = Span { destination: span.destination + offset, source: host, bytes };
        for (device, direction, part) in
            [(from, Direction::DeviceToHost, down), (to, Direction::HostToDevice, up)]
        {
            // SAFETY: the caller promises the device's range; the queue finishes before the buffer is reused.
            unsafe { copy(device, direction, part, queues) }.and(queues.to(device)?.finish())?;
        }
    }
    Ok(())
}
