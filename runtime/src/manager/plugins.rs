//! Loads and starts plugins. None is ever unloaded.

use super::{host_plugin, selection};
use crate::base::error::{Fault, Result};
use crate::base::settings::{PluginChoice, Settings};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use ompzc_native::trust;
use ompzc_plugin_api::client::{self, Plugin};
use ompzc_plugin_api::{Options, abi};
use std::path::Path;

/// Lies beside the runtime's own file.
const OPENCL_FILE: &str = "libompzc_opencl.so";

/// A plugin, with those of its devices that the user's settings allow, best first.
pub struct Candidate {
    pub plugin: Plugin,
    pub devices: Vec<usize>,
    /// It serves only when no other device can run a program.
    pub is_fallback: bool,
}

pub struct Candidates {
    /// In the order in which they are tried.
    pub plugins: Vec<Candidate>,
    /// Lines on devices that the machine may have, and that the preferred plugin could not find.
    pub remarks: String,
}

/// `folder` holds the runtime.
pub fn candidates(settings: &Settings, folder: &Path) -> Result<Candidates> {
    let preferred = preferred(settings, folder)?;
    let remarks = preferred.remarks(preferred.devices.len());
    let allowed = |plugin: Plugin| -> Result<Candidate> {
        let devices = match plugin.devices.is_empty() {
            true => Vec::new(),
            false => selection::requested(&plugin.devices, &settings.devices)
                .map_err(|cause| cause.with_remarks(&remarks))?,
        };
        Ok(Candidate { plugin, devices, is_fallback: false })
    };
    let plugins = if settings.plugin != PluginChoice::Auto {
        vec![allowed(preferred)?]
    } else if preferred.devices.is_empty() {
        vec![allowed(host(settings)?)?]
    } else {
        let devices = if settings.devices.is_empty() { vec![0] } else { Vec::new() };
        vec![allowed(preferred)?, Candidate { plugin: host(settings)?, devices, is_fallback: true }]
    };
    Ok(Candidates { plugins, remarks })
}

fn host(settings: &Settings) -> Result<Plugin> {
    // SAFETY: the table is our own.
    let started =
        unsafe { Plugin::start(&host_plugin::TABLE, Options { memory: settings.memory }) };
    Ok(started.map_err(|cause| Fault::Plugin { path: "host".into(), cause: cause.to_string() })?)
}

fn preferred(settings: &Settings, folder: &Path) -> Result<Plugin> {
    let path = match &settings.plugin {
        PluginChoice::Host => return host(settings),
        PluginChoice::Auto | PluginChoice::OpenCl => folder.join(OPENCL_FILE),
        PluginChoice::Path(path) => path.clone(),
    };
    let started = load(&path, Options { memory: settings.memory });
    Ok(started.map_err(|cause| Fault::Plugin { path, cause })?)
}

fn load(path: &Path, options: Options) -> std::result::Result<Plugin, String> {
    let path = &trust::trusted(path).map_err(|distrust| distrust.to_string())?;
    let explain = |error: libloading::Error| {
        let text = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        text.trim_start_matches(&format!("{}: ", path.display())).to_owned()
    };
    // SAFETY: a plugin is code that the user or the installation vouches for. Its entry point has
    // this type in every version of the interface, and the library stays loaded.
    unsafe {
        let library = Library::open(Some(path), RTLD_NOW | RTLD_LOCAL).map_err(explain)?;
        let entry_point = *(library.get::<abi::EntryPoint>(abi::ENTRY_POINT))
            .map_err(|_| format!("it is no ompzc plugin, as it lacks {}", abi::ENTRY_POINT))?;
        std::mem::forget(library);
        let table = client::accept(entry_point()).map_err(|error| error.to_string())?;
        Plugin::start(table, options).map_err(|error| error.to_string())
    }
}
