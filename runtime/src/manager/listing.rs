//! What the `ompzc` command asks of the runtime.
#![forbid(unsafe_code)]

use super::plugins::{self, Candidate, Candidates};
use super::{policy, selection};
use crate::base::error::Result;
use crate::base::settings::Settings;
use ompzc_plugin_api::{Capabilities, DeviceInfo, ErrorKind};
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
    /// Lines on what it lacks, and on its other drivers.
    pub remarks: String,
    /// Where zero-copy would import the host's pages: whether a probe found that they are shared.
    pub imports: Option<std::result::Result<(), String>>,
}

pub struct Listing {
    pub devices: Vec<ListedDevice>,
    /// Lines on devices that the machine may have, and that were not found.
    pub remarks: String,
}

/// Checks the variables that `lookup` gives, as a program's runtime would.
pub fn check_settings(lookup: &dyn Fn(&str) -> Option<OsString>) -> Result<()> {
    Ok(Settings::read(lookup).map(drop)?)
}

/// The devices that a program would be offered under this environment. `folder` holds the plugins.
pub fn list_devices(folder: &Path) -> Result<Vec<ListedDevice>> {
    Ok(list_machine(folder, false)?.devices)
}

/// As [`list_devices`], with what is to be said of the machine. A trial of imports runs commands on
/// the devices.
pub fn list_machine(folder: &Path, tries_imports: bool) -> Result<Listing> {
    let settings = Settings::from_environment()?;
    let Candidates { plugins, remarks } = plugins::candidates(&settings, folder)?;
    let devices = plugins
        .iter()
        .flat_map(|candidate| describe(candidate, &settings, tries_imports))
        .collect();
    Ok(Listing { devices, remarks })
}

fn describe(candidate: &Candidate, settings: &Settings, tries_imports: bool) -> Vec<ListedDevice> {
    let &Candidate { ref plugin, devices: ref selected, is_fallback } = candidate;
    let ranked = selection::ranked(&plugin.devices).into_iter().enumerate();
    let is_listed = |&(_, index): &(usize, usize)| {
        selected.contains(&index)
            || !plugin.devices[index].capabilities.contains(Capabilities::DUPLICATE)
    };
    let described = ranked.filter(is_listed).map(|(index, index_in_plugin)| {
        let info = plugin.devices[index_in_plugin].clone();
        let decision = policy::decide(settings.zero_copy, false, &info);
        let probe = || plugin.open(index_in_plugin)?.check_imports();
        let explain = |cause: ompzc_plugin_api::Error| match cause.kind {
            ErrorKind::Unsupported => cause.message,
            _ => format!("a trial failed: {cause}"),
        };
        ListedDevice {
            remarks: plugin.remarks(index_in_plugin),
            imports: (decision.imports && tries_imports).then(|| probe().map_err(explain)),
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
