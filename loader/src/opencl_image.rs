//! The image that `ompzc cc` embeds: OpenCL C with its kernel and globals tables.
//!
//! | Offset | Little-endian field |
//! |---|---|
//! | 0 | `OMPZCIMG` |
//! | 8 | u32 format version |
//! | 12 | u32 CRC-32 of everything from offset 16 to the end of the data |
//! | 16 | u64 length of the tables |
//! | 24 | u64 length of the data |
//! | 32 | the tables, a JSON [`Image`]; then the data, [`Globals::initial`] |
//!
//! A reader ignores fields and shapes that it does not know. Any other change is a new version.

pub mod bounds;
pub mod format_1;
pub mod formula;
pub mod heap;
mod kernel;
pub mod notes;
pub mod printf;
pub mod scratch;

pub use kernel::{
    Devices, Entries, Hidden, Kernel, Parallelism, Parameter, Shape, Unpacked, Variant,
};

use crate::{Error, Result};
use serde::{Deserialize, Serialize};

pub const MAGIC: &[u8; 8] = b"OMPZCIMG";
/// Stands in for an image that could not be made, in a program that has a native one.
pub const PLACEHOLDER: &[u8; 8] = b"OMPZCNIL";
/// The format that the compiler writes. Every earlier one can be read.
pub const VERSION: u32 = 2;
const CHECKED_FROM: usize = 16;
const HEADER_BYTES: usize = 32;

/// The most work-items that a team may have.
pub const MAX_THREADS: u32 = 1024;
/// The most work-items of the one work-group that runs [`Entries::finish`].
pub const MAX_FINISH_THREADS: u32 = 256;
/// The bytes of parameters that every OpenCL device allows a kernel.
pub const PORTABLE_PARAMETER_BYTES: u64 = 1024;

/// `int` globals that the plugin sets when it loads the image, if they are there.
pub const DEVICE_NUMBER: &str = "__ompzc_device_number";
pub const DEVICE_COUNT: &str = "__ompzc_device_count";
/// `OMP_NUM_TEAMS`, or 0.
pub const MAX_TEAMS: &str = "__ompzc_max_teams";

/// Two u64 globals. The plugin sets one to a reading of the device's clock, and the other to the bits
/// of a `double`: the seconds in a tick.
pub const CLOCK_ORIGIN: &str = "__ompzc_clock_origin";
pub const CLOCK_PERIOD: &str = "__ompzc_clock_period";
/// Follows the name of an `indirect` function's or a virtual table's entry, for a global of two u64s.
/// The runtime sets them to the start and the size of the host's instance.
pub const HOST_RANGE_SUFFIX: &str = ".host";

/// Defined at build time, it makes each pointer parameter two: a buffer and a `long` byte offset.
pub const BUFFER_OFFSETS_MACRO: &str = "OMPZC_BUFFER_OFFSETS";
/// The size of the work-groups that a variant with [`Variant::has_fixed_threads`] is built for.
pub const THREADS_MACRO: &str = "OMPZC_THREADS";
/// Defined as 1, it makes the team that ends last combine the reduction records, and leaves
/// [`Entries::finish`] out. That takes a fence of device scope.
pub const LAST_TEAM_FINISHES_MACRO: &str = "OMPZC_LAST_TEAM_FINISHES";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// The format that it was written in. Decoding migrates the tables, but not the OpenCL C.
    #[serde(skip)]
    pub version: u32,
    /// The major version of the clang that compiled the program. Older images leave it out.
    pub clang: Option<u32>,
    /// OpenCL C that goes before each variant's source.
    pub prelude: String,
    pub kernels: Vec<Kernel>,
    /// Runs the globals' constructors, once, as one team.
    pub constructor: Option<Kernel>,
    /// Stores a reading of the device's clock in [`CLOCK_ORIGIN`].
    #[serde(default)]
    pub clock_reader: Option<Kernel>,
    #[serde(default)]
    pub refused: Vec<Refused>,
    pub globals: Globals,
    /// Present if its regions' kernels check their accesses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checks: Option<bounds::Checks>,
}

/// A target region that has no kernel, since OpenCL C cannot express it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Refused {
    pub name: String,
    /// Each starts with its source line.
    pub reasons: Vec<String>,
    /// The host's code can reach it.
    pub is_reachable: bool,
    /// It shares nothing with the other kernels that the host does not know of, so another image may run it.
    pub stands_alone: bool,
}

impl Refused {
    /// Why it has no kernel, in one line.
    pub fn summary(&self) -> String {
        let reason = self.reasons.first().and_then(|it| it.lines().next()).unwrap_or_default();
        format!("it has no OpenCL form ({reason})")
    }
}

/// The layout of the one buffer that holds all of an image's variables.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Globals {
    pub bytes: u64,
    pub alignment: u64,
    /// The variables that have a name outside the image.
    pub variables: Vec<Variable>,
    /// Offsets of the 8-byte values in `initial` to which the buffer's address must be added.
    pub relocations: Vec<u64>,
    /// A [`heap`] starts at `bytes`.
    #[serde(default)]
    pub has_heap: bool,
    /// The start of the buffer. The rest is zero.
    #[serde(skip)]
    pub initial: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub offset: u64,
    pub bytes: u64,
    #[serde(default)]
    pub read_only: bool,
}

