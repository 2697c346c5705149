//! Why a link fails.

use crate::refusal::{Refusal, describe};
use std::collections::BTreeSet;
use std::path::PathBuf;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load {path}: {cause}")]
    Library { path: PathBuf, cause: libloading::Error },
    #[error("cannot compile the device runtime with {clang}: {why}")]
    DeviceRuntime { clang: PathBuf, why: String },
    #[error(
        "cannot read the device code in {name}: {why}\n\
         The file is damaged, or is from a newer clang. Compile it again with ompzc cc."
    )]
    Bitcode { name: String, why: String },
    #[error(
        "{name}: in {places}: clang writes broken device code for a reduction over an array section \
         that has several dimensions, or a length that is known only at run time; give the section one \
         dimension and a constant length"
    )]
    BrokenReduction { name: String, places: String },
    #[error(
        "some device code is from clang {compiler}, and the link uses clang {linker}; \
         compile and link every file with the same OMPZC_CLANG"
    )]
    MixedVersions { compiler: u32, linker: u32 },
    #[error("cannot rewrite {0}")]
    File(String),
    #[error("cannot link the device code: {0}")]
    Link(String),
    #[error("{}", .0.iter().map(Refusal::to_string).collect::<Vec<_>>().join("\n"))]
    Refused(Vec<Refusal>),
    #[error("internal error in the device compiler: {0}")]
    Internal(String),
}

impl Error {
    /// Where clang writes a function that uses a value of another, LLVM may complain of anything.
    pub(crate) fn unreadable(name: String, why: String, functions: Vec<String>) -> Self {
        let combiners = functions.iter().filter(|it| it.contains("reduction_func"));
        let places: BTreeSet<_> = combiners.map(|it| describe(it)).collect();
        if places.is_empty() {
            return Self::Bitcode { name, why };
        }
        Self::BrokenReduction { name, places: Vec::from_iter(places).join(" or ") }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(vec![refusal])
    }
}
