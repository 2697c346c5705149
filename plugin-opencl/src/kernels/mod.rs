//! Runs opencl images: builds their OpenCL C, keeps their globals, and launches their kernels.

mod built;
mod cache;
mod entry;
mod environment;
mod inputs;
mod launch;
mod numbers;
mod plan;
mod profile;
mod program;
mod records;
mod scratch;
mod vendor;

pub use launch::SourceKernel;
pub use numbers::Numbers;
pub use scratch::Scratch;

use crate::discovery::Found;
use crate::memory::{Memory, OwnedBlock};
use crate::queue::Queue;
use environment::TeamSettings;
use launch::Place;
use ompzc_loader::opencl_image::{self as format, DEVICE_COUNT, DEVICE_NUMBER, MAX_TEAMS};
use ompzc_plugin_api::{
    Direction, Error, ErrorKind, Geometry, Global, ImageSource, Launch, Result, Transfer,
};
use profile::Profile;
use std::io::Write;
use std::sync::Arc;

/// An image on one device. Its code is built a variant at a time, when a launch needs it.
pub struct SourceImage {
    tables: format::Image,
    profile: Profile,
    settings: TeamSettings,
    /// Holds the globals, which start at `globals_address`.
    _globals: Option<OwnedBlock>,
    globals_address: u64,
}

impl SourceImage {
    pub fn load(found: &Found, memory: &Memory, source: &ImageSource<'_>) -> Result<Arc<Self>> {
        let tables = format::Image::decode(source.bytes)
            .map_err(|cause| Error::new(ErrorKind::BadImage, cause.to_string()))?;
        let profile = Profile::query(found, tables.version)?;
        let settings = TeamSettings::from_environment()?;
        let (bytes, alignment) = (tables.globals.bytes, tables.globals.alignment.max(1));
        let block = (bytes > 0)
            .then(|| memory.allocate_owned(bytes.saturating_add(alignment)))
            .transpose()?;
        let globals_address =
            block.as_ref().map_or(0, |block| block.address().next_multiple_of(alignment));
        let image = Arc::new(Self { tables, profile, settings, _globals: block, globals_address });

        let mut queue = Queue::default();
        let initial = image.initial_globals(source);
        // SAFETY: `initial` outlives the wait below, which happens on every path.
        let started = unsafe { image.initialise(memory, &mut queue, &initial) };
        started.and(Scratch::finish(memory, &mut queue))?;
        Ok(image)
    }

    fn initial_globals(&self, source: &ImageSource<'_>) -> Vec<u8> {
        let mut bytes = self.tables.globals.relocated(self.globals_address);
        for (name, value) in [
            (DEVICE_NUMBER, source.device_number.to_le_bytes()),
            (DEVICE_COUNT, source.device_count.to_le_bytes()),
            (MAX_TEAMS, (self.settings.teams.unwrap_or(0) as i32).to_le_bytes()),
        ] {
            if let Some(variable) = self.tables.globals.variable(name).filter(|it| it.bytes == 4) {
                let at = variable.offset as usize;
                bytes.resize(bytes.len().max(at + 4), 0);
                bytes[at..at + 4].copy_from_slice(&value);
            }
        }
        bytes
    }

    /// # Safety
    /// `initial` stays valid until the queue is finished.
    unsafe fn initialise(
        self: &Arc<Self>,
        memory: &Memory,
        queue: &mut Queue,
        initial: &[u8],
    ) -> Result<()> {
        let (destination, bytes) = (self.globals_address, initial.len() as u64);
        let blank = self.tables.globals.bytes - bytes;
        if bytes > 0 {
            let source = initial.as_ptr() as u64;
            let transfer =
                Transfer { direction: Direction::HostToDevice, destination, source, bytes };
            // SAFETY: the caller's promise, and decoding checked that the bytes fit the buffer.
            unsafe { memory.copy(queue, &transfer) }?;
        }
        if blank > 0 {
            // SAFETY: this is the rest of the buffer.
            unsafe { memory.fill(queue, destination + bytes, blank, 0) }?;
        }
        let Some(constructor) = SourceKernel::new(self, Place::Constructor) else { return Ok(()) };
        let launch =
            Launch { arguments: &[], geometry: Geometry { teams: -1, ..Geometry::default() } };
        // SAFETY: there are no arguments, and the driver keeps a kernel until it has run.
        unsafe { constructor.launch(memory, queue, &launch) }
    }

    pub fn global(&self, name: &str) -> Option<Global> {
        let variable = self.tables.globals.variable(name)?;
        Some(Global {
            address: self.globals_address + variable.offset,
            bytes: variable.bytes,
            ..Global::default()
        })
    }

    pub fn kernel(self: &Arc<Self>, name: &str) -> Result<SourceKernel> {
        let missing =
            || Error::new(ErrorKind::Failed, format!("the opencl image has no kernel {name}"));
        let index = self.tables.kernels.iter().position(|kernel| kernel.name == name);
        index.and_then(|index| SourceKernel::new(self, Place::Region(index))).ok_or_else(missing)
    }
}

/// A closed stderr must not stop the program, as `eprintln!` would.
fn warn(message: std::fmt::Arguments<'_>) {
    let _ = std::io::stderr().write_all(format!("ompzc: warning: {message}\n").as_bytes());
}
