//! The memory behind a plan's pool, or behind one resource when they are laid out individually.

use crate::base::address::{DeviceAddr, HostAddr};
use crate::base::error::Result;
use crate::device::{Device, memory};
use crate::mapping::Reach;
use crate::pool::Placement;
use ompzc_plugin_api::MemoryKind;

/// A host range and its counterpart on the device, which under zero-copy is the same range.
pub struct Backing {
    pub host: HostAddr,
    pub device: DeviceAddr,
    /// From `posix_memalign`, or 0.
    host_block: u64,
    device_block: Option<(&'static Device, u64)>,
}

impl Backing {
    /// `None` if there is not enough memory. `device` is `None` for the host.
    pub fn new(device: Option<&'static Device>, placement: Placement) -> Result<Option<Self>> {
        let mut backing =
            Self { host: HostAddr(0), device: DeviceAddr(0), host_block: 0, device_block: None };
        let reach = device.map_or(Reach::Everything, Device::reach);
        if reach != Reach::DriverMemory {
            let (mut block, bytes) =
                (std::ptr::null_mut(), placement.bytes.saturating_add(placement.offset).max(1));
            // SAFETY: `block` is valid to write, and the alignment is a power of two.
            if unsafe {
                libc::posix_memalign(&mut block, placement.alignment as usize, bytes as usize)
            } != 0
            {
                return Ok(None);
            }
            backing.host_block = block as u64;
            backing.host = HostAddr(placement.within(backing.host_block));
            backing.device = DeviceAddr(backing.host.0);
        }
        if let Some(device) = device.filter(|_| reach != Reach::Everything) {
            let kind =
                if reach == Reach::Nothing { MemoryKind::Device } else { MemoryKind::Shared };
            let Some(block) = memory::allocate(device, kind, placement.padded_bytes().max(1))?
            else {
                return Ok(None);
            };
            backing.device_block = Some((device, block));
            backing.device = DeviceAddr(placement.within(block));
            if kind == MemoryKind::Shared {
                backing.host = HostAddr(backing.device.0);
            }
        }
        Ok(Some(backing))
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        // SAFETY: both blocks are ours, and `ompzc.h` forbids using a resource after its release.
        unsafe {
            libc::free(self.host_block as *mut _);
            let _ = self.device_block.map(|(device, block)| memory::free(device, block));
        }
    }
}
