//! Writes a folder that runs the selftest on a machine that has only a driver.

use super::programs;
use crate::installation::{self, RUNTIME_FILE};
use anyhow::{Context, Result, ensure};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const SCRIPT: &str = include_str!("../../selftest/run");
const LOADER: &str = "libOpenCL.so.1";
const LIBOMP: &str = "libomp.so.5";

pub fn ensure_vacant(folder: &Path) -> Result<()> {
    let is_vacant = fs::read_dir(folder).map_or(true, |mut files| files.next().is_none());
    ensure!(is_vacant, "{} is not empty; name a new folder", folder.display());
    Ok(())
}

/// The folder has its `programs` already.
pub fn complete(folder: &Path) -> Result<()> {
    let (libraries, program) =
        (installation::library_folder()?, folder.join("programs").join(programs::STRESS.name()));
    let libomp = find_library(&program, LIBOMP).with_context(|| format!("cannot find {LIBOMP}"))?;
    let own =
        [RUNTIME_FILE, "libompzc_opencl.so"].map(|name| (libraries.join(name), folder.join(name)));
    let others = [(std::env::current_exe()?, folder.join("ompzc")), (libomp, folder.join(LIBOMP))];
    let loader =
        find_library(&program, LOADER).map(|path| (path, folder.join("loader").join(LOADER)));
    if loader.is_none() {
        eprintln!(
            "ompzc: warning: there is no {LOADER} here to pack, so the other machine must have one"
        );
    }
    for (from, to) in own.into_iter().chain(others).chain(loader) {
        fs::create_dir_all(to.with_file_name(""))?;
        fs::copy(&from, &to).with_context(|| format!("cannot copy {}", from.display()))?;
        fs::set_permissions(&to, Permissions::from_mode(0o755))?;
        // Without binutils the folder is only larger.
        let _ = Command::new("strip").arg(&to).stderr(Stdio::null()).status();
    }
    fs::write(folder.join("run"), SCRIPT)?;
    // The runtime loads no plugin from a folder that others can write.
    for path in [folder.join("run"), folder.to_owned()] {
        fs::set_permissions(path, Permissions::from_mode(0o755))?;
    }
    installation::link_sonames(folder)
}

/// Where the dynamic linker finds a library for this program.
fn find_library(program: &Path, name: &str) -> Option<PathBuf> {
    let mut listing = Command::new(program);
    let output =
        listing.env("LD_PRELOAD", name).env("LD_TRACE_LOADED_OBJECTS", "1").output().ok()?;
    let listed = String::from_utf8_lossy(&output.stdout);
    let found =
        listed.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(" => "))?;
    Some(found.rsplit_once(" (")?.0.into())
}
