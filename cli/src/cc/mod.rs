//! `ompzc cc` and `ompzc c++`: clang, set up to hand its device code to our linker.

mod clang;
pub mod device_link;

use crate::installation;
use anyhow::{Context, Result};
use ompzc_linker::{ARCHITECTURE, TRIPLE};
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitCode};

const NATIVE_OPTION: &str = "--native";
const NATIVE_TRIPLE: &str = "x86_64-pc-linux-gnu";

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
        command.arg("--start-no-unused-arguments").args(compile_options(native));
        command.args(link_options(linker_folder.path())?).arg("--end-no-unused-arguments");
    }
    let status =
        command.args(all).status().with_context(|| format!("cannot run {}", clang.display()))?;
    let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
    Ok(ExitCode::from(code as u8))
}

fn compile_options(native: bool) -> Vec<String> {
    let targets = if native { format!("{NATIVE_TRIPLE},{TRIPLE}") } else { TRIPLE.into() };
    let mut options = vec![
        "-fopenmp".into(),
        format!("-fopenmp-targets={targets}"),
        format!("-Xopenmp-target={TRIPLE}"),
        format!("-march={ARCHITECTURE}"),
        "-nogpulib".into(),
    ];
    // The linker must see the code as clang's front end wrote it. `-Wp` is the one way to give the
    // front end an option for a single target. Line tables let a refusal name its source line.
    for option in ["-Wp,-disable-llvm-passes", "-gline-tables-only"] {
        options.extend(["-Xarch_amdgcn".into(), option.into()]);
    }
    options
}

fn link_options(linker_folder: &Path) -> Result<[OsString; 8]> {
    let libraries = installation::library_folder()?;
    let joined = |option: &str, path: &Path| [option.as_ref(), path.as_os_str()].join("".as_ref());
    let device_linker = joined(&format!("--device-compiler={TRIPLE}=-B"), linker_folder);
    let [linker, search] = ["-Xlinker", "-L"].map(OsString::from);
    let path = libraries.into_os_string();
    Ok([
        linker.clone(),
        device_linker,
        search,
        path.clone(),
        linker.clone(),
        "-rpath".into(),
        linker,
        path,
    ])
}
