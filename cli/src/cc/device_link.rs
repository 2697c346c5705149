//! This executable in the role of `ld.lld`, which clang runs to link amdgcn code.

use super::clang::{self, Clang};
use super::refusals;
use anyhow::{Context, Result, bail};
use ompzc_linker::{Input, Options, Toolchain};
use ompzc_loader::opencl_image::{Image, PLACEHOLDER};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const NAME: &str = "ld.lld";
/// Set when the program has a native image to fall back on.
const HAS_NATIVE: &str = "OMPZC_LINK_HAS_NATIVE";
/// Set to 1 when the link's command line asks for bounds checks.
pub(super) const CHECKS_BOUNDS: &str = "OMPZC_LINK_CHECKS_BOUNDS";
const FOLDER: &str = "OMPZC_LINK_FOLDER";
/// A folder for the device code as it is after each pass.
const DUMP: &str = "OMPZC_DUMP_IR";

/// Tells the linker in `folder`, through clang's environment, what it needs to know.
pub(super) fn inform(folder: &Path, compiler: &mut Command, clang: &Path, native: bool) {
    compiler
        .env(clang::VARIABLE, clang)
        .env(FOLDER, folder)
        .env(HAS_NATIVE, if native { "1" } else { "0" });
}

pub fn link() -> Result<()> {
    let (mut paths, output) = files()?;
    paths.retain(|_| std::env::var_os(refusals::IS_TRIAL).is_none());
    let variable = |name| {
        std::env::var_os(name).map(PathBuf::from).context("only `ompzc cc` runs this linker")
    };
    let read = |path: &PathBuf| {
        let bitcode =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Input { name: path.file_name().unwrap_or_default().display().to_string(), bitcode })
    };
    let inputs = paths.iter().map(read).collect::<Result<Vec<_>>>()?;
    let clang = Clang::named(variable(clang::VARIABLE)?.as_os_str())?;
    let toolchain = Toolchain { clang: &clang.path, llvm: &clang.llvm_library() };
    let has_native = std::env::var_os(HAS_NATIVE).is_some_and(|value| value == "1");
    let image = compile(&toolchain, &inputs)?;
    if has_native && image.as_ref().is_ok_and(|it| it.checks.is_some()) {
        eprintln!("ompzc: warning: --check-bounds checks the kernels, and not the native image");
    }
    let image = match image {
        Ok(image) if image.refused.is_empty() => image.encode(),
        Ok(image) => refusals::settle(image, &variable(FOLDER)?)?,
        Err(refused @ ompzc_linker::Error::Refused(_)) if has_native => {
            eprintln!(
                "ompzc: warning: {refused}\nThe program will have only its native image, \
                 so every file must be compiled with --native too."
            );
            PLACEHOLDER.into()
        }
        Err(refused @ ompzc_linker::Error::Refused(_)) => {
            bail!("{refused}\nWith --native the program would build, for CPU devices only.")
        }
        Err(other) => return Err(other.into()),
    };
    std::fs::write(&output, image).with_context(|| format!("cannot write {}", output.display()))
}

/// The outer error is a dump's.
fn compile(toolchain: &Toolchain<'_>, inputs: &[Input]) -> Result<ompzc_linker::Result<Image>> {
    let options =
        Options { checks_bounds: std::env::var_os(CHECKS_BOUNDS).is_some_and(|it| it == "1") };
    let Some(folder) = std::env::var_os(DUMP).filter(|it| !it.is_empty()).map(PathBuf::from) else {
        return Ok(ompzc_linker::link(toolchain, inputs, options, &mut |_, _| {}));
    };
    let (mut number, mut written) = (0, std::fs::create_dir_all(&folder));
    let image = ompzc_linker::link(toolchain, inputs, options, &mut |pass, code| {
        number += 1;
        if written.is_ok() {
            written =
                std::fs::write(folder.join(format!("{number:03}-{pass}.ll")), code.to_string());
        }
    });
    written.with_context(|| format!("cannot write to {}, which {DUMP} names", folder.display()))?;
    Ok(image)
}

/// The inputs and the output. Clang has already taken what it needs from static libraries.
fn files() -> Result<(Vec<PathBuf>, PathBuf)> {
    let (mut inputs, mut output) = (Vec::new(), None);
    let mut arguments = std::env::args_os().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_encoded_bytes() {
            b"-o" => output = arguments.next(),
            b"-L" | b"-mllvm" | b"-m" | b"-z" | b"-u" => drop(arguments.next()),
            [b'-', ..] => {}
            _ => inputs.push(PathBuf::from(argument)),
        }
    }
    // It does so again each time that a library is named. A file that cannot be read is reported later.
    let mut seen = std::collections::HashSet::new();
    inputs.retain(|path| std::fs::read(path).map_or(true, |bytes| seen.insert(bytes)));
    Ok((inputs, output.context("the device linker was given no output file")?.into()))
}
