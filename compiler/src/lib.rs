//! Compiles clang's and flang's amdgcn bitcode, with the device runtime, into an OpenCL C image.
//!
//! Each module uses only those before it: [`llvm`], [`constructs`] and [`intrinsics`], [`analysis`],
//! [`frontend`], [`passes`], [`opencl_c`], [`variants`]. `docs/compiler.md` has the overview.
#![deny(unsafe_code)]

mod analysis;
mod builtins;
mod constructs;
mod device_runtime;
mod error;
mod explanation;
mod frontend;
mod globals;
mod intrinsics;
#[allow(unsafe_code)]
mod llvm;
mod opencl_c;
mod passes;
mod refusal;
mod toolchain;
mod variants;

pub use error::{Error, Result};
pub use passes::Dump;
pub use refusal::Refusal;
pub use toolchain::{ARCHITECTURE, LLVM_MAJOR, LLVM_VERSIONS, TRIPLE};

use llvm::{Context, Module};
use ompzc_loader::opencl_image::{Image, VERSION};
use ompzc_loader::producer::clang_versions;
use std::path::Path;

pub struct Toolchain<'a> {
    pub clang: &'a Path,
    /// The libLLVM that `clang` uses.
    pub llvm: &'a Path,
}

pub struct Input {
    pub name: String,
    pub bitcode: Vec<u8>,
}

/// A module that has this as its recorded command line makes all the kernels of its image check
/// their accesses.
pub const CHECK_BOUNDS: &str = "--check-bounds";

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// As if one of the inputs had been compiled with [`CHECK_BOUNDS`].
    pub checks_bounds: bool,
}

pub fn link(
    toolchain: &Toolchain<'_>,
    inputs: &[Input],
    options: Options,
    dump: Dump<'_>,
) -> Result<Image> {
    let context = Context::load(toolchain.llvm)?;
    let clang = Some(context.version());
    let mut modules = inputs.iter().map(|input| read(context, input));
    let Some(module) = modules.next().transpose()? else {
        return Ok(Image { version: VERSION, clang, ..Image::default() });
    };
    for other in modules {
        module.link(other?)?;
    }
    let runtime = device_runtime::link_into(module, context, toolchain.clang)?;
    let checks_bounds =
        options.checks_bounds || module.command_lines().iter().any(|it| it == CHECK_BOUNDS);
    let (program, refused) =
        passes::Program::prepare_all_possible(module, &runtime, checks_bounds, dump)?;
    let mut image = variants::image(&program, dump)?;
    image.refused.extend(refused);
    Ok(Image { clang, ..image })
}

/// Rewrites the bitcode that flang's front end has written for the host. `llvm` is flang's libLLVM.
pub fn mend_fortran_host(llvm: &Path, file: &Path) -> Result<()> {
    let name = file.display().to_string();
    let bitcode = std::fs::read(file).map_err(|_| Error::File(name.clone()))?;
    let module = Context::load(llvm)?.parse(&name, &bitcode)?;
    frontend::flang::host::mend(module)?;
    module.save(file).then_some(()).ok_or(Error::File(name))
}

/// An image names one clang, by which the runtime reads all of the program's calls.
fn read(context: Context, input: &Input) -> Result<Module> {
    let (module, linker) = (context.parse(&input.name, &input.bitcode)?, context.version());
    let compilers = module.producers().join("\n");
    if compilers.contains("flang version") {
        frontend::flang::objects::adopt(module)?;
    }
    match clang_versions(compilers.as_bytes()).find(|&it| it != linker) {
        Some(compiler) => Err(Error::MixedVersions { compiler, linker }),
        None => Ok(module),
    }
}
