//! What the `ompzc` command asks of the runtime.
#![forbid(unsafe_code)]

use super::plugins::{self, Candidate};
use super::{policy, selection};
use crate::base::error::Result;
use crate::base::settings::Settings;
use ompzc_plugin_api::DeviceInfo;
use std::ffi::OsString;
use std::path::Path;

pub struct ListedDevice {
    pub plugin: String,
    /// Its index in `OMPZC_DEVICES`.
    pub index: usize,
    pub info: DeviceInfo,
    pub zero_copy: bool,
    pub reason: String,
    /// False if `OMPZC_DEVICES` leaves it out.
    pub selected: bool,
    /// It serves only when no other device can run a program.
    pub is_fallback: bool,
}

/// Checks the variables that `lookup` gives, as a program's runtime would.
pub fn check_settings(lookup: &dyn Fn(&str) -> Option<OsString>) -> Result<()> {
    Ok(Settings::read(lookup).map(drop)?)
}

/// The devices that a program would be offered under this environment. `folder` holds the plugins.
pub fn list_devices(folder: &Path) -> Result<Vec<ListedDevice>> {
    let settings = Settings::from_environment()?;
    let candidates = plugins::candidates(&settings, folder)?;
    Ok(candidates.iter().flat_map(|candidate| describe(candidate, &settings)).collect())
}

fn describe(candidate: &Candidate, settings: &Settings) -> Vec<ListedDevice> {
    let &Candidate { ref plugin, devices: ref selected, is_fallback } = candidate;
    let ranked = selection::ranked(&plugin.devices).into_iter().enumerate();
    let described = ranked.map(|(index, index_in_plugin)| {
        let info = plugin.devices[index_in_plugin].clone();
        let decision = policy::decide(settings.zero_copy, false, &info);
        ListedDevice {
            plugin: plugin.name.clone(),
            index,
            info,
            zero_copy: decision.zero_copy(),
            reason: decision.reason,
            selected: selected.contains(&index_in_plugin),
            is_fallback,
        }
    });
    described.collect()
}
