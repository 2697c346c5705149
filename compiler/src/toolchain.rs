//! What device code is compiled with, and for.

use std::ops::RangeInclusive;

/// The major versions of clang and LLVM whose bitcode, C interface and OpenMP calls the compiler knows.
pub const LLVM_VERSIONS: RangeInclusive<u32> = 19..=23;
/// The most tested of them. It is taken before any newer one.
pub const LLVM_MAJOR: u32 = 22;
/// What clang compiles device code for. Nothing in an image depends on that processor.
pub const TRIPLE: &str = "amdgcn-amd-amdhsa";
pub const ARCHITECTURE: &str = "gfx90a";
