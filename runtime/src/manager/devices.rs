//! The program's devices, by their OpenMP numbers.
#![forbid(unsafe_code)]

use super::open_device::OpenDevice;
use super::startup::{Startup, settings, startup};
use super::{device_choice, policy, registry};
use crate::base::description::DeviceDescription;
use crate::base::error::{Fault, Result};
use crate::base::source::Location;
use crate::base::stderr;
use crate::device::{Device, inspection};
use crate::os::libomp::{self, OffloadPolicy};
use crate::os::{mpi, process};
use crate::trace::{self, Chore, Event, Needs};
use ompzc_plugin_api::client::Plugin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};

/// A construct's `device` when it has no such clause.
const DEFAULT_DEVICE: i64 = -1;
/// `omp_initial_device`.
const INITIAL_DEVICE: i64 = -1;

/// The list is fixed by the libraries that are registered when it is first needed.
struct Devices {
    plugin: Option<Plugin>,
    slots: Vec<Slot>,
    /// Why there are none, unless offloading is switched off.
    shortage: Option<String>,
}

struct Slot {
    description: DeviceDescription,
    index_in_plugin: usize,
    open: OnceLock<Result<OpenDevice>>,
}

static DEVICES: OnceLock<Result<Devices>> = OnceLock::new();

#[inline]
fn devices() -> Result<&'static Devices> {
    #[cold]
    fn find() -> &'static Result<Devices> {
        // Starting libomp starts an OMPT tool, and for that libomp asks how many devices there are.
        libomp::offload_policy();
        DEVICES.get_or_init(|| {
            let startup = startup()?;
            trace::timed(Chore::FindDevices, || Devices::find(startup))
        })
    }
    DEVICES.get().unwrap_or_else(find).as_ref().map_err(Clone::clone)
}

/// Gives the MPI ranks of one machine different default devices. The numbering stays the same for
/// all, so a program that chooses its own device is not affected.
pub(super) fn spread_ranks() -> Result<()> {
    static DONE: AtomicBool = AtomicBool::new(false);
    let (local_rank, settings) = (mpi::local_rank(), settings()?);
    let is_chosen = || settings.has_default_device || libomp::default_device() != 0;
    if local_rank > 0 && !DONE.swap(true, Ordering::Relaxed) && !is_chosen() {
        let names: Vec<_> = devices()?.slots.iter().map(|it| &*it.description.info.name).collect();
        libomp::set_default_device(mpi::device_for(local_rank, &names) as i32);
    }
    Ok(())
}

impl Devices {
    fn find(startup: &Startup) -> Result<Self> {
        let none = |shortage| Ok(Self { plugin: None, slots: Vec::new(), shortage });
        if libomp::offload_policy() == OffloadPolicy::Disabled {
            return none(None);
        }
        let (plugin, chosen) = match device_choice::choose(startup, registry::libraries())? {
            Ok(choice) => choice,
            Err(why) => return none(Some(why)),
        };
        let unified = registry::requires_unified();
        let slots = (chosen.iter().zip(0..)).map(|(&index_in_plugin, number)| {
            let (plugin, info) = (plugin.name.clone(), plugin.devices[index_in_plugin].clone());
            let description =
                DeviceDescription { number, count: chosen.len() as u32, plugin, info };
            policy::decide(startup.settings.zero_copy, unified, &description.info)
                .announce(&description);
            Slot { description, index_in_plugin, open: OnceLock::new() }
        });
        Ok(Self { slots: slots.collect(), plugin: Some(plugin), shortage: None })
    }

