//! An opencl image on one device. Its code is built a variant at a time, when a launch needs it.

use super::environment::TeamSettings;
use super::profile::Profile;
use crate::discovery::Found;
use crate::memory::{Memory, OwnedBlock};
use ompzc_loader::opencl_image::Image;
use ompzc_plugin_api::{Error, ErrorKind, Global, Result};

pub struct SourceImage {
    pub(super) tables: Image,
    pub(super) profile: Profile,
    pub(super) settings: TeamSettings,
    /// Holds the globals, which start at `globals_address`.
    _globals: Option<OwnedBlock>,
    pub(super) globals_address: u64,
}

impl SourceImage {
    /// Its globals are allocated, but hold nothing yet.
    pub(super) fn new(found: &Found, memory: &Memory, bytes: &[u8]) -> Result<Self> {
        let tables =
            Image::decode(bytes).map_err(|cause| Error::new(ErrorKind::BadImage, cause))?;
        let profile = Profile::query(found, tables.version)?;
        let settings = TeamSettings::from_environment()?;
        let (bytes, alignment) = (tables.globals.bytes, tables.globals.alignment.max(1));
        let block = (bytes > 0)
            .then(|| memory.allocate_owned(bytes.saturating_add(alignment)))
            .transpose()?;
        let globals_address =
            block.as_ref().map_or(0, |block| block.address().next_multiple_of(alignment));
        Ok(Self { tables, profile, settings, _globals: block, globals_address })
    }

    pub fn global(&self, name: &str) -> Option<Global> {
        let variable = self.tables.globals.variable(name)?;
        Some(Global {
            address: self.globals_address + variable.offset,
            bytes: variable.bytes,
            flags: if variable.read_only { Global::READ_ONLY } else { 0 },
        })
    }
}
