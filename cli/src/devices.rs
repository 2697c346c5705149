//! `ompzc devices`.

use crate::installation;
use anyhow::Result;
use ompzc_plugin_api::ImageKind;
use ompzc_runtime::{ListedDevice, Listing};
use std::io::Write;

pub fn list(out: &mut impl Write) -> Result<()> {
    let Listing { devices, remarks } =
        ompzc_runtime::list_machine(&installation::library_folder()?, true)?;
    for (place, device) in devices.iter().enumerate() {
        if place > 0 {
            writeln!(out)?;
        }
        describe(device, out)?;
    }
    if !remarks.is_empty() {
        writeln!(out, "\n{remarks}")?;
    }
    Ok(())
}

pub fn describe(device: &ListedDevice, out: &mut impl Write) -> Result<()> {
    let info = &device.info;
    let (label, remark) = match (device.is_fallback, device.selected) {
        (true, _) => ("-".to_owned(), " (used when no other device can run a program)"),
        (false, true) => (device.index.to_string(), ""),
        (false, false) => (device.index.to_string(), " (left out by OMPZC_DEVICES)"),
    };
    let images: Vec<_> = [ImageKind::OpenCl, ImageKind::Native]
        .into_iter()
        .filter(|kind| info.capabilities.contains(kind.capability()))
        .map(ImageKind::name)
        .collect();
    let gibibytes = info.total_bytes as f64 / f64::from(1 << 30);
    writeln!(out, "{label}  {}{remark}", info.name)?;
    writeln!(out, "   type       {}", info.device_type.name())?;
    writeln!(out, "   plugin     {} ({})", device.plugin, info.driver)?;
    writeln!(out, "   images     {}", images.join(", "))?;
    writeln!(out, "   memory     {}, {gibibytes:.1} GiB", info.memory)?;
    for note in info.memory_notes.lines() {
        writeln!(out, "                {note}")?;
    }
    writeln!(
        out,
        "   zero-copy  {}: {}",
        if device.zero_copy { "on" } else { "off" },
        device.reason
    )?;
    match &device.imports {
        Some(Ok(())) => writeln!(out, "   imports    on: its driver shares the host's pages")?,
        Some(Err(why)) => writeln!(out, "   imports    off: {why}")?,
        None => {}
    }
    for remark in device.remarks.lines() {
        writeln!(out, "   note       {remark}")?;
    }
    Ok(())
}
