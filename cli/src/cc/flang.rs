//! Sets flang up to compile for our device. Its driver has no options for a single target, so this
//! executable also stands in for its front end, and changes each job's arguments.

use super::arguments::{Argument, joined};
use super::clang::{Clang, version_of};
use super::vendor_options::{self, NATIVE_TRIPLE};
use anyhow::{Context, Result, bail, ensure};
use ompzc_linker::{ARCHITECTURE, TRIPLE};
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

const VARIABLE: &str = "OMPZC_FLANG";
/// The only version whose device code the compiler knows.
const VERSION: u32 = 22;
/// What the driver calls its front end.
pub const FRONT_END: &str = "flang";

/// For our device, flang's own optimisations must run, or array operations become calls of its library.
/// The line tables let a refusal name its line.
const DEVICE_OPTIONS: [&str; 2] = ["-O2", "-debug-info-kind=line-tables-only"];
const WITHOUT_LLVM_PASSES: [&str; 4] =
    ["-mllvm", "-opt-bisect-limit=0", "-mllvm", "-opt-bisect-verbose=false"];

/// Lets flang compile `firstprivate` on `target`. It can also make a mapped scalar private, so only the
/// files that need it get it.
const FIRSTPRIVATE_OPTIONS: [&str; 2] = ["-mmlir", "--enable-delayed-privatization-staging"];

/// No option silences these. Every job says that this version of OpenMP is incomplete, and a `simd` loop
/// that is not vectorised in the host's copy of a region says nothing of the kernel.
const DROPPED_WARNINGS: [&str; 2] =
    ["in flang is still incomplete", "loop not vectorized: the optimizer was unable"];

pub struct Flang {
    pub path: PathBuf,
    /// Of the same version. It compiles the device runtime.
    pub clang: Clang,
}

impl Flang {
    pub fn find() -> Result<Self> {
        let advice = format!(
            "`ompzc fc` needs flang {VERSION}: name it in {VARIABLE}, or on Debian install flang-{VERSION}"
        );
        let chosen = std::env::var_os(VARIABLE).filter(|name| !name.is_empty());
        let names =
            chosen.map_or(vec![format!("flang-{VERSION}").into(), "flang".into()], |it| vec![it]);
        let Some(path) = names.iter().find_map(|name| which::which(name).ok()) else {
            bail!("cannot find {}; {advice}", names[0].display())
        };
        let version = version_of(&path)?;
        let is_known = version.starts_with(&format!("{VERSION}."));
        ensure!(is_known, "{} is version {version}; {advice}", path.display());
        let clang = Clang::find()?;
        ensure!(
            clang.major == VERSION,
            "`ompzc fc` needs clang {VERSION} beside flang {VERSION}, and {} is version {}",
            clang.path.display(),
            clang.major
        );
        Ok(Self { path, clang })
    }

    /// They go before the user's. `folder` has the stand-in.
    pub(super) fn target_options(native: bool, folder: &Path) -> Vec<Argument> {
        let mut options = vec![
            Argument::flag(joined("-B", folder)),
            Argument::flag(format!("--offload-arch={ARCHITECTURE}")),
        ];
        // Flang's own default is OpenMP 3.1, which has no `target`.
        let flags =
            ["-fopenmp", "-fopenmp-version=51", "-nogpulib", "-Qunused-arguments", "-D__OMPZC__"];
        options.extend(flags.map(Argument::flag));
        options.extend(
            native.then(|| Argument::flag(format!("-fopenmp-targets={NATIVE_TRIPLE},{TRIPLE}"))),
        );
        options
    }

    /// Tells the stand-in, through the driver's environment, what it stands in for.
    pub(super) fn inform(&self, driver: &mut Command) {
        driver.env(VARIABLE, &self.path);
    }
}

/// What flang gets in place of another Fortran compiler's option, or of one that only clang has.
pub(super) fn replace(argument: Argument) -> Option<Argument> {
    match argument.value() {
        Some(folder) if argument.is(&["-module"]) => Some(Argument::with_value("-J", folder)),
        _ if argument.is(&["-stdpar", "-stdpar=gpu", "-fopenmp-target-do-concurrent"]) => {
            Some(Argument::flag("-fdo-concurrent-to-openmp=device"))
        }
        _ if argument.is(&["-Xopenmp-target*", "-Xarch_*"]) => None,
        _ => vendor_options::replace(argument),
    }
}

/// Runs one job of the real front end.
pub fn run_front_end() -> Result<ExitStatus> {
    let flang = std::env::var_os(VARIABLE).context("only `ompzc fc` runs this front end")?;
    let mut words: Vec<OsString> = std::env::args_os().skip(1).collect();
    let host_bitcode = host_bitcode(&words);
    if host_bitcode.is_some() {
        words.extend(WITHOUT_LLVM_PASSES.map(Into::into));
    } else if words.windows(2).any(|pair| pair == ["-triple", TRIPLE]) {
        words.retain(|it| !it.as_encoded_bytes().starts_with(b"-debug-info-kind="));
        words.extend(DEVICE_OPTIONS.iter().chain(&WITHOUT_LLVM_PASSES).map(Into::into));
    } else if let Some(at) = words.windows(2).position(|pair| pair == ["-target-cpu", ARCHITECTURE])
    {
        // The driver gives our device's processor to the native image too.
        words[at + 1] = "x86-64".into();
    }
    // The host's job has given the same warnings, and `-w` silences only some.
    let is_for_device = words.iter().any(|it| it == "-fopenmp-is-target-device");
    words.extend(is_for_device.then(|| "-w".into()));
    let run = |more: &[&str]| {
        let mut job = Command::new(&flang);
        job.args(&words).args(more).stdin(Stdio::inherit()).stdout(Stdio::inherit());
        job.output().with_context(|| format!("cannot run {}", flang.display()))
    };
    let mut job = run(&[])?;
    if String::from_utf8_lossy(&job.stderr).contains("Unhandled clause FIRSTPRIVATE in TARGET") {
        job = run(&FIRSTPRIVATE_OPTIONS)?;
    }
    let is_kept = |line: &&[u8]| {
        let line = String::from_utf8_lossy(line);
        let is_repeated = is_for_device && line.starts_with("warning: ");
        !is_repeated && !DROPPED_WARNINGS.iter().any(|it| line.contains(it))
    };
    let kept = job.stderr.split_inclusive(|&byte| byte == b'\n').filter(is_kept);
    std::io::stderr().write_all(&kept.collect::<Vec<_>>().concat())?;
    // After this error flang carries on, and its code moves the wrong elements.
    let has_erred = String::from_utf8_lossy(&job.stderr).contains("stride cannot be specified");
    ensure!(!has_erred, "flang cannot compile a section with a step; name the whole range");
    if let Some(file) = host_bitcode.filter(|_| job.status.success()) {
        ompzc_linker::mend_fortran_host(&Clang::find()?.llvm_library(), &file)?;
    }
    Ok(job.status)
}

/// The output of a source file's first job. Its last one optimises that, and adds the device's code.
fn host_bitcode(words: &[OsString]) -> Option<PathBuf> {
    let has =
        |start: &str| words.iter().any(|it| it.as_encoded_bytes().starts_with(start.as_bytes()));
    let is_first =
        has("-emit-llvm-bc") && has("--offload-targets=") && !has("-fembed-offload-object");
    let output = words.windows(2).find(|pair| pair[0] == "-o" && pair[1] != "-")?;
    is_first.then(|| output[1].clone().into())
}
