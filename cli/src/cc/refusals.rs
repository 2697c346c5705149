//! Regions that have no kernel. Each is an error only if the host's code can reach it, which is known
//! after the device link. So the device linker lists them, and the link is then repeated.

use super::files::write;
use anyhow::{Context, Result};
use goblin::elf::Elf;
use ompzc_loader::opencl_image::{Image, PLACEHOLDER, Refused};
use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

/// Tells the device linker that its image will not be used.
pub const IS_TRIAL: &str = "OMPZC_LINK_IS_TRIAL";
/// The list, in the device linker's folder.
const LIST: &str = "refused.json";

fn listed(folder: &Path) -> Result<Vec<Refused>> {
    let path = folder.join(LIST);
    if !path.exists() {
        return Ok(Vec::new());
    }
    serde_json::from_slice(&std::fs::read(&path)?)
        .with_context(|| format!("cannot read {}", path.display()))
}

fn save(folder: &Path, regions: &[Refused]) -> Result<()> {
    write(folder.join(LIST), serde_json::to_vec(regions)?).map(drop)
}

/// The bytes that the device linker writes. At first it takes no region to be reachable.
pub fn settle(mut image: Image, folder: &Path) -> Result<Vec<u8>> {
    let earlier = listed(folder)?;
    for region in &mut image.refused {
        region.is_reachable = earlier.iter().any(|it| it.name == region.name && it.is_reachable);
    }
    save(folder, &image.refused)?;
    Ok(if needs_one_image(&image.refused) { PLACEHOLDER.into() } else { image.encode() })
}

fn needs_one_image(regions: &[Refused]) -> bool {
    regions.iter().any(|it| it.is_reachable && !it.stands_alone)
}

/// Reports on a link that has succeeded, and returns whether it stands. `link` gives its command.
pub fn review(link: impl Fn() -> Result<Command>, folder: &Path, has_native: bool) -> Result<bool> {
    let mut regions = listed(folder)?;
    if regions.is_empty() {
        return Ok(true);
    }
    let named = named_by_live_code(link()?, folder);
    for region in &mut regions {
        let id = format!(".{}.region_id", region.name);
        region.is_reachable = named.as_ref().is_none_or(|names| names.contains(&id));
    }
    let (reachable, dead): (Vec<_>, Vec<_>) = regions.iter().partition(|it| it.is_reachable);
    report("warning", &dead, "Nothing calls such a region, so it is left out.");
    if !has_native {
        report("error", &reachable, "With --native the program would build, for CPU devices only.");
    }
    if !has_native || reachable.is_empty() {
        return Ok(reachable.is_empty());
    }
    let extent = match needs_one_image(&regions) {
        true => {
            "It shares memory of the image with other regions, so the program will have only its native image"
        }
        false => "Such a region will run from the native image",
    };
    report(
        "warning",
        &reachable,
        &format!("{extent}. Every file must be compiled with --native too."),
    );
    save(folder, &regions)?;
    let output = link()?.output()?;
    anyhow::ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(true)
}

fn report(severity: &str, regions: &[&Refused], advice: &str) {
    let mut seen = HashSet::new();
    for reason in regions.iter().flat_map(|it| &it.reasons).filter(|it| seen.insert(*it)) {
        eprintln!("ompzc: {severity}: {reason}");
    }
    if !regions.is_empty() {
        eprintln!("{advice}");
    }
}

/// The symbols that the code refers to, once the linker has dropped the functions that nothing does.
/// `None` if it cannot link that way.
fn named_by_live_code(mut link: Command, folder: &Path) -> Option<HashSet<String>> {
    let trial = folder.join("trial");
    link.args(["-Wl,--gc-sections,--emit-relocs", "-o"]).arg(&trial);
    link.env(IS_TRIAL, "1").output().ok().filter(|it| it.status.success())?;
    let bytes = std::fs::read(trial).ok()?;
    let elf = Elf::parse(&bytes).ok()?;
    let is_code = |index: usize| {
        elf.section_headers
            .get(elf.section_headers[index].sh_info as usize)
            .is_some_and(|it| it.is_executable())
    };
    let relocations =
        elf.shdr_relocs.iter().filter(|(index, _)| is_code(*index)).flat_map(|(_, all)| all);
    let names = relocations.filter_map(|it| elf.strtab.get_at(elf.syms.get(it.r_sym)?.st_name));
    Some(names.map(str::to_owned).collect()).filter(|names: &HashSet<_>| !names.is_empty())
}
