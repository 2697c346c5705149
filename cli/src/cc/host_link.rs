//! What the host's linker needs for the result to run on this runtime, with its own kernels.

use super::arguments::{Argument, joined};
use super::files::write;
use crate::installation::OWN_SONAME;
use anyhow::{Context, Result, ensure};
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const STOPS_BEFORE_LINKING: &[&str] =
    &["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--precompile", "--analyze"];
const WITHOUT_SHARED_RUNTIME: &[&str] =
    &["-r", "-Wl,-r", "-Wl,--relocatable", "-static", "-static-pie", "-nostdlib", "-nodefaultlibs"];

/// clang names a region for its file, function and line, and exports the name. Libraries built from
/// one source would then all run the first one's kernel.
const PRIVATE_REGIONS: &str =
    "{ local: .__omp_offloading_*; .offloading.entry.__omp_offloading_*; };";

pub fn is_linking(arguments: &[Argument]) -> bool {
    !has(arguments, STOPS_BEFORE_LINKING)
}

fn has(arguments: &[Argument], patterns: &[&str]) -> bool {
    arguments.iter().any(|it| it.is(patterns))
}

fn for_linker(word: impl Into<OsString>) -> Argument {
    Argument::with_value("-Xlinker", word)
}

/// They go before the user's.
pub fn search_options(libraries: &Path) -> [Argument; 3] {
    [Argument::with_value("-L", libraries), for_linker("-rpath"), for_linker(libraries)]
}

/// Returns the options that go after the user's. `folder` takes the files that they name.
pub fn complete(
    arguments: &mut Vec<Argument>,
    clang: &Path,
    folder: &Path,
) -> Result<Vec<Argument>> {
    let mut words: Vec<OsString> = Vec::new();
    if !has(arguments, WITHOUT_SHARED_RUNTIME) {
        // The runtime must come after libomp, which looks for it only further on, and be asked for
        // by its own name first. clang adds this option again at the end.
        arguments.retain(|it| !it.is(&["-lomptarget"]));
        let libomp = (!has(arguments, &["-static-openmp"])).then(|| "-lomp".into());
        words.extend(["--push-state", "--no-as-needed"].map(Into::into));
        words.extend(libomp.into_iter().chain([make_stub(clang, arguments, folder)?.into()]));
        words.push("--pop-state".into());
    }
    if has(arguments, &["-shared", "--shared"]) && !may_have_version_script(arguments) {
        let script = write(folder.join("regions.map"), PRIVATE_REGIONS)?;
        words.push(joined("--version-script=", script));
    }
    Ok(words.into_iter().map(for_linker).collect())
}

/// clang takes an archive's device code again each time that the archive is named, which the linker
/// of native images refuses. It does not look into linker scripts, so each repeat goes into one.
pub fn hide_repeated_archives(arguments: &mut [Argument], folder: &Path) -> Result<()> {
    let mut seen = HashSet::new();
    for (index, argument) in arguments.iter_mut().enumerate() {
        let input = match &*argument {
            Argument::Input(path) if path.as_encoded_bytes().ends_with(b".a") => {
                let Ok(path) = std::fs::canonicalize(path) else { continue };
                ["\"".as_ref(), path.as_os_str(), "\"".as_ref()].into_iter().collect()
            }
            option if option.is(&["-l*"]) => option.words().collect::<OsString>(),
            _ => continue,
        };
        if let Some(repeat) = seen.replace(input) {
            let script = [b"INPUT(", repeat.as_encoded_bytes(), b" )"].concat();
            *argument = for_linker(write(folder.join(format!("repeat-{index}")), script)?);
        }
    }
    Ok(())
}

/// An empty library, which makes the program ask for the runtime by a name that LLVM's does not have.
/// Once loaded, the runtime answers to LLVM's name as well, so `LD_LIBRARY_PATH` cannot displace it.
fn make_stub(clang: &Path, arguments: &[Argument], folder: &Path) -> Result<PathBuf> {
    let path = folder.join(OWN_SONAME);
    let linker = arguments.iter().filter(|it| it.is(&["-fuse-ld=*", "--ld-path=*", "-B*"]));
    let mut command = Command::new(clang);
    command.args(linker.flat_map(Argument::words));
    command.args(["-shared", "-nostdlib", "-Wa,--noexecstack", "-xassembler", "/dev/null"]);
    command.arg(format!("-Wl,-soname,{OWN_SONAME}")).arg("-o").arg(&path);
    let output = command.output().with_context(|| format!("cannot run {}", clang.display()))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} cannot link:\n{}", clang.display(), errors.trim_end());
    Ok(path)
}

/// GNU ld refuses a second script beside one that has no version's name.
fn may_have_version_script(arguments: &[Argument]) -> bool {
    let options = arguments.iter().filter(|it| it.is(&["-Wl,*", "-Xlinker"]));
    let mut words = options.flat_map(Argument::words).map(|it| it.to_string_lossy());
    words.any(|word| word.contains("-version-script") || word.contains(",@"))
}

/// The host's link command, as `-v` prints it when there is no offloading. CMake learns the system's
/// library folders from the first such line, which would otherwise be the device's.
pub fn command_line(clang: &Path, words: &[OsString]) -> Option<String> {
    let output = Command::new(clang).arg("-###").args(words).stdin(Stdio::null()).output().ok()?;
    let jobs = String::from_utf8_lossy(&output.stderr);
    let (_, command) = jobs.lines().find_map(|line| line.split_once(r#" "--linker-path="#))?;
    Some(format!(r#" "{command}"#))
}
