//! Tells the kinds of device image apart by their first bytes.

use crate::opencl_image;
use goblin::elf::header;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ImageFormat {
    /// An ELF file for x86-64.
    Native,
    /// OpenCL C from `ompzc cc`.
    OpenCl,
    /// Sound, but meant for another runtime; the text says what it is.
    Foreign(&'static str),
    /// Nothing that a compiler is known to embed.
    Unknown,
}

impl ImageFormat {
    pub fn of(image: &[u8]) -> Self {
        match image {
            [0x7F, b'E', b'L', b'F', ..] => Self::of_elf(image),
            _ if image.starts_with(opencl_image::MAGIC) => Self::OpenCl,
            _ if image.starts_with(opencl_image::PLACEHOLDER) => {
                Self::Foreign("a placeholder for OpenCL C that could not be made")
            }
            [b'B', b'C', 0xC0, 0xDE, ..] => Self::Foreign("LLVM bitcode"),
            [0x03, 0x02, 0x23, 0x07, ..] => Self::Foreign("SPIR-V"),
            [0x50, 0xED, 0x55, 0xBA, ..] => Self::Foreign("NVIDIA GPU code"),
            _ => Self::Unknown,
        }
    }

    fn of_elf(image: &[u8]) -> Self {
        const EM_INTELGT: u16 = 205;
        const EM_AMDGPU: u16 = 224;
        let machine = crate::fields::Fields::new(image, "the ELF header").u16(18);
        match machine {
            Ok(header::EM_X86_64) => Self::Native,
            Ok(header::EM_CUDA) => Self::Foreign("NVIDIA GPU code"),
            Ok(EM_AMDGPU) => Self::Foreign("AMD GPU code"),
            Ok(EM_INTELGT) => Self::Foreign("Intel GPU code"),
            Ok(header::EM_AARCH64 | header::EM_PPC64 | header::EM_RISCV | header::EM_S390) => {
                Self::Foreign("code for another processor")
            }
            _ => Self::Unknown,
        }
    }
}
