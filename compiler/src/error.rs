//! Why a link fails.

use crate::refusal::Refusal;
use crate::toolchain::LLVM_MAJOR;
use std::path::PathBuf;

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
