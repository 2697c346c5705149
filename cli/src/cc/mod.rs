//! `ompzc cc` and `ompzc c++`: clang, set up to hand its device code to our linker.

mod clang;
pub mod device_link;

use crate::installation;
use anyhow::{Context, Result};
use ompzc_linker::{ARCHITECTURE, TRIPLE};
use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode};

const NATIVE_OPTION: &str = "--native";
const NATIVE_TRIPLE: &str = "x86_64-pc-linux-gnu";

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

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Arguments {
    /// Clang's arguments, and --native to embed a native image too
    #[arg(allow_hyphen_values = true, trailing_var_arg = true, value_name = "ARGS")]
    all: Vec<OsString>,
}

#[derive(Clone, Copy)]
pub enum Language {
    C,
    Cxx,
}

pub fn compile(language: Language, Arguments { mut all }: Arguments) -> Result<ExitCode> {
    let native = all.iter().any(|argument| argument == NATIVE_OPTION);
    all.retain(|argument| argument != NATIVE_OPTION);
    let clang = clang::find()?;
    let mut command = Command::new(&clang);
    if let Language::Cxx = language {
        command.arg("--driver-mode=g++");
    }
    let linker_folder = tempfile::tempdir().context("cannot create a temporary folder")?;
    // Without a file, as in `ompzc cc -v`, a linker option would make clang try to link.
    if all.iter().any(|argument| argument == "-" || !argument.as_encoded_bytes().starts_with(b"-"))
    {
        device_link::install(linker_folder.path(), &mut command, &clang, native)?;
        let libraries = installation::library_folder()?;
        let headers = ["-idirafter".into(), installation::include_folder(&libraries)?.into()];
        let first = (target_options(native).into_iter().chain(headers))
            .chain(link_options(linker_folder.path(), &libraries));
        let end_of_options = all.iter().position(|argument| argument == "--").unwrap_or(all.len());
        let last = DEVICE_OPTIONS.into_iter().flat_map(|option| ["-Xarch_amdgcn", option]);
        all.splice(end_of_options..end_of_options, quietly(last.map(OsString::from)));
        command.args(quietly(first));
    }
    let status =
        command.args(all).status().with_context(|| format!("cannot run {}", clang.display()))?;
    if !status.success() {
        for advice in clang::missing_parts(&clang) {
            eprintln!("ompzc: error: {advice}");
        }
    }
    let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
    Ok(ExitCode::from(code as u8))
}

/// Not every option applies to every command, and -Werror must not mind.
fn quietly(options: impl IntoIterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    let [start, end] =
        ["--start-no-unused-arguments", "--end-no-unused-arguments"].map(OsString::from);
    [start].into_iter().chain(options).chain([end])
}

fn target_options(native: bool) -> [OsString; 5] {
    let targets = if native { format!("{NATIVE_TRIPLE},{TRIPLE}") } else { TRIPLE.into() };
    [
        "-fopenmp".into(),
        format!("-fopenmp-targets={targets}"),
        format!("-Xopenmp-target={TRIPLE}"),
        format!("-march={ARCHITECTURE}"),
        "-nogpulib".into(),
    ]
    .map(OsString::from)
}

fn link_options(linker_folder: &Path, libraries: &Path) -> [OsString; 8] {
    let mut device_linker = OsString::from(format!("--device-compiler={TRIPLE}=-B"));
    device_linker.push(linker_folder);
    let [linker, search, rpath] = ["-Xlinker", "-L", "-rpath"].map(OsStr::new);
    let libraries = libraries.as_os_str();
    [linker, &device_linker, search, libraries, linker, rpath, linker, libraries].map(Into::into)
}
