//! What a program's dynamic section says, for `ompzc run` to act on before it starts.

use goblin::container::Ctx;
use goblin::elf::dynamic::{DT_NEEDED, DT_RPATH, DT_RUNPATH};
use goblin::elf::program_header::PT_DYNAMIC;
use goblin::elf::{Dynamic, Elf, ProgramHeader};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::FileExt;

const LIBOMP: &str = "libomp.so.5";
const LARGEST_READ: u64 = 1 << 20;

/// The default describes a script, or anything else that cannot be read.
#[derive(Default)]
pub struct Program {
    has_rpath: bool,
    has_runpath: bool,
    needs_libomp: bool,
}

impl Program {
    pub fn find(name: &OsStr) -> Self {
        which::which(name)
            .ok()
            .and_then(|path| Self::read(&File::open(path).ok()?))
            .unwrap_or_default()
    }

    /// Reads only the parts that it needs, since a program may be gigabytes long.
    fn read(file: &File) -> Option<Self> {
        let read = |offset: u64, bytes: u64| {
            let mut part = vec![0; bytes.min(LARGEST_READ) as usize];
            file.read_exact_at(&mut part, offset).ok().map(|()| part)
        };
        let header = Elf::parse_header(&read(0, 64)?).ok()?;
        let context = Ctx::new(header.container().ok()?, header.endianness().ok()?);
        let table =
            read(header.e_phoff, u64::from(header.e_phnum) * u64::from(header.e_phentsize))?;
        let mut segments = ProgramHeader::parse(&table, 0, header.e_phnum.into(), context).ok()?;
        let segment = segments.iter_mut().find(|segment| segment.p_type == PT_DYNAMIC)?;
        let section = read(std::mem::take(&mut segment.p_offset), segment.p_filesz)?;
        let Dynamic { dyns, info } = Dynamic::parse(&section, &segments, context).ok()??;

        let values = |tag| dyns.iter().filter(move |entry| entry.d_tag == tag).map(|it| it.d_val);
        let name_at =
            |offset: u64| read(offset.checked_add(info.strtab as u64)?, LIBOMP.len() as u64);
        Some(Self {
            has_rpath: values(DT_RPATH).next().is_some(),
            has_runpath: values(DT_RUNPATH).next().is_some(),
            needs_libomp: values(DT_NEEDED).filter_map(name_at).any(|it| it == LIBOMP.as_bytes()),
        })
    }

    /// An old-style `RPATH` comes before `LD_LIBRARY_PATH`, and would bring in LLVM's runtime unnoticed.
    pub fn overrides_library_path(&self) -> bool {
        self.has_rpath && !self.has_runpath
    }

    /// Whether it looks as if the dynamic linker will not find libomp.
    pub fn may_lack_libomp(&self) -> bool {
        let names_it =
            |cache: Vec<u8>| cache.windows(LIBOMP.len()).any(|it| it == LIBOMP.as_bytes());
        self.needs_libomp && !std::fs::read("/etc/ld.so.cache").is_ok_and(names_it)
    }
}

/// Whether the dynamic linker, asked to list the command's libraries, reports libomp missing.
pub fn lacks_libomp(command: &std::process::Command) -> bool {
    let mut listing = std::process::Command::new(command.get_program());
    listing.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = listing.env("LD_TRACE_LOADED_OBJECTS", "1").output();
    output.is_ok_and(|it| {
        String::from_utf8_lossy(&it.stdout).contains(&format!("{LIBOMP} => not found"))
    })
}
