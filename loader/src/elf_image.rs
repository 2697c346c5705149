//! A native device image: its kernels, globals and imports, checked before anything loads it.

use crate::limits::{self, Names};
use crate::symbols::KERNEL_PREFIX;
use crate::{Error, Result, fields};
use goblin::elf::dynamic::dyn64::SIZEOF_DYN;
use goblin::elf::dynamic::{DT_INIT_ARRAY, DT_INIT_ARRAYSZ};
use goblin::elf::program_header::{PF_W, PF_X, PT_DYNAMIC, PT_GNU_RELRO, PT_LOAD};
use goblin::elf::{Elf, Sym, header, reloc, section_header, sym};
use std::collections::HashMap;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SymbolKind {
    Function,
    Variable,
    ReadOnlyVariable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Symbol {
    pub kind: SymbolKind,
    /// From the address at which the image is loaded.
    pub offset: u64,
    pub bytes: u64,
    /// False for one that only the debugging symbol table has, as device functions are.
    pub exported: bool,
}

/// A word that the dynamic linker fills with the address of another object's symbol.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Import {
    pub name: String,
    pub offset: u64,
    pub addend: i64,
}

#[derive(Debug)]
pub struct ElfImage {
    symbols: HashMap<String, Symbol>,
    pub imports: Vec<Import>,
    /// What the dynamic linker makes read-only once it has relocated it.
    pub relro: Range<u64>,
    pub constructors: Option<Constructors>,
}

/// The array of functions that the dynamic linker calls when it loads the image.
#[derive(Debug, Clone, Copy)]
pub struct Constructors {
    pub offset: u64,
    pub count: usize,
    /// Where in the file the array's size stands, as eight bytes.
    pub size_field: u64,
}

impl ElfImage {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let elf = Elf::parse(bytes)?;
        if !elf.is_64 || elf.header.e_type != header::ET_DYN || elf.dynamic.is_none() {
            return Err(Error::NotSharedObject);
        }
        let layout = Layout::of(&elf, bytes)?;
        let (mut symbols, mut owned) = (HashMap::new(), Names::default());
        // The dynamic table goes last, so that it wins.
        for (table, names, exported) in
            [(&elf.syms, &elf.strtab, false), (&elf.dynsyms, &elf.dynstrtab, true)]
        {
            for symbol in table {
                if let Some(found) = layout.locate(&symbol, exported)? {
                    symbols.insert(owned.own(name_of(&symbol, names)?)?, found);
                }
            }
        }
        let (imports, constructors) =
            (read_imports(&elf, &layout)?, find_constructors(&elf, &layout)?);
        Ok(Self { symbols, imports, relro: layout.relro, constructors })
    }

    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        self.symbols.get(name).copied()
    }

    /// The kernels' names, sorted.
    pub fn kernels(&self) -> Vec<&str> {
        let is_kernel = |name: &str, symbol: &Symbol| {
            symbol.kind == SymbolKind::Function && name.starts_with(KERNEL_PREFIX)
        };
        self.exported(is_kernel).into_iter().map(|(name, _)| name).collect()
    }

    /// The program's own variables, sorted by name.
    pub fn globals(&self) -> Vec<(&str, Symbol)> {
        self.exported(|name, symbol| {
            let compiler_made = name.starts_with('.') || name.starts_with("__omp_");
            symbol.kind != SymbolKind::Function && !compiler_made
        })
    }

    fn exported(&self, wanted: impl Fn(&str, &Symbol) -> bool) -> Vec<(&str, Symbol)> {
        let mut found: Vec<_> = (self.symbols.iter())
            .filter(|(name, symbol)| symbol.exported && wanted(name, symbol))
            .map(|(name, symbol)| (name.as_str(), *symbol))
            .collect();
        found.sort_unstable_by_key(|&(name, _)| name);
        found
    }
}

fn name_of<'a>(symbol: &Sym, names: &goblin::strtab::Strtab<'a>) -> Result<&'a [u8]> {
    let name =
        names.get_at(symbol.st_name).ok_or(Error::OutOfBounds { what: "a symbol's name" })?;
    Ok(name.as_bytes())
}

/// Where the image's segments lie once it is loaded.
struct Layout {
    segments: Vec<(Range<u64>, u32)>,
    relro: Range<u64>,
}

