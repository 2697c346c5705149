//! The offload parts of an executable, shared library or object file, read without running it.

use crate::container::{Container, read_containers};
use crate::entry::{Entry, read_entries};
use crate::{Error, Memory, Result, fields, limits};
use goblin::elf::program_header::PT_LOAD;
use goblin::elf::{Elf, SectionHeader, header};

const IMAGE_SECTION: &str = ".llvm.offloading";
const ENTRY_SECTIONS: [&str; 2] = ["llvm_offload_entries", "omp_offloading_entries"];

pub struct Binary<'a> {
    pub containers: Vec<Container<'a>>,
    /// Empty for an object file, whose entries have no addresses yet.
    pub entries: Vec<Entry>,
    /// The `libomptarget` soname that it asks for.
    pub runtime: Option<&'a str>,
}

impl<'a> Binary<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if !bytes.starts_with(header::ELFMAG) {
            return Err(Error::NotElf);
        }
        let file = File { elf: Elf::parse(bytes)?, bytes };
        let runtime = file.elf.libraries.iter().copied().find(|it| it.starts_with("libomptarget."));
        let mut binary = Self { containers: Vec::new(), entries: Vec::new(), runtime };
        let name = |it: &SectionHeader| file.elf.shdr_strtab.get_at(it.sh_name).unwrap_or_default();
        let is_ours =
            |it: &&SectionHeader| name(it) == IMAGE_SECTION || ENTRY_SECTIONS.contains(&name(it));
        let sections: Vec<_> = file.elf.section_headers.iter().filter(is_ours).collect();
        limits::check("offload sections", sections.len(), limits::ELF_PARTS)?;
        limits::check("segments", file.elf.program_headers.len(), limits::ELF_PARTS)?;
        for section in sections {
            if name(section) == IMAGE_SECTION {
                binary.containers.extend(read_containers(file.contents(section)?)?);
            } else if !file.elf.is_object_file() {
                binary.entries.extend(read_entries(&file.relocated(section)?, &file)?);
            }
        }
        Ok(binary)
    }
}

struct File<'a> {
    elf: Elf<'a>,
    bytes: &'a [u8],
}

impl<'a> File<'a> {
    fn contents(&self, section: &SectionHeader) -> Result<&'a [u8]> {
        fields::slice(self.bytes, section.sh_offset, section.sh_size)
            .ok_or(Error::OutOfBounds { what: "a section" })
    }

    /// The section with its pointers filled in, as if the file were loaded at address 0.
    fn relocated(&self, section: &SectionHeader) -> Result<Vec<u8>> {
        let mut contents = self.contents(section)?.to_vec();
        for relocation in &self.elf.dynrelas {
            let at = relocation.r_offset.wrapping_sub(section.sh_addr) as usize;
            if let Some(word) = contents.get_mut(at..).and_then(|tail| tail.get_mut(..8)) {
                let symbol = self.elf.dynsyms.get(relocation.r_sym).map_or(0, |it| it.st_value);
                let value = symbol.wrapping_add_signed(relocation.r_addend.unwrap_or(0));
                word.copy_from_slice(&value.to_le_bytes());
            }
        }
        Ok(contents)
    }

    /// From `address` to the end of the file's part of its segment.
    fn tail(&self, address: u64) -> Option<&'a [u8]> {
        self.elf.program_headers.iter().filter(|it| it.p_type == PT_LOAD).find_map(|segment| {
            let at = address.checked_sub(segment.p_vaddr).filter(|&at| at < segment.p_filesz)?;
            fields::slice(self.bytes, segment.p_offset, segment.p_filesz)?.get(at as usize..)
        })
    }
}

impl Memory for File<'_> {
    fn bytes(&self, address: u64, len: u64) -> Option<&[u8]> {
        fields::slice(self.tail(address)?, 0, len)
    }

    fn c_string(&self, address: u64) -> Option<&[u8]> {
        fields::c_string(self.tail(address)?, 0)
    }
}
