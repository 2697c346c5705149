//! The process-wide state: settings and the program's devices.
//!
//! Each part is made at its first use and never freed, so any entry point works at any time, from
//! the first constructor to the last exit handler.
#![forbid(unsafe_code)]

use crate::device::{Device, Identity};
use crate::error::{self, Fault, Result};
use crate::libomp::{self, OffloadPolicy};
use crate::selection::{self, Need};
use crate::settings::{PluginChoice, Settings};
use crate::source::Site;
use crate::{mpi, observe, ompt, plugins, process, registry, visit};
use ompzc_plugin_api::client::Plugin;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// A construct's `device` when it has no such clause.
const DEFAULT_DEVICE: i64 = -1;
/// `omp_initial_device`.
const INITIAL_DEVICE: i64 = -1;

struct Startup {
    settings: Settings,
    /// Found early: the runtime's path may be relative, and the program may change directory.
    folder: PathBuf,
}

#[inline]
fn startup() -> &'static Startup {
    static STARTUP: OnceLock<Startup> = OnceLock::new();
    STARTUP.get_or_init(|| {
        process::in_forked_children(visit::in_forked_child);
        let settings = or_fatal(Settings::from_environment().map_err(Into::into));
        observe::start(&settings);
        Startup { settings, folder: process::own_folder().unwrap_or_else(|| "/".into()) }
    })
}

pub extern "C" fn report_at_exit() {
    if observe::awaits_end() {
        open_devices().for_each(Device::report_pool);
        observe::end();
    }
}

fn or_fatal<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|error| error::fatal(&error, Site::default()))
}

#[inline]
pub fn settings() -> &'static Settings {
    &startup().settings
}

/// The program's devices. The list is fixed by the libraries registered when it is first needed.
struct Devices {
    plugin: Option<Plugin>,
    slots: Vec<Slot>,
    /// Why there are none, unless offloading is switched off.
    shortage: Option<String>,
}

struct Slot {
    identity: Identity,
    index_in_plugin: usize,
    open: OnceLock<Device>,
}

static DEVICES: OnceLock<Devices> = OnceLock::new();

#[inline]
fn devices() -> &'static Devices {
    DEVICES.get().unwrap_or_else(find_devices)
}

#[cold]
fn find_devices() -> &'static Devices {
    // Starting libomp starts an OMPT tool, and for that libomp asks how many devices there are.
    libomp::offload_policy();
    DEVICES.get_or_init(|| or_fatal(Devices::find(startup())))
}

/// Gives the MPI ranks of one machine different default devices. The numbering stays the same for
/// all, so a program that chooses its own device is not affected.
pub fn spread_ranks() {
    static DONE: AtomicBool = AtomicBool::new(false);
    let local_rank = mpi::local_rank();
    let is_chosen = || settings().has_default_device || libomp::default_device() != 0;
    if local_rank > 0 && !DONE.swap(true, Ordering::Relaxed) && !is_chosen() {
        let types: Vec<_> = devices().slots.iter().map(|it| it.identity.info.device_type).collect();
        libomp::set_default_device(mpi::device_for(local_rank, &types) as i32);
    }
}

impl Devices {
    fn find(startup: &Startup) -> Result<Self> {
        let none = |shortage| Ok(Self { plugin: None, slots: Vec::new(), shortage });
        if libomp::offload_policy() == OffloadPolicy::Disabled {
            return none(None);
        }
        let libraries = registry::libraries();
        let needs: Vec<Need<'_>> = (libraries.iter().filter(|library| library.has_device_code()))
            .map(|library| (library.path.as_str(), &library.offer))
            .collect();
        let (plugin, chosen) = match choose(startup, &needs)? {
            Ok(choice) => choice,
            Err(why) => return none(Some(why)),
        };
        let unified = libraries.iter().any(|library| library.offer.unified);
        let slots = (chosen.iter().zip(0..)).map(|(&index_in_plugin, number)| {
            let (plugin, info) = (plugin.name.clone(), plugin.devices[index_in_plugin].clone());
            let identity = Identity { number, count: chosen.len() as u32, plugin, info };
            identity.announce(&startup.settings, unified);
            Slot { identity, index_in_plugin, open: OnceLock::new() }
        });
        Ok(Self { slots: slots.collect(), plugin: Some(plugin), shortage: None })
    }