impl Layout {
    fn of(elf: &Elf<'_>, bytes: &[u8]) -> Result<Self> {
        let damaged = || Error::OutOfBounds { what: "a segment" };
        limits::check("segments", elf.program_headers.len(), limits::ELF_PARTS)?;
        let mut layout = Self { segments: Vec::new(), relro: 0..0 };
        for segment in &elf.program_headers {
            // The dynamic linker maps a segment past the file's end, and faults on touching it.
            fields::slice(bytes, segment.p_offset, segment.p_filesz).ok_or_else(damaged)?;
            let end = segment.p_vaddr.checked_add(segment.p_memsz).ok_or_else(damaged)?;
            match segment.p_type {
                PT_LOAD if segment.p_filesz > segment.p_memsz => return Err(damaged()),
                PT_LOAD => layout.segments.push((segment.p_vaddr..end, segment.p_flags)),
                PT_GNU_RELRO => layout.relro = segment.p_vaddr..end,
                _ => {}
            }
        }
        Ok(layout)
    }

    /// The flags of the segment that holds the whole range.
    fn flags_at(&self, offset: u64, bytes: u64) -> Option<u32> {
        let end = offset.checked_add(bytes)?;
        let holds = |range: &Range<u64>| range.start <= offset && end <= range.end;
        self.segments.iter().find(|(range, _)| holds(range)).map(|&(_, flags)| flags)
    }

    /// `None` unless the symbol is a function or variable that the image defines.
    fn locate(&self, symbol: &Sym, exported: bool) -> Result<Option<Symbol>> {
        let in_a_section = (1..section_header::SHN_LORESERVE as usize).contains(&symbol.st_shndx);
        if !in_a_section || !matches!(symbol.st_type(), sym::STT_FUNC | sym::STT_OBJECT) {
            return Ok(None);
        }
        let (offset, bytes) = (symbol.st_value, symbol.st_size);
        let flags = self.flags_at(offset, bytes);
        let kind = match flags {
            Some(flags) if symbol.is_function() && flags & PF_X != 0 => SymbolKind::Function,
            Some(flags) if !symbol.is_function() => {
                let writable = flags & PF_W != 0 && !self.relro.contains(&offset);
                if writable { SymbolKind::Variable } else { SymbolKind::ReadOnlyVariable }
            }
            _ if exported => return Err(Error::OutOfBounds { what: "a symbol" }),
            _ => return Ok(None),
        };
        Ok(Some(Symbol { kind, offset, bytes, exported }))
    }
}

fn find_constructors(elf: &Elf<'_>, layout: &Layout) -> Result<Option<Constructors>> {
    let tags = elf.dynamic.as_ref().map_or(&[][..], |dynamic| &dynamic.dyns);
    let find = |tag| tags.iter().rposition(|it| it.d_tag == tag);
    let segment = elf.program_headers.iter().find(|it| it.p_type == PT_DYNAMIC);
    let (Some(array), Some(size), Some(segment)) =
        (find(DT_INIT_ARRAY), find(DT_INIT_ARRAYSZ), segment)
    else {
        return Ok(None);
    };
    let (offset, bytes) = (tags[array].d_val, tags[size].d_val);
    layout.flags_at(offset, bytes).ok_or(Error::OutOfBounds { what: "the constructors" })?;
    let size_field = segment.p_offset + (size * SIZEOF_DYN) as u64 + 8;
    Ok(Some(Constructors { offset, count: (bytes / 8) as usize, size_field }))
}

fn read_imports(elf: &Elf<'_>, layout: &Layout) -> Result<Vec<Import>> {
    let damaged = || Error::OutOfBounds { what: "a relocation" };
    let (mut imports, mut owned) = (Vec::new(), Names::default());
    for relocation in elf.dynrelas.iter().chain(&elf.pltrelocs) {
        if relocation.r_type == reloc::R_X86_64_NONE {
            continue;
        }
        let flags = layout.flags_at(relocation.r_offset, 8).ok_or_else(damaged)?;
        let holds_an_address = matches!(
            relocation.r_type,
            reloc::R_X86_64_64 | reloc::R_X86_64_GLOB_DAT | reloc::R_X86_64_JUMP_SLOT
        );
        if !holds_an_address || flags & PF_W == 0 {
            continue;
        }
        let symbol = elf.dynsyms.get(relocation.r_sym).ok_or_else(damaged)?;
        if symbol.st_shndx == section_header::SHN_UNDEF as usize {
            imports.push(Import {
                name: owned.own(name_of(&symbol, &elf.dynstrtab)?)?,
                offset: relocation.r_offset,
                addend: relocation.r_addend.unwrap_or(0),
            });
        }
    }
    Ok(imports)
}
