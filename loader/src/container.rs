//! The offload container: LLVM's wrapping of one device image, in section `.llvm.offloading`.

use crate::fields::Fields;
use crate::{Error, Result, limits};

const WHAT: &str = "the offload container";
const MAGIC: [u8; 4] = [0x10, 0xFF, 0x10, 0xAD];
const HEADER_BYTES: u64 = 32;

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
        let (container, bytes) = read_container(&rest[start..])?;
        containers.push(container);
        rest = &rest[start + bytes..];
    }
    Ok(containers)
}

fn read_container(bytes: &[u8]) -> Result<(Container<'_>, usize)> {
    if !bytes.starts_with(&MAGIC) {
        return Err(Error::Magic { what: WHAT });
    }
    let header = Fields::new(bytes, WHAT);
    let version = header.u32(4)?;
    if version != 1 {
        return Err(Error::Version { what: WHAT, found: version.into(), known: 1 });
    }
    let whole = Fields::new(header.range(0, header.u64(8)?.max(HEADER_BYTES))?, WHAT);
    let record = Fields::new(whole.range(whole.u64(16)?, whole.u64(24)?)?, WHAT);
    let image = whole.range(record.u64(24)?, record.u64(32)?)?;

    let mut container = Container { triple: String::new(), arch: String::new(), image };
    let strings = whole.range(record.u64(8)?, record.u64(16)?.saturating_mul(16))?;
    limits::check("strings in a container", strings.len() / 16, limits::CONTAINER_STRINGS)?;
    for pair in strings.chunks_exact(16).map(|pair| Fields::new(pair, WHAT)) {
        let field = match whole.c_string(pair.u64(0)?)? {
            b"triple" => &mut container.triple,
            b"arch" => &mut container.arch,
            _ => continue,
        };
        *field = String::from_utf8_lossy(whole.c_string(pair.u64(8)?)?).into_owned();
    }
    Ok((container, whole.bytes.len()))
}
