//! `ompzc selftest`: proves and measures each device.

mod checks;
mod child;
mod pack;
mod programs;
mod table;

use crate::{devices, installation};
use anyhow::{Context, Result, bail, ensure};
use checks::Check;
use child::{Launcher, Verdict};
use indicatif::ProgressBar;
use ompzc_plugin_api::Capabilities;
use ompzc_runtime::{ListedDevice, Listing};
use serde_json::{Value, json};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

const JSON_FORMAT: u32 = 1;

#[derive(clap::Args)]
pub struct Arguments {
    /// Run only the checks whose names have one of these in them, such as memory/ or triad
    #[arg(value_name = "CHECK")]
    only: Vec<String>,
    /// Also write every case and its output to this file, for a bug report
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// End a case that takes longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u64).range(1..))]
    time_limit: u64,
    /// Test nothing, but write a folder whose `run` does so on a machine with only a driver
    #[arg(long, value_name = "DIR", conflicts_with_all = ["only", "json", "time_limit", "programs"])]
    pack: Option<PathBuf>,
    /// The folder with the programs, if they are built already
    #[arg(long, hide = true)]
    programs: Option<PathBuf>,
}

pub fn selftest(arguments: &Arguments, out: &mut impl Write) -> Result<ExitCode> {
    let checks = chosen_checks(&arguments.only)?;
    if let Some(folder) = &arguments.pack {
        pack::ensure_vacant(folder)?;
        build(&checks, &folder.join("programs"))?;
        pack::complete(folder)?;
        writeln!(out, "Copy {} to the machine, and start its `run` there.", folder.display())?;
        return Ok(ExitCode::SUCCESS);
    }
    let libraries = installation::library_folder()?;
    let devices = testable_devices(&libraries)?;
    let create = |path: &Path| {
        std::fs::File::create(path).with_context(|| format!("cannot write {}", path.display()))
    };
    let json = arguments.json.as_deref().map(create).transpose()?;
    for device in &devices {
        devices::describe(device, out)?;
        writeln!(out)?;
    }
    let built = tempfile::tempdir().context("cannot create a temporary folder")?;
    let programs = match &arguments.programs {
        Some(folder) => std::path::absolute(folder)?,
        None => build(&checks, built.path()).map(|()| built.path().to_owned())?,
    };

    table::heading(out)?;
    let (mut reports, mut failures) = (Vec::new(), 0);
    for device in &devices {
        let time_limit = Duration::from_secs(arguments.time_limit);
        let launcher = Launcher {
            programs: &programs,
            libraries: &libraries,
            device: device.index,
            time_limit,
        };
        let mut findings = Vec::new();
        for check in &checks {
            let finding = check.run(&launcher, &device.info.name)?;
            table::rows(out, device.index, &finding)?;
            failures +=
                finding.cases.iter().filter(|it| matches!(it.verdict, Verdict::Failed(_))).count();
            findings.push(finding);
        }
        reports.push(report(device, json!(findings)));
    }
    if let Some(file) = json {
        let all = json!({"format": JSON_FORMAT, "version": env!("CARGO_PKG_VERSION"), "failures": failures, "devices": reports});
        serde_json::to_writer_pretty(file, &all)?;
    }
    match failures {
        0 => writeln!(out, "\nNo case failed.")?,
        _ => writeln!(
            out,
            "\nCases that failed: {failures}. For a bug report, send what --json FILE writes."
        )?,
    }
    Ok(ExitCode::from(u8::from(failures > 0)))
}

fn chosen_checks(only: &[String]) -> Result<Vec<Check>> {
    let mut checks = Check::all();
    let matches = |check: &Check, word: &String| check.name().contains(&word.trim().to_lowercase());
    if let Some(word) = only.iter().find(|word| !checks.iter().any(|it| matches(it, word))) {
        let names: Vec<_> = checks.iter().map(|check| check.name()).collect();
        bail!("no check has {word:?} in its name; there are {}", names.join(", "));
    }
    checks.retain(|check| only.is_empty() || only.iter().any(|word| matches(check, word)));
    Ok(checks)
}

fn testable_devices(libraries: &Path) -> Result<Vec<ListedDevice>> {
    let Listing { mut devices, remarks } = ompzc_runtime::list_machine(libraries, false)?;
    let runs_kernels =
        |it: &ListedDevice| it.info.capabilities.contains(Capabilities::OPENCL_IMAGES);
    devices.retain(|it| it.selected && it.plugin == "opencl" && runs_kernels(it));
    let advice = if remarks.is_empty() { "`ompzc devices` shows what was found" } else { &remarks };
    ensure!(!devices.is_empty(), "there is no OpenCL device to test; {advice}");
    remarks.lines().for_each(|remark| eprintln!("ompzc: warning: {remark}"));
    Ok(devices)
}

fn build(checks: &[Check], folder: &Path) -> Result<()> {
    let mut sources: Vec<_> = checks.iter().flat_map(|check| check.programs()).collect();
    sources.sort_by_key(|source| source.name());
    sources.dedup_by_key(|source| source.name());
    let progress = ProgressBar::new_spinner();
    let built = programs::build(sources, folder, &progress);
    progress.finish_and_clear();
    built
}

fn report(device: &ListedDevice, findings: Value) -> Value {
    let ListedDevice { index, info, zero_copy, reason, remarks, .. } = device;
    json!({
        "index": index,
        "name": info.name,
        "vendor": info.vendor,
        "driver": info.driver,
        "type": info.device_type.name(),
        "total_bytes": info.total_bytes,
        "memory": info.memory_notes.lines().collect::<Vec<_>>(),
        "zero_copy": zero_copy,
        "reason": reason,
        "remarks": remarks.lines().collect::<Vec<_>>(),
        "checks": findings,
    })
}
