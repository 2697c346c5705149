//! Loads and starts plugins. None is ever unloaded.

use crate::error::{Fault, Result};
use crate::settings::{PluginChoice, Settings};
use crate::{host_plugin, trust};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use ompzc_plugin_api::client::{self, Plugin};
use ompzc_plugin_api::{Options, abi};
use std::path::Path;

/// Lies beside the runtime's own file.
const OPENCL_FILE: &str = "libompzc_opencl.so";

pub fn host(settings: &Settings) -> Result<Plugin> {
    // SAFETY: the table is our own.
    let started =
        unsafe { Plugin::start(&host_plugin::TABLE, Options { memory: settings.memory }) };
    Ok(started.map_err(|cause| Fault::Plugin { path: "host".into(), cause: cause.to_string() })?)
}

/// The plugin that the settings ask for first. `folder` holds the runtime.
pub fn preferred(settings: &Settings, folder: &Path) -> Result<Plugin> {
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
