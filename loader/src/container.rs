//! The offload container: LLVM's wrapping of device images, in section `.llvm.offloading`.

use crate::fields::Fields;
use crate::{Error, Result, limits};

const WHAT: &str = "the offload container";
const MAGIC: [u8; 4] = [0x10, 0xFF, 0x10, 0xAD];
const HEADER_BYTES: u64 = 32;
const ENTRY_BYTES: u64 = 40;
/// In an entry's flags.
const HAS_NO_IMAGE: u32 = 1;
/// Of a triple or a processor. Many entries may refer to one long string.
const LONGEST_NAME: usize = 256;

/// One image, with what its container says of it.
#[derive(Debug, PartialEq, Eq)]
pub struct Container<'a> {
    /// The target triple, such as `x86_64-pc-linux-gnu`.
    pub triple: String,
    pub arch: String,
    pub image: &'a [u8],
}

/// Reads every container of a section.
pub fn read_containers(section: &[u8]) -> Result<Vec<Container<'_>>> {
    let (mut containers, mut rest) = (Vec::new(), section);
    // The linker pads between containers with zeros.
    while let Some(start) = rest.iter().position(|&byte| byte != 0) {
        let bytes = read_container(&rest[start..], &mut containers)?;
        rest = &rest[start + bytes..];
    }
    Ok(containers)
}

/// Appends its images, and returns its size.
fn read_container<'a>(bytes: &'a [u8], out: &mut Vec<Container<'a>>) -> Result<usize> {
    if !bytes.starts_with(&MAGIC) {
        return Err(Error::Magic { what: WHAT });
    }
    let header = Fields::new(bytes, WHAT);
    let (count, string_bytes) = match header.u32(4)? {
        1 => (1, 16),
        // Clang 23 gives the number of entries where their size stood, and a length with each value.
        2 => (header.u64(24)?, 24),
        version => return Err(Error::Version { what: WHAT, found: version.into(), known: 2 }),
    };
    limits::check("images in a container", count as usize, limits::IMAGES)?;
    let whole = Fields::new(header.range(0, header.u64(8)?.max(HEADER_BYTES))?, WHAT);
    for entry in
        whole.range(whole.u64(16)?, count * ENTRY_BYTES)?.chunks_exact(ENTRY_BYTES as usize)
    {
        let entry = Fields::new(entry, WHAT);
        if entry.u32(4)? & HAS_NO_IMAGE == 0 {
            out.push(read_entry(&whole, &entry, string_bytes)?);
        }
    }
    Ok(whole.bytes.len())
}

fn read_entry<'a>(
    whole: &Fields<'a>,
    entry: &Fields<'a>,
    string_bytes: usize,
) -> Result<Container<'a>> {
    let image = whole.range(entry.u64(24)?, entry.u64(32)?)?;
    let mut container = Container { triple: String::new(), arch: String::new(), image };
    let strings = whole.range(entry.u64(8)?, entry.u64(16)?.saturating_mul(string_bytes as u64))?;
    limits::check(
        "strings in a container",
        strings.len() / string_bytes,
        limits::CONTAINER_STRINGS,
    )?;
    for pair in strings.chunks_exact(string_bytes).map(|pair| Fields::new(pair, WHAT)) {
        let field = match whole.c_string(pair.u64(0)?)? {
            b"triple" => &mut container.triple,
            b"arch" => &mut container.arch,
            _ => continue,
        };
        let value = match pair.u64(16) {
            Ok(len) => whole.range(pair.u64(8)?, len)?,
            Err(_) => whole.c_string(pair.u64(8)?)?,
        };
        *field = String::from_utf8_lossy(&value[..value.len().min(LONGEST_NAME)]).into_owned();
    }
    Ok(container)
}