impl Image {
    pub fn encode(&self) -> Vec<u8> {
        let tables = serde_json::to_vec(self).expect("the tables have only string keys");
        let data = &self.globals.initial;
        let lengths = [tables.len(), data.len()].map(|len| (len as u64).to_le_bytes());
        let checked = [&lengths[0][..], &lengths[1], &tables, data].concat();
        let checksum = crc32fast::hash(&checked).to_le_bytes();
        [&MAGIC[..], &self.version.to_le_bytes(), &checksum, &checked].concat()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        const WHAT: &str = "the opencl image";
        if !bytes.starts_with(MAGIC) {
            return Err(Error::Magic { what: WHAT });
        }
        let fields = crate::fields::Fields::new(bytes, WHAT);
        let version = fields.u32(8)?;
        if !(1..=VERSION).contains(&version) {
            return Err(Error::Version {
                what: WHAT,
                found: version.into(),
                known: VERSION.into(),
            });
        }
        let tables_end = (HEADER_BYTES as u64).saturating_add(fields.u64(16)?);
        let end = tables_end.saturating_add(fields.u64(24)?);
        let bytes = bytes.get(..end as usize).ok_or(Error::OutOfBounds { what: WHAT })?;
        if crc32fast::hash(&bytes[CHECKED_FROM..]) != fields.u32(12)? {
            return Err(Error::Damaged("its checksum does not match".into()));
        }
        let (tables, data) = bytes.split_at(tables_end as usize);
        let mut image: Self = serde_json::from_slice(&tables[HEADER_BYTES..])
            .map_err(|cause| Error::Damaged(format!("its tables cannot be read ({cause})")))?;
        (image.version, image.globals.initial) = (version, data.to_vec());
        if version == 1 {
            image.kernels.iter_mut().chain(&mut image.constructor).for_each(format_1::migrate);
        }
        image.globals.check()?;
        Ok(image)
    }
}

impl Globals {
    fn check(&self) -> Result<()> {
        let within = |at: u64, len, limit| at.checked_add(len).is_some_and(|end| end <= limit);
        let initialised = self.initial.len() as u64;
        let sound = initialised <= self.bytes
            && self.variables.iter().all(|each| within(each.offset, each.bytes, self.bytes))
            && self.relocations.iter().all(|&offset| within(offset, 8, initialised));
        if sound { Ok(()) } else { Err(Error::Damaged("a global lies outside its buffer".into())) }
    }

    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.name == name)
    }

    /// The initial bytes for a buffer at `address`.
    pub fn relocated(&self, address: u64) -> Vec<u8> {
        let mut bytes = self.initial.clone();
        for &offset in &self.relocations {
            if let Some(slot) = bytes[offset as usize..].first_chunk_mut() {
                *slot = u64::from_le_bytes(*slot).wrapping_add(address).to_le_bytes();
            }
        }
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::{formula::Formula, *};

    fn sample() -> Image {
        let variant = Variant { extents: vec![Formula::Argument(0)], ..Variant::default() };
        let kernel = Kernel { name: "k".into(), variants: vec![variant], ..Kernel::default() };
        let globals = Globals {
            bytes: 32,
            alignment: 8,
            variables: vec![Variable { name: "p".into(), offset: 0, bytes: 8, read_only: false }],
            relocations: vec![0],
            initial: 16u64.to_le_bytes().to_vec(),
            has_heap: false,
        };
        let (prelude, kernels) = ("// p".into(), vec![kernel]);
        Image { version: VERSION, clang: Some(23), prelude, kernels, globals, ..Image::default() }
    }

    #[test]
    fn an_image_survives_encoding_and_padding() {
        let padded = [sample().encode(), vec![0; 7]].concat();
        assert_eq!(Image::decode(&padded).unwrap(), sample());
    }

    #[test]
    fn every_truncation_and_flipped_bit_is_reported() {
        let bytes = sample().encode();
        for at in 0..bytes.len() {
            assert!(Image::decode(&bytes[..at]).is_err(), "cut at {at}");
            let mut damaged = bytes.clone();
            damaged[at] ^= 1 << (at % 8);
            assert!(Image::decode(&damaged).is_err(), "flip at {at}");
        }
    }

    #[test]
    fn a_relocation_outside_the_data_is_refused() {
        let mut image = sample();
        image.globals.relocations = vec![4];
        assert!(Image::decode(&image.encode()).unwrap_err().to_string().contains("outside"));
    }

    #[test]
    fn later_fields_and_shapes_are_ignored() {
        let mut json = serde_json::to_value(Variant::default()).unwrap();
        json["shape"] = "subgroup".into();
        json["later"] = 1.into();
        assert_eq!(serde_json::from_value::<Variant>(json).unwrap().shape, Shape::Unknown);
    }

    #[test]
    fn relocation_adds_the_buffer_address() {
        assert_eq!(sample().globals.relocated(0x1000), 0x1010u64.to_le_bytes());
    }
}