    #[inline]
    fn get(&'static self, number: i64) -> Result<Option<&'static Device>> {
        let count = self.slots.len();
        let slot = usize::try_from(number).ok().and_then(|index| self.slots.get(index));
        match slot.zip(self.plugin.as_ref()) {
            Some((slot, plugin)) => Ok(Some(slot.open.get_or_init(|| {
                ompt::connect();
                or_fatal(Device::open(&slot.identity, plugin, slot.index_in_plugin, settings()))
            }))),
            None if number == count as i64 || number == INITIAL_DEVICE => Ok(None),
            None => Err(Fault::BadDeviceNumber { number, count })?,
        }
    }

    /// OpenMP lets a construct fall back to the host unless offloading is mandatory.
    #[cold]
    fn allow_fallback(&self) -> Result<()> {
        static WARNED: OnceLock<()> = OnceLock::new();
        let Some(why) = &self.shortage else { return Ok(()) };
        if libomp::offload_policy() == OffloadPolicy::Mandatory {
            Err(Fault::NoUsableDevice { why: format!("{why} (OMP_TARGET_OFFLOAD=mandatory)") })?;
        }
        WARNED.get_or_init(|| error::warn(&format!("target regions run on the host: {why}")));
        Ok(())
    }
}

/// The plugin and its devices, or why there are none. A user who chose the plugin, the devices or
/// the image gets an error rather than something else.
fn choose(
    Startup { settings, folder }: &Startup,
    needs: &[Need<'_>],
) -> Result<std::result::Result<(Plugin, Vec<usize>), String>> {
    let automatic = settings.plugin == PluginChoice::Auto;
    let mut plugin = plugins::preferred(settings, folder)?;
    if plugin.devices.is_empty() {
        if !automatic {
            Err(Fault::NoPluginDevice { plugin: plugin.name.clone() })?;
        }
        plugin = plugins::host(settings)?;
    }
    let requested = selection::requested(&plugin.devices, &settings.devices)?;
    let why = match selection::able(&plugin.devices, requested, needs, settings.image) {
        Ok(chosen) => return Ok(Ok((plugin, chosen))),
        Err(why) => why,
    };
    if automatic && settings.devices.is_empty() {
        let host = plugins::host(settings)?;
        if let Ok(chosen) = selection::able(&host.devices, vec![0], needs, settings.image) {
            return Ok(Ok((host, chosen)));
        }
        if settings.image.is_none() {
            return Ok(Err(why));
        }
    }
    Err(Fault::NoUsableDevice { why })?
}

pub fn device_count() -> usize {
    devices().slots.len()
}

/// `None` until the devices have been found. It takes no lock.
#[inline]
pub fn known_device_count() -> Option<usize> {
    DEVICES.get().map(|devices| devices.slots.len())
}

/// Describes a device without opening it.
pub fn identity(number: i64) -> Option<&'static Identity> {
    devices().slots.get(usize::try_from(number).ok()?).map(|slot| &slot.identity)
}

pub fn open_devices() -> impl Iterator<Item = &'static Device> {
    DEVICES.get().into_iter().flat_map(|devices| &devices.slots).filter_map(|slot| slot.open.get())
}

/// The device that an `omp_target_*` routine names; `None` for the host.
#[inline]
pub fn device_for_routine(number: i64) -> Result<Option<&'static Device>> {
    devices().get(number)
}

/// The device of a construct, with every registered image loaded; `None` for the host.
#[inline]
pub fn device_for_construct(number: i64) -> Result<Option<&'static Device>> {
    let devices = devices();
    if devices.slots.is_empty() {
        return devices.allow_fallback().map(|()| None);
    }
    let number = if number == DEFAULT_DEVICE { libomp::default_device() } else { number };
    devices.get(number)?.map(Device::with_images).transpose()
}
