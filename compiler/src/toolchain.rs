//! What device code is compiled with, and for.

/// The only LLVM whose bitcode and OpenMP calls the compiler knows.
pub const LLVM_MAJOR: u32 = 22;
/// What clang compiles device code for. Nothing in an image depends on that processor.
pub const TRIPLE: &str = "amdgcn-amd-amdhsa";
pub const ARCHITECTURE: &str = "gfx90a";
