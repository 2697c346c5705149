//! The entry table: the host's list of kernels, globals and `requires` records.

use crate::fields::Fields;
use crate::limits::Names;
use crate::{Error, Memory, Result};

const WHAT: &str = "the entry table";
const OPENMP: u16 = 1;

const LINK: u32 = 0x1;
const CONSTRUCTOR_OR_DESTRUCTOR: u32 = 0x2 | 0x4;
const INDIRECT: u32 = 0x8;
const REQUIRES: u32 = 0x10;
const VTABLE: u32 = 0x20;

/// Ends the name of the pointer through which a device reaches a `link` variable, or any global
/// under `requires unified_shared_memory`.
pub const REFERENCE_SUFFIX: &str = "_decl_tgt_ref_ptr";

bitflags::bitflags! {
    /// The clauses of `#pragma omp requires`.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct Requirements: u64 {
        const NONE = 0x1;
        const REVERSE_OFFLOAD = 0x2;
        const UNIFIED_ADDRESS = 0x4;
        const UNIFIED_SHARED_MEMORY = 0x8;
        const DYNAMIC_ALLOCATORS = 0x10;
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    /// Its address is the id given at launch.
    Kernel,
    Global,
    /// A global that is a pointer to the real variable; see [`REFERENCE_SUFFIX`].
    Reference,
    /// A host function. The named device variable holds its device address.
    IndirectFunction,
    /// A host vtable. The named device variable holds its device address.
    Vtable,
    /// A constructor or destructor kernel of a compiler before clang 18.
    Initializer,
    Requires(Requirements),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub kind: EntryKind,
    /// The symbol in the device image.
    pub name: String,
    pub host_address: u64,
    pub bytes: u64,
}

impl Entry {
    /// The name as the programmer wrote it, but for C++ mangling.
    pub fn variable_name(&self) -> &str {
        self.name.strip_suffix(REFERENCE_SUFFIX).unwrap_or(&self.name)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// 32 bytes, up to clang 19.
    Plain,
    /// 56 bytes, from clang 20.
    Versioned,
}

impl Layout {
    /// A versioned entry starts with a zero word. So does a plain `requires` record, whose flags lie
    /// where a versioned entry has the low half of its name's address.
    fn of(table: Fields<'_>) -> Result<Self> {
        let plain_requires = table.u32(24)? == REQUIRES && table.u64(16)? == 0 && {
            let versioned_flags = table.u32(12)?;
            table.u16(8)? != 1 || versioned_flags != REQUIRES
        };
        Ok(if table.u64(0)? != 0 || plain_requires { Self::Plain } else { Self::Versioned })
    }

    fn size(self) -> usize {
        match self {
            Self::Plain => 32,
            Self::Versioned => 56,
        }
    }
}

struct Record {
    host_address: u64,
    name_address: u64,
    bytes: u64,
    flags: u32,
    data: u64,
}

/// `None` for an entry of CUDA, HIP or SYCL, which share the section.
fn read_record(fields: Fields<'_>, layout: Layout) -> Result<Option<Record>> {
    if layout == Layout::Plain {
        return Ok(Some(Record {
            host_address: fields.u64(0)?,
            name_address: fields.u64(8)?,
            bytes: fields.u64(16)?,
            flags: fields.u32(24)?,
            data: fields.u32(28)?.into(),
        }));
    }
    let version = fields.u16(8)?;
    if version != 1 {
        return Err(Error::Version { what: WHAT, found: version.into(), known: 1 });
    }
    let record = Record {
        host_address: fields.u64(16)?,
        name_address: fields.u64(24)?,
        bytes: fields.u64(32)?,
        flags: fields.u32(12)?,
        data: fields.u64(40)?,
    };
    Ok((fields.u16(10)? == OPENMP).then_some(record))
}

fn decode(record: &Record, memory: &impl Memory, names: &mut Names) -> Result<Entry> {
    let name = match memory.c_string(record.name_address) {
        Some(name) => names.own(name)?,
        None if record.flags & REQUIRES != 0 => String::new(),
        None => return Err(Error::OutOfBounds { what: "an entry's name" }),
    };
    let has = |flag: u32| record.flags & flag != 0;
    let kind = match () {
        () if has(REQUIRES) => EntryKind::Requires(Requirements::from_bits_retain(record.data)),
        () if has(VTABLE) => EntryKind::Vtable,
        () if has(INDIRECT) => EntryKind::IndirectFunction,
        () if record.bytes == 0 && has(CONSTRUCTOR_OR_DESTRUCTOR) => EntryKind::Initializer,
        () if record.bytes == 0 => EntryKind::Kernel,
        () if has(LINK) || name.ends_with(REFERENCE_SUFFIX) => EntryKind::Reference,
        () => EntryKind::Global,
    };
    if record.host_address.checked_add(record.bytes).is_none() {
        return Err(Error::OutOfBounds { what: "an entry's variable" });
    }
    Ok(Entry { kind, name, host_address: record.host_address, bytes: record.bytes })
}

/// Reads a table of either layout. `memory` holds the names.
pub fn read_entries(table: &[u8], memory: &impl Memory) -> Result<Vec<Entry>> {
    if table.is_empty() {
        return Ok(Vec::new());
    }
    let layout = Layout::of(Fields::new(table, WHAT))?;
    if !table.len().is_multiple_of(layout.size()) {
        return Err(Error::RaggedEntries { bytes: table.len(), each: layout.size() });
    }
    let mut entries = Vec::with_capacity(table.len() / layout.size());
    let mut names = Names::default();
    for bytes in table.chunks_exact(layout.size()) {
        if let Some(record) = read_record(Fields::new(bytes, WHAT), layout)? {
            entries.push(decode(&record, memory, &mut names)?);
        }
    }
    Ok(entries)
}

/// All that the `requires` records among `entries` ask for.
pub fn requirements(entries: &[Entry]) -> Requirements {
    entries.iter().fold(Requirements::empty(), |all, entry| match entry.kind {
        EntryKind::Requires(more) => all | more,
        _ => all,
    })
}
