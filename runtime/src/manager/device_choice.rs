//! The plugin and the devices that a program gets.
#![forbid(unsafe_code)]

use super::plugins::{self, Candidate, Candidates};
use super::startup::Startup;
use super::{image_choice, selection};
use crate::base::error::{Error, Fault, Result};
use crate::base::settings::{PluginChoice, Settings};
use crate::base::stderr;
use crate::device::Library;
use ompzc_plugin_api::ImageSource;
use ompzc_plugin_api::client::Plugin;
use std::sync::Arc;

/// The plugin and its devices, or why there are none. A user who chose the plugin, the devices or
/// the image gets an error rather than something else.
pub fn choose(
    Startup { settings, folder }: &Startup,
    mut libraries: Vec<Arc<Library>>,
) -> Result<std::result::Result<(Plugin, Vec<usize>), String>> {
    libraries.retain(|library| library.has_device_code());
    let requirements: Vec<_> = libraries.iter().map(|it| (it.path.as_str(), &it.images)).collect();
    let Candidates { plugins, remarks } = plugins::candidates(settings, folder)?;
    let (mut first_obstacle, mut passed_over, mut last_resort) = (None, None, None);
    for Candidate { plugin, devices, .. } in plugins {
        if plugin.devices.is_empty() {
            let none = Fault::NoPluginDevice { plugin: plugin.name.clone() };
            return Err(Error::from(none).with_remarks(&remarks));
        }
        let able = match selection::able(&plugin.devices, devices, &requirements, settings.image) {
            Ok(able) if settings.devices.is_empty() => able,
            Ok(named) => return Ok(Ok((plugin, named))),
            Err(why) => {
                first_obstacle.get_or_insert(why);
                continue;
            }
        };
        let lacks: Vec<_> =
            able.iter().map(|&it| lack(&plugin, it, &libraries, settings)).collect();
        if let Some(why) = &lacks[0] {
            passed_over.get_or_insert_with(|| (plugin.devices[able[0]].name.clone(), why.clone()));
        }
        let complete =
            able.iter().zip(lacks).filter_map(|(&it, lack)| lack.is_none().then_some(it));
        let complete: Vec<_> = complete.collect();
        let Some(&best) = complete.first() else {
            last_resort.get_or_insert((plugin, able));
            continue;
        };
        if let Some((name, why)) = passed_over {
            stderr::warn(&format!(
                "this program runs on {}, since one of its kernels cannot run on {name}: {why}; \
                 naming a device in OMPZC_DEVICES overrides this",
                plugin.devices[best].name
            ));
        }
        return Ok(Ok((plugin, complete)));
    }
    // The program may never launch the kernel that these devices cannot run.
    if let Some(choice) = last_resort {
        return Ok(Ok(choice));
    }
    let why = first_obstacle.iter().map(String::as_str).chain(remarks.lines());
    let why = why.collect::<Vec<_>>().join("; ");
    let is_automatic = settings.plugin == PluginChoice::Auto
        && settings.devices.is_empty()
        && settings.image.is_none();
    if is_automatic { Ok(Err(why)) } else { Err(Fault::NoUsableDevice { why })? }
}

/// What the device lacks for a kernel of the libraries, if anything.
fn lack(
    plugin: &Plugin,
    index: usize,
    libraries: &[Arc<Library>],
    settings: &Settings,
) -> Option<String> {
    libraries.iter().find_map(|library| {
        let kind =
            image_choice::choose(&library.images, &plugin.devices[index], settings.image).ok()?;
        let (bytes, host_address) = (library.image(kind), library.descriptor.0);
        let image = ImageSource { kind, bytes, host_address, device_number: 0, device_count: 1 };
        plugin.check_image(index, &image).err().map(|cause| cause.message)
    })
}
