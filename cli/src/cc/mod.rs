//! `ompzc cc`, `c++` and `fc`: clang or flang, set up to hand its device code to our linker.

mod arguments;
mod clang;
mod device_link;
mod files;
mod flang;
mod host_link;
mod preprocessed;
mod refusals;
mod response_files;
mod shared_regions;
mod standard_input;
mod vendor_options;

use crate::installation;
use anyhow::{Context, Result};
use arguments::{Argument, quietly};
use clang::Clang;
use flang::Flang;
use ompzc_linker::{ARCHITECTURE, CHECK_BOUNDS, TRIPLE};
use std::ffi::OsString;
use std::io::Seek;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use vendor_options::NATIVE_TRIPLE;

const NATIVE_OPTION: &str = "--native";

/// They go last, to override the user's. The linker must see the code as clang's front end wrote
/// it, and `-Wp` is the one way to give the front end an option for a single target. Line tables
/// let a refusal name its line; with more than those, clang crashes on variable-length arrays.
/// The last two undo hardening that distributions ask for, and that only a host can have.
const DEVICE_OPTIONS: [&str; 4] = [
    "-Wp,-disable-llvm-passes",
    "-gline-tables-only",
    "-fcf-protection=none",
    "-Wp,-U_FORTIFY_SOURCE",
];

/// Sanitizers, coverage and profiling call libraries that only the host has.
#[rustfmt::skip]
const HOST_ONLY: &[&str] = &[
    "-fsanitize*", "-fno-sanitize*", "--coverage", "-coverage", "-ftest-coverage",
    "-fno-test-coverage", "-fcoverage-m*", "-fno-coverage-m*", "-fprofile-*", "-fno-profile-*",
    "-fcs-profile-*", "-fmemory-profile*", "-fno-memory-profile", "-finstrument-function*",
    "-fxray-*", "-fno-xray-*", "-fpatchable-function-entry=*", "-pg", "-mfentry",
];

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Arguments {
    /// The compiler's arguments; --native embeds a native image too, and --check-bounds makes kernels
    /// check their accesses
    #[arg(allow_hyphen_values = true, trailing_var_arg = true, value_name = "ARGS")]
    all: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
    Fortran,
}

/// Does the work of the tool under whose name a compiler has run this executable, if it has.
pub fn stand_in() -> Option<Result<ExitCode>> {
    let program = PathBuf::from(std::env::args_os().next()?);
    match program.file_name()?.to_str()? {
        device_link::NAME => Some(device_link::link().map(|()| ExitCode::SUCCESS)),
        flang::FRONT_END => Some(flang::run_front_end().map(exit_code)),
        _ => None,
    }
}

fn install_stand_ins(folder: &Path) -> Result<()> {
    let ourselves = std::env::current_exe().context("cannot find the ompzc executable")?;
    for name in [device_link::NAME, flang::FRONT_END] {
        std::os::unix::fs::symlink(&ourselves, folder.join(name))
            .with_context(|| format!("cannot create {name} in {}", folder.display()))?;
    }
    Ok(())
}

pub fn compile(language: Language, Arguments { all }: Arguments) -> Result<ExitCode> {
    let given = arguments::parse(response_files::expand(all)?);
    let native =
        given.iter().any(|it| it.is(&[NATIVE_OPTION]) || vendor_options::asks_for_native(it));
    let checks_bounds = given.iter().any(|it| it.is(&[CHECK_BOUNDS]));
    let for_clang = given.into_iter().filter(|it| !it.is(&[NATIVE_OPTION, CHECK_BOUNDS]));
    let flang = (language == Language::Fortran).then(Flang::find).transpose()?;
    let replace = if flang.is_some() { flang::replace } else { vendor_options::replace };
    let mut arguments: Vec<_> = for_clang.filter_map(replace).collect();

    let clang = flang.as_ref().map_or_else(Clang::find, |it| Ok(it.clang.clone()))?;
    let driver = flang.as_ref().map_or(&clang.path, |it| &it.path);
    let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
    let input = standard_input::spool(&mut arguments, folder.path())?;
    // Without a file, as in `ompzc cc -v`, a linker option would make clang try to link.
    if arguments.iter().any(|it| it.input().is_some() || it.is(&["-o"])) {
        install_stand_ins(folder.path())?;
        arguments = with_offloading(arguments, language, &clang, native, folder.path())?;
        if checks_bounds {
            arguments.splice(..0, checking_options(language, &clang));
        }
    }
    if let Language::Cxx = language {
        arguments.insert(0, Argument::flag("--driver-mode=g++"));
    }
    let words = arguments.iter().flat_map(Argument::words).map(OsString::from).collect();
    let words = response_files::shorten(words, folder.path())?;
    if arguments.iter().any(|it| it.is(&["-v", "--verbose"]))
        && let Some(line) = host_link::command_line(driver, &words)
    {
        eprintln!("{line}");
    }
    let command = || {
        let mut command = Command::new(driver);
        flang.iter().for_each(|it| it.inform(&mut command));
        device_link::inform(folder.path(), command.args(&words), &clang.path, native);
        command.env(device_link::CHECKS_BOUNDS, if checks_bounds { "1" } else { "0" });
        if let Some(mut file) = input.as_ref() {
            file.rewind()?;
            command.stdin(file.try_clone()?);
        }
        Ok(command)
    };
    let status = command()?.status().with_context(|| format!("cannot run {}", driver.display()))?;
    if status.success() && !refusals::review(command, folder.path(), native)? {
        let output = arguments::output(&arguments);
        // It may be a device, as in `-o /dev/null`.
        if output.is_file() {
            std::fs::remove_file(output)
                .with_context(|| format!("cannot remove {}", output.display()))?;
        }
        return Ok(ExitCode::FAILURE);
    }
    if !status.success() {
        for advice in clang.missing_parts() {
            eprintln!("ompzc: error: {advice}");
        }
    }
    Ok(exit_code(status))
}

fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8)
}

/// Puts our options around the user's. `folder` has the device linker.
fn with_offloading(
    mut arguments: Vec<Argument>,
    language: Language,
    clang: &Clang,
    native: bool,
    folder: &Path,
) -> Result<Vec<Argument>> {
    let libraries = installation::library_folder()?;
    let mut first = clang.device_link_options(folder);
    first.extend(host_link::search_options(&libraries));
    let mut last = Vec::new();
    if host_link::is_linking(&arguments) {
        for warning in shared_regions::warnings(arguments.iter().filter_map(Argument::input)) {
            eprintln!("ompzc: warning: {warning}");
        }
        last.extend(host_link::complete(&mut arguments, &clang.path, folder)?);
        if native {
            host_link::hide_repeated_archives(&mut arguments, folder)?;
        }
    }
    if language == Language::Fortran {
        return Ok([Flang::target_options(native, folder), first, arguments, last].concat());
    }
    first.extend(target_options(native));
    first.push(Argument::with_value("-idirafter", installation::include_folder(&libraries)?));
    last.extend(clang.for_device(&DEVICE_OPTIONS));
    if preprocessed::treat_as_source(&mut arguments) {
        first.extend(preprocessed::OPTIONS.map(Argument::flag));
    }
    for option in arguments.extract_if(.., |it| it.is(HOST_ONLY)) {
        first.extend(option.words().map(|word| Argument::with_value("-Xarch_host", word)));
    }
    Ok(quietly(first).chain(arguments).chain(quietly(last)).collect())
}

/// The device code records the option, so that a link without it still checks. Only with line
/// tables does the host's code name what it maps.
fn checking_options(language: Language, clang: &Clang) -> Vec<Argument> {
    let record = ["-record-command-line", CHECK_BOUNDS];
    let lines = Argument::flag("-gline-tables-only");
    if language == Language::Fortran {
        return record
            .map(|it| Argument::with_value("-Xflang", it))
            .into_iter()
            .chain([lines])
            .collect();
    }
    let record = clang.for_device(&[&format!("-Wp,{}", record.join(","))]);
    quietly(record.into_iter().chain([lines])).collect()
}

fn target_options(native: bool) -> Vec<Argument> {
    let targets = if native { format!("{NATIVE_TRIPLE},{TRIPLE}") } else { TRIPLE.into() };
    vec![
        Argument::flag("-fopenmp"),
        Argument::flag(format!("-fopenmp-targets={targets}")),
        Argument::with_value(format!("-Xopenmp-target={TRIPLE}"), format!("-march={ARCHITECTURE}")),
        Argument::flag("-nogpulib"),
        Argument::flag("-D__OMPZC__"),
        // So that the linker can tell which regions the program reaches.
        Argument::with_value("-Xarch_host", "-ffunction-sections"),
        // A `simd` loop that is not vectorised in the host's copy of a region says nothing of the kernel.
        Argument::flag("-Wno-pass-failed"),
        // Code that was written for clang 18 or for GCC has this, as in `v.template push_back(x)`.
        Argument::flag("-Wno-error=missing-template-arg-list-after-template-kw"),
    ]
}
