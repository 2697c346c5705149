//! Keeps the mapping table in step with a memory plan's layout.

use super::backing::Backing;
use super::layout::{self, Flags, Layout, PlanError, Usage, aligned};
use crate::base::address::{HostAddr, HostRange};
use crate::base::error::Result;
use crate::base::source::{Location, Name};
use crate::device::{self, Action, Device, Request, presence, with_workspace};
use crate::manager::devices;
use crate::mapping::{MapFlags, MapItem, TransferReason};
use crate::pool::Placement;
use ompzc_plugin_api::Direction;
use std::ffi::{CStr, CString};

/// An external resource keeps its host address modulo this much.
const POOL_ALIGNMENT: u64 = 4096;

/// What the layout does not know of a resource.
#[derive(Default)]
struct Binding {
    external: Option<HostAddr>,
    /// While it is allocated.
    host: Option<HostRange>,
    individual: Option<Backing>,
}

pub struct MemoryPlan {
    /// `None` for the host.
    device: Option<&'static Device>,
    layout: Layout,
    bindings: Vec<Binding>,
    /// `None` when resources are laid out individually.
    pool: Option<Backing>,
    last_error: CString,
}

impl MemoryPlan {
    /// `None` if there is no memory for the pool.
    pub fn new(
        device: Option<&'static Device>,
        bytes: u64,
        individual: bool,
    ) -> Result<Option<Self>> {
        let placement = Placement { bytes, alignment: POOL_ALIGNMENT, offset: 0 };
        let pool = if individual { None } else { Backing::new(device, placement)? };
        let (layout, last_error) = (Layout::new(bytes), CString::default());
        Ok((individual || pool.is_some()).then(|| Self {
            device,
            layout,
            bindings: Vec::new(),
            pool,
            last_error,
        }))
    }

    pub fn add(&mut self, name: &str, flags: u32, bytes: u64) -> Result<i32> {
        let index = self.layout.add(Name::interned(name), flags, bytes)?;
        self.bindings.push(Binding::default());
        Ok(index as i32)
    }

    pub fn resize(&mut self, id: i32, bytes: u64) -> Result<()> {
        self.layout.unallocated(self.layout.index(id)?)?.bytes = bytes;
        Ok(())
    }

    pub fn set_external(&mut self, id: i32, host: HostRange) -> Result<()> {
        let index = self.layout.index(id)?;
        let resource = self.layout.unallocated(index)?;
        if !resource.flags.contains(Flags::EXTERNAL) {
            resource.refuse("was not added with OMPZC_EXTERNAL")?;
        }
        resource.bytes = host.bytes();
        self.bindings[index].external = Some(host.begin).filter(|begin| begin.0 != 0);
        Ok(())
    }

    pub fn set_group(&mut self, id: i32, group: u32) -> Result<()> {
        Ok(self.layout.set_group(self.layout.index(id)?, group)?)
    }

