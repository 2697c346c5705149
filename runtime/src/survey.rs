//! What the `ompzc` command asks of the runtime.
#![forbid(unsafe_code)]

use crate::error::Result;
use crate::settings::{PluginChoice, Settings};
use crate::{plugins, policy, selection};
use ompzc_plugin_api::DeviceInfo;
use ompzc_plugin_api::client::Plugin;
use std::ffi::OsString;
use std::path::Path;

pub struct DeviceSurvey {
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
pub fn survey(folder: &Path) -> Result<Vec<DeviceSurvey>> {
    let settings = Settings::from_environment()?;
    let preferred = plugins::preferred(&settings, folder)?;
    let mut found = describe(&preferred, &settings, false)?;
    if settings.plugin == PluginChoice::Auto {
        found.extend(describe(&plugins::host(&settings)?, &settings, !found.is_empty())?);
    }
    Ok(found)
}

fn describe(plugin: &Plugin, settings: &Settings, is_fallback: bool) -> Result<Vec<DeviceSurvey>> {
    let selected = match is_fallback || plugin.devices.is_empty() {
        true => settings.devices.is_empty().then_some(0).into_iter().collect(),
        false => selection::requested(&plugin.devices, &settings.devices)?,
    };
    let ranked = selection::ranked(&plugin.devices).into_iter().enumerate();
    let described = ranked.map(|(index, index_in_plugin)| {
        let info = plugin.devices[index_in_plugin].clone();
        let decision = policy::decide(settings.zero_copy, false, &info);
        DeviceSurvey {
            plugin: plugin.name.clone(),
            index,
            info,
            zero_copy: decision.zero_copy(),
            reason: decision.reason,
            selected: selected.contains(&index_in_plugin),
            is_fallback,
        }
    });
    Ok(described.collect())
}
