//! Each parser that reads a user's bytes, with what then uses its result. The fuzzer and the
//! tests call these. Each returns whether the input was accepted.

use ompzc_loader::binary::Binary;
use ompzc_loader::container::read_containers;
use ompzc_loader::descriptor::Descriptor;
use ompzc_loader::elf_image::ElfImage;
use ompzc_loader::opencl_image::{self, Image, printf};
use ompzc_report::Analysis;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;

pub type Parser = fn(&[u8]) -> bool;

pub const PARSERS: [(&str, Parser); 7] = [
    ("container", |bytes| read_containers(bytes).is_ok()),
    ("entries", |bytes| Descriptor::read(&AtZero(bytes), 0).is_ok()),
    ("native-image", |bytes| {
        ElfImage::parse(bytes).map(|it| (it.kernels().len(), it.globals().len())).is_ok()
    }),
    ("binary", |bytes| Binary::parse(bytes).is_ok()),
    ("opencl-image", opencl_tables),
    ("trace", trace),
    ("settings", settings),
];

struct AtZero<'a>(&'a [u8]);

impl ompzc_loader::Memory for AtZero<'_> {
    fn bytes(&self, address: u64, len: u64) -> Option<&[u8]> {
        self.0.get(address as usize..)?.get(..len as usize)
    }

    fn c_string(&self, address: u64) -> Option<&[u8]> {
        Some(CStr::from_bytes_until_nul(self.0.get(address as usize..)?).ok()?.to_bytes())
    }
}

/// No fuzzer gets past the checksum, so the input is also tried as the tables of a sound image.
fn opencl_tables(tables: &[u8]) -> bool {
    let _ = (Image::decode(tables), printf::parse(tables));
    let checked =
        [&tables.len().to_le_bytes()[..], &16u64.to_le_bytes(), tables, &[0; 16]].concat();
    let checksum = crc32fast::hash(&checked).to_le_bytes();
    let whole =
        [&opencl_image::MAGIC[..], &opencl_image::VERSION.to_le_bytes(), &checksum, &checked]
            .concat();
    let Ok(image) = Image::decode(&whole) else { return false };
    image.globals.relocated(u64::MAX);
    let variants = image.kernels.iter().flat_map(|kernel| &kernel.variants);
    for formula in variants.flat_map(|variant| &variant.extents) {
        formula.evaluate(&mut [u64::MAX, 0, 1, 2][..]);
    }
    true
}

fn trace(bytes: &[u8]) -> bool {
    let mut analysis = Analysis::default();
    let accepted = analysis.read("trace", bytes).is_ok();
    let (report, timeline) = analysis.finish();
    ompzc_report::text(&report, "", usize::MAX);
    ompzc_report::page(&report, &timeline);
    accepted
}

/// The input is lines of `NAME=value`.
fn settings(bytes: &[u8]) -> bool {
    let value = |name: &str| {
        let mut lines = bytes.split(|&byte| byte == b'\n');
        let value = lines.find_map(|line| line.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
        value.map(|value| OsStr::from_bytes(value).to_owned())
    };
    ompzc_runtime::check_settings(&value).map_err(|error| error.to_string()).is_ok()
}
