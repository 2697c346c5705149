//! An opencl image on one device. Its code is built a variant at a time, when a launch needs it.

use super::environment::{TeamSettings, build_jobs, heap_bytes};
use super::overrides;
use super::plan::Forced;
use super::profile::Profile;
use super::vendor;
use crate::compile::{Builders, Preamble};
use crate::discovery::Found;
use crate::memory::{Memory, OwnedBlock};
use crate::pocl;
use ompzc_loader::opencl_image::{Image, bounds::ALL_VARIABLES, heap::Heap};
use ompzc_plugin_api::{Error, ErrorKind, Global, Result};
use std::sync::OnceLock;

pub struct SourceImage {
    pub(super) tables: Image,
    pub(super) profile: Profile,
    pub(super) settings: TeamSettings,
    /// For each region's kernel.
    pub(super) forced: Vec<Forced>,
    pub(super) preamble: Preamble,
    /// `OMPZC_BUILD_JOBS`.
    pub(super) build_jobs: Option<usize>,
    /// Started when the cache first lacks a program.
    pub(super) builders: OnceLock<Option<Builders>>,
    /// Holds the globals, which start at `globals_address`.
    _globals: Option<OwnedBlock>,
    pub(super) globals_address: u64,
    /// It follows the globals.
    pub(super) heap: Option<Heap>,
    /// Set when the image is loaded, if it reads the clock and the device has one.
    pub(super) seconds_per_tick: OnceLock<f64>,
}

impl SourceImage {
    /// Its globals are allocated, but hold nothing yet.
    pub(super) fn new(found: &Found, memory: &Memory, bytes: &[u8]) -> Result<Self> {
        let tables =
            Image::decode(bytes).map_err(|cause| Error::new(ErrorKind::BadImage, cause))?;
        let profile = Profile::query(found, tables.version)?;
        let settings = TeamSettings::from_environment()?;
        let force = |kernel| overrides::forced_on(kernel, profile.machine.is_cpu);
        let forced = tables.kernels.iter().map(force).collect::<Result<_>>()?;
        pocl::compile_kernels_once(found.platform);
        let preamble = Preamble::new(found.device, [vendor::HEADER, &tables.prelude].concat());
        let (bytes, alignment) = (tables.globals.bytes, tables.globals.alignment.max(1));
        let heap = tables.globals.has_heap.then(heap_bytes).transpose()?.map(Heap::holding);
        let bytes = bytes.saturating_add(heap.map_or(0, Heap::bytes));
        let explain = |cause: Error| match heap {
            Some(_) => Error::new(
                cause.kind,
                format!("{cause}; OMPZC_HEAP_SIZE sets the size of its heap"),
            ),
            None => cause,
        };
        let allocate = || memory.allocate_owned(bytes.saturating_add(alignment)).map_err(explain);
        let block = (bytes > 0).then(allocate).transpose()?;
        let seconds_per_tick = OnceLock::new();
        let globals_address =
            block.as_ref().map_or(0, |block| block.address().next_multiple_of(alignment));
        Ok(Self {
            tables,
            profile,
            settings,
            forced,
            preamble,
            build_jobs: build_jobs()?,
            builders: OnceLock::new(),
            _globals: block,
            globals_address,
            heap,
            seconds_per_tick,
        })
    }

    pub fn global(&self, name: &str) -> Option<Global> {
        if name == ALL_VARIABLES && self.globals_address != 0 {
            let bytes = self.tables.globals.bytes + self.heap.map_or(0, Heap::bytes);
            return Some(Global { address: self.globals_address, bytes, flags: 0 });
        }
        let variable = self.tables.globals.variable(name)?;
        Some(Global {
            address: self.globals_address + variable.offset,
            bytes: variable.bytes,
            flags: if variable.read_only { Global::READ_ONLY } else { 0 },
        })
    }
}
