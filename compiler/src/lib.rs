//! Compiles clang's amdgcn bitcode, with the device runtime, into an OpenCL C image.
//!
//! Each module uses only those before it: [`llvm`], [`constructs`] and [`intrinsics`], [`analysis`],
//! [`frontend`], [`passes`], [`opencl_c`], [`variants`]. `docs/compiler.md` has the overview.
#![deny(unsafe_code)]

mod analysis;
mod builtins;
mod constructs;
mod device_runtime;
mod frontend;
mod globals;
mod intrinsics;
#[allow(unsafe_code)]
mod llvm;
mod opencl_c;
mod passes;
mod refusal;
mod variants;

pub use passes::Dump;
pub use refusal::Refusal;

use llvm::Context;
use ompzc_loader::opencl_image::{Image, VERSION};
use std::path::{Path, PathBuf};

/// The only LLVM whose bitcode and OpenMP calls the compiler knows.
pub const LLVM_MAJOR: u32 = 22;
/// What clang compiles device code for. Nothing in an image depends on that processor.
pub const TRIPLE: &str = "amdgcn-amd-amdhsa";
pub const ARCHITECTURE: &str = "gfx90a";

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load {path}: {cause}")]
    Library { path: PathBuf, cause: libloading::Error },
    #[error("cannot compile the device runtime with {clang}: {why}")]
    DeviceRuntime { clang: PathBuf, why: String },
    #[error("cannot read the device code in {name}: {why}\n{}", bitcode_advice(why))]
    Bitcode { name: String, why: String },
    #[error("cannot link the device code: {0}")]
    Link(String),
    #[error("{}", .0.iter().map(Refusal::to_string).collect::<Vec<_>>().join("\n"))]
    Refused(Vec<Refusal>),
    #[error("internal error in the device compiler: {0}")]
    Internal(String),
}

/// Where clang writes a function that uses a value of another, LLVM's reader has one of two complaints.
fn bitcode_advice(why: &str) -> String {
    if why.contains("Never resolved value") || why.contains("Invalid record") {
        return format!(
            "clang {LLVM_MAJOR} writes such code for a reduction over an array section whose length \
             is not a constant, or that has several dimensions"
        );
    }
    format!(
        "The file is damaged, or is not from clang {LLVM_MAJOR}. Compile it again with ompzc cc."
    )
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(vec![refusal])
    }
}

pub struct Toolchain<'a> {
    pub clang: &'a Path,
    /// The libLLVM that `clang` uses.
    pub llvm: &'a Path,
}

pub struct Input {
    pub name: String,
    pub bitcode: Vec<u8>,
}

pub fn link(toolchain: &Toolchain<'_>, inputs: &[Input]) -> Result<Image> {
    link_and_dump(toolchain, inputs, &mut |_, _| {})
}

pub fn link_and_dump(toolchain: &Toolchain<'_>, inputs: &[Input], dump: Dump<'_>) -> Result<Image> {
    let context = Context::load(toolchain.llvm)?;
    let mut modules = inputs.iter().map(|input| context.parse(&input.name, &input.bitcode));
    let Some(module) = modules.next().transpose()? else {
        return Ok(Image { version: VERSION, ..Image::default() });
    };
    for other in modules {
        module.link(other?)?;
    }
    let runtime = device_runtime::link_into(module, context, toolchain.clang)?;
    variants::image(&passes::Program::prepare(module, runtime, dump)?, dump)
}