    /// `None` for the host.
    #[inline]
    fn get(&'static self, number: i64) -> Result<Option<&'static OpenDevice>> {
        let count = self.slots.len();
        let slot = usize::try_from(number).ok().and_then(|index| self.slots.get(index));
        match slot.zip(self.plugin.as_ref()) {
            Some((slot, plugin)) => {
                let open = slot.open.get_or_init(|| {
                    trace::connect_to_tool();
                    OpenDevice::open(&slot.description, (plugin, slot.index_in_plugin), settings()?)
                });
                open.as_ref().map(Some).map_err(Clone::clone)
            }
            None if number == count as i64 || number == INITIAL_DEVICE => Ok(None),
            None => Err(Fault::BadDeviceNumber { number, count })?,
        }
    }

    #[inline]
    fn get_with_images(&'static self, number: i64) -> Result<Option<&'static Device>> {
        let Some(open) = self.get(number)? else { return Ok(None) };
        if !open.is_current() {
            open.load_pending_images()?;
            checkpoint_at_exit();
        }
        Ok(Some(&open.device))
    }

    /// OpenMP lets a construct fall back to the host unless offloading is mandatory.
    #[cold]
    fn allow_fallback(&self) -> Result<()> {
        static WARNED: Once = Once::new();
        let Some(why) = &self.shortage else { return Ok(()) };
        if libomp::offload_policy() == OffloadPolicy::Mandatory {
            Err(Fault::NoUsableDevice { why: format!("{why} (OMP_TARGET_OFFLOAD=mandatory)") })?;
        }
        WARNED.call_once(|| stderr::warn(&format!("target regions run on the host: {why}")));
        Ok(())
    }
}

pub fn device_count() -> Result<usize> {
    Ok(devices()?.slots.len())
}

/// `None` until the devices have been found. It takes no lock.
#[inline]
pub fn known_device_count() -> Option<usize> {
    Some(DEVICES.get()?.as_ref().ok()?.slots.len())
}

/// Describes a device without opening it.
pub fn description(number: i64) -> Result<Option<&'static DeviceDescription>> {
    let slots = &devices()?.slots;
    Ok(usize::try_from(number).ok().and_then(|index| slots.get(index)).map(|it| &it.description))
}

pub(super) fn all_open() -> impl Iterator<Item = &'static OpenDevice> {
    let slots = DEVICES.get().into_iter().flatten().flat_map(|devices| &devices.slots);
    slots.filter_map(|slot| slot.open.get()?.as_ref().ok())
}

pub fn open_devices() -> impl Iterator<Item = &'static Device> {
    all_open().map(|open| &open.device)
}

/// The device that an `omp_target_*` routine names; `None` for the host.
#[inline]
pub fn device_for_routine(number: i64) -> Result<Option<&'static Device>> {
    Ok(devices()?.get(number)?.map(|open| &open.device))
}

/// The same with every registered image loaded, which is what makes their globals present.
#[inline]
pub fn device_with_images(number: i64) -> Result<Option<&'static Device>> {
    devices()?.get_with_images(number)
}

/// The device of a construct; `None` for the host.
#[inline]
pub fn device_for_construct(number: i64) -> Result<Option<&'static Device>> {
    let devices = devices()?;
    if devices.slots.is_empty() {
        return devices.allow_fallback().map(|()| None);
    }
    devices.get_with_images(if number == DEFAULT_DEVICE {
        libomp::default_device()
    } else {
        number
    })
}

pub fn dump_tables() -> Result<()> {
    all_open().try_for_each(|open| {
        // The names of a library that has left are gone.
        open.unload_all_but(&registry::libraries())?;
        inspection::dump_table(&open.device, Location::default());
        Ok(())
    })
}

/// To be called once the driver has started, so that the handler runs before the driver's own.
#[cold]
fn checkpoint_at_exit() {
    extern "C" fn checkpoint() {
        for open in all_open().filter(|_| trace::needs(Needs::CHECKPOINTS)) {
            let unloaded = open.unload_all_but(&registry::libraries());
            if let Err(cause) = unloaded.and_then(|()| inspection::checkpoint_at_exit(&open.device))
            {
                stderr::warn(&format!("cannot check what is still mapped: {cause}"));
            }
        }
    }
    static REGISTERED: Once = Once::new();
    if trace::needs(Needs::CHECKPOINTS) {
        REGISTERED.call_once(|| process::at_exit(checkpoint));
    }
}

/// After the program's last destructor.
pub extern "C" fn report_at_exit() {
    if trace::needs(Needs::END) {
        open_devices().for_each(inspection::report_pool);
        // A thread that is still at work may hold the registry's lock, but only for a moment.
        trace::announce(&Event::End { unified: registry::requires_unified() });
    }
}
