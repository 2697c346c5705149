//! Links clang's amdgcn bitcode with the device runtime, and emits an OpenCL C image.
//!
//! [`lower`] rewrites OpenMP's runtime calls until each target region is a few self-contained
//! functions, one for each shape in which it can run. [`emit`] prints those as OpenCL C 1.2.
#![deny(unsafe_code)]

mod device_runtime;
mod emit;
mod globals;
#[allow(unsafe_code)]
mod llvm;
mod lower;
mod refusal;

pub use refusal::Refusal;

use llvm::{Context, Module};
use ompzc_loader::opencl_image::{Image, Kernel};
use std::path::{Path, PathBuf};

/// The only LLVM whose bitcode and OpenMP calls the linker knows.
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
    #[error(
        "cannot read the device code in {name}: {why}\n\
         clang {LLVM_MAJOR} writes unreadable device code for a reduction over an array section \
         whose length is not a constant"
    )]
    Bitcode { name: String, why: String },
    #[error("cannot link the device code: {0}")]
    Link(String),
    #[error("{}", .0.iter().map(Refusal::to_string).collect::<Vec<_>>().join("\n"))]
    Refused(Vec<Refusal>),
    #[error("internal error in the device linker: {0}")]
    Internal(String),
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
    let context = Context::load(toolchain.llvm)?;
    let mut modules = inputs.iter().map(|input| context.parse(&input.name, &input.bitcode));
    let Some(module) = modules.next().transpose()? else {
        return Ok(Image { version: 1, ..Image::default() });
    };
    for other in modules {
        module.link(other?)?;
    }
    device_runtime::link_into(module, context, toolchain.clang)?;
    let program = lower::lower(module)?;
    emit_image(module, &program)
}

fn emit_image(module: Module, program: &lower::Program) -> Result<Image> {
    let layout = globals::Layout::of(module)?;
    let (mut kernels, mut refusals) = (Vec::new(), Vec::new());
    for lowered in program.kernels.iter().chain(&program.constructor) {
        match emit::kernel(module, &layout, lowered) {
            Ok(kernel) => kernels.push(vectorised(module, &layout, lowered, kernel)?),
            Err(refusal) if refusals.contains(&refusal) => {}
            Err(refusal) => refusals.push(refusal),
        }
    }
    if !refusals.is_empty() {
        return Err(Error::Refused(refusals));
    }
    let constructor = program.constructor.as_ref().and_then(|_| kernels.pop());
    Ok(Image {
        version: 1,
        prelude: emit::PRELUDE.into(),
        kernels,
        constructor,
        globals: layout.table,
    })
}

/// The scalar code stays if the vector code has something that OpenCL C lacks.
fn vectorised(
    module: Module,
    layout: &globals::Layout,
    lowered: &lower::Kernel,
    mut kernel: Kernel,
) -> Result<Kernel> {
    let solo = &lowered.variants[0];
    if lower::vectorise::run(module, solo.function)?
        && let Ok(variant) = emit::variant(module, layout, solo)
    {
        kernel.variants[0] = variant;
    }
    Ok(kernel)
}
