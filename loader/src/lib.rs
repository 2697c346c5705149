//! Reads what clang embeds for offloading: descriptors, entry tables, containers and images.
//!
//! Every read is bounds-checked, and nothing here knows of devices.
#![forbid(unsafe_code)]

pub mod binary;
pub mod container;
pub mod descriptor;
pub mod elf_image;
pub mod entry;
mod fields;
pub mod format;
pub mod limits;
pub mod opencl_image;
pub mod producer;
pub mod symbols;

/// Addressable bytes: a running process, or a binary as it would be loaded.
pub trait Memory {
    /// `None` unless all of the range can be read.
    fn bytes(&self, address: u64, len: u64) -> Option<&[u8]>;

    /// The string at `address`, without its terminator.
    fn c_string(&self, address: u64) -> Option<&[u8]>;
}

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{what} is cut short or lies out of bounds")]
    OutOfBounds { what: &'static str },
    #[error("{what} has version {found}, and this ompzc reads version {known}")]
    Version { what: &'static str, found: u64, known: u64 },
    #[error("{what} does not start with its magic number")]
    Magic { what: &'static str },
    #[error("the entry table's {bytes} bytes are not a whole number of {each}-byte entries")]
    RaggedEntries { bytes: usize, each: usize },
    #[error("its ELF headers cannot be read ({0})")]
    Elf(#[from] goblin::error::Error),
    #[error("it has more than {limit} {what}, which is the most that ompzc reads")]
    Limit { what: &'static str, limit: usize },
    #[error("it is not an ELF shared object")]
    NotSharedObject,
    #[error("it is not an executable, a shared library or an object file")]
    NotElf,
    #[error("the opencl image is damaged: {0}")]
    Damaged(String),
}