    /// False if something found no room.
    pub fn allocate_all(&mut self) -> Result<bool> {
        for index in self.layout.pending() {
            if self.allocate(index as i32)?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `None` if there is no room.
    pub fn allocate(&mut self, id: i32) -> Result<Option<HostAddr>> {
        let index = self.layout.index(id)?;
        let (resource, external) =
            (self.layout.unallocated(index)?.clone(), self.bindings[index].external);
        let placement = match external {
            Some(begin) => {
                let alignment =
                    Placement::like(HostRange::new(begin, 0), begin).alignment.min(POOL_ALIGNMENT);
                Placement { bytes: resource.bytes, alignment, offset: begin.0 % alignment }
            }
            None if resource.flags.contains(Flags::EXTERNAL) => {
                resource.refuse("needs ompzc_plan_set_external first")?
            }
            None => aligned(resource.bytes),
        };
        let individual =
            if self.pool.is_none() { Backing::new(self.device, placement)? } else { None };
        let Some(backing) = self.pool.as_ref().or(individual.as_ref()) else {
            return Ok(
                self.no_room(format!("no memory for {} ({} bytes)", resource.name, resource.bytes))
            );
        };
        let offset = match self.layout.allocate(index, placement) {
            Err(error @ PlanError::NoRoom { .. }) => return Ok(self.no_room(error.to_string())),
            Ok(_) if individual.is_some() => 0,
            offset => offset?,
        };
        let host =
            HostRange::new(external.unwrap_or(HostAddr(backing.host.0 + offset)), resource.bytes);
        if let Some(device) = self.device.filter(|_| !host.is_empty()) {
            devices::device_with_images(device.description.number.into())?;
            presence::add_resource(device, host, backing.device.plus(offset), resource.name)?;
        }
        self.bindings[index] = Binding { external, host: Some(host), individual };
        Ok(Some(host.begin))
    }

    fn no_room(&mut self, message: String) -> Option<HostAddr> {
        self.last_error = CString::new(message).unwrap_or_default();
        None
    }

    pub fn last_error(&self) -> &CStr {
        &self.last_error
    }

    pub fn host_range(&self, id: i32) -> Result<HostRange> {
        let index = self.layout.index(id)?;
        match self.bindings[index].host {
            Some(host) => Ok(host),
            None => Ok(self.layout.resources[index]
                .refuse("is not allocated; ompzc_plan_error may say why")?),
        }
    }

    pub fn release(&mut self, id: i32) -> Result<()> {
        self.layout.release(self.layout.index(id)?)?;
        self.unbind_released()
    }

    pub fn push(&mut self) {
        self.layout.push();
    }

    pub fn pop(&mut self) -> Result<()> {
        self.layout.pop()?;
        self.unbind_released()
    }

    pub fn reset(&mut self) -> Result<()> {
        self.layout.reset();
        self.unbind_released()
    }

    fn unbind_released(&mut self) -> Result<()> {
        let pairs = self.layout.resources.iter().zip(&mut self.bindings);
        for (_, binding) in pairs.filter(|(resource, _)| resource.offset.is_none()) {
            if let Some((device, host)) =
                self.device.zip(binding.host.take().filter(|it| !it.is_empty()))
            {
                presence::remove_resource(device, host.begin)?;
            }
            binding.individual = None;
        }
        Ok(())
    }

    /// Copies all that travels this way in bulk.
    ///
    /// # Safety
    /// The memory of external resources is valid.
    pub unsafe fn copy_all(&mut self, direction: Direction) -> Result<()> {
        let flag = if direction == Direction::HostToDevice { Flags::INPUT } else { Flags::OUTPUT };
        let travels = |it: &layout::Resource| {
            it.offset.is_some() && it.flags & (flag | Flags::MANUAL_TRANSFER) == flag
        };
        let ids: Vec<_> =
            (0..).zip(&self.layout.resources).filter(|it| travels(it.1)).map(|it| it.0).collect();
        // SAFETY: the caller promises the external resources.
        unsafe { self.copy(direction, &ids) }
    }

    /// # Safety
    /// As for [`Self::copy_all`].
    pub unsafe fn copy(&mut self, direction: Direction, ids: &[i32]) -> Result<()> {
        let flags =
            if direction == Direction::HostToDevice { MapFlags::TO } else { MapFlags::FROM };
        with_workspace(|work| {
            for &id in ids {
                let range = self.host_range(id)?;
                let resource = &mut self.layout.resources[id as usize];
                resource.awaits_copy &= direction == Direction::HostToDevice;
                let item = MapItem {
                    flags,
                    range,
                    base: range.begin,
                    name: resource.name,
                    ..MapItem::default()
                };
                work.items.extend((!range.is_empty()).then_some(item));
            }
            let action = Action::Update(TransferReason::Planned);
            let request = Request { action, location: Location::default(), nowait: false };
            // SAFETY: the caller promises the external resources, and the others lie in the plan's
            // own memory.
            self.device.map_or(Ok(()), |device| unsafe { device::run(device, &request, work) })
        })
    }

    pub fn usage(&self) -> Usage {
        self.layout.usage()
    }

    pub fn destroy(mut self) -> Result<()> {
        self.layout.resources.iter_mut().for_each(|resource| resource.offset = None);
        self.unbind_released()
    }
}
