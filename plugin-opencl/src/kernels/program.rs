//! Builds one variant's OpenCL C, through the disk cache.

use super::cache::Cache;
use super::image::SourceImage;
use super::profile::Profile;
use super::vendor;
use crate::error::DriverResult;
use crate::memory::Memory;
use crate::owned::Owned;
use crate::pocl_cache;
use ompzc_loader::opencl_image::{
    BUFFER_OFFSETS_MACRO, LAST_TEAM_FINISHES_MACRO, Shape, THREADS_MACRO, Variant,
};
use ompzc_plugin_api::{Error, ErrorKind, Result};
use opencl3::context::Context;
use opencl3::platform::Platform;
use opencl3::program::Program;
use std::ffi::CString;
use std::ptr::null_mut;

/// Whether the variant's reduction needs no second launch. On a CPU that launch would cost more
/// than the few records do; a GPU has too many for one work-item.
pub fn last_team_finishes(profile: &Profile, variant: &Variant) -> bool {
    variant.reduces_across_teams() && profile.machine.is_cpu && profile.machine.has_device_fence
}

/// `threads` is the size of work-group, for a variant that is built for one. The option is
/// [`Memory::build_option`]. Also says whether the cache had the program.
pub fn build(
    image: &SourceImage,
    memory: &Memory,
    variant: &Variant,
    (threads, memory_option): (Option<u64>, Option<&str>),
) -> Result<(Owned<Program>, bool)> {
    let profile = &image.profile;
    profile.optional.require(&variant.extensions)?;
    let options = options(image, memory, variant, (threads, memory_option));
    let builder = Builder { profile, context: memory.context()?, options: &options };
    let source = [vendor::HEADER, &image.tables.prelude, &variant.source].concat();

    let cache = Cache::open();
    let entry = cache.as_ref().map(|cache| cache.entry(&[&profile.identity, &options, &source]));
    if let Some(program) = entry.as_ref().and_then(|entry| builder.load_binary(&entry.read()?)) {
        return Ok((program, true));
    }
    let program = builder.compile(&source)?;
    if let Some(entry) = entry
        && let Some(binary) = program.get_binaries().unwrap_or_default().pop()
    {
        entry.write(&binary);
    }
    Ok((program, false))
}

fn options(
    image: &SourceImage,
    memory: &Memory,
    variant: &Variant,
    (threads, memory_option): (Option<u64>, Option<&str>),
) -> String {
    let profile = &image.profile;
    let finishes = last_team_finishes(profile, variant);
    let arithmetic = match variant.fast_math {
        true => "-cl-fast-relaxed-math",
        false if profile.rounds_correctly => "-cl-fp32-correctly-rounded-divide-sqrt",
        false => "",
    };
    let macros = [
        (BUFFER_OFFSETS_MACRO, memory.needs_offsets().then_some(1)),
        (THREADS_MACRO, threads),
        (LAST_TEAM_FINISHES_MACRO, finishes.then_some(1)),
        ("OMPZC_FORMAT_1", (image.tables.version == 1).then_some(1)),
        ("OMPZC_FLAT", (variant.shape == Shape::Flat).then_some(1)),
        ("OMPZC_HAS_LOOPS", variant.has_loops.then_some(1)),
    ];
    let mut options = profile.vendor.options(variant, variant.fences || finishes);
    options.extend(macros.iter().filter_map(|&(name, value)| Some(format!("-D{name}={}", value?))));
    options.extend(["-w", arithmetic, memory_option.unwrap_or_default()].map(String::from));
    options.retain(|option| !option.is_empty());
    options.join(" ")
}

struct Builder<'a> {
    profile: &'a Profile,
    context: &'a Context,
    options: &'a str,
}

impl Builder<'_> {
    /// `None` if the driver no longer takes it.
    fn load_binary(&self, binary: &[u8]) -> Option<Owned<Program>> {
        let devices = [self.profile.device.id()];
        // SAFETY: the device is the context's, and the cache vouches that the driver wrote these bytes.
        let created = unsafe { Program::create_from_binary(self.context, &devices, &[binary]) };
        self.finish(Owned::new(created.ok()?)).ok()
    }

    fn compile(&self, source: &str) -> Result<Owned<Program>> {
        let created = Program::create_from_source(self.context, source);
        self.finish(Owned::new(created.during("clCreateProgramWithSource")?))
    }

    fn finish(&self, program: Owned<Program>) -> Result<Owned<Program>> {
        let device = self.profile.device.id();
        let options = CString::new(self.options).unwrap_or_default();
        let built =
            cl3::program::build_program(program.get(), &[device], &options, None, null_mut());
        let Err(failure) = built.during("clBuildProgram") else { return Ok(program) };
        let platform = self.profile.device.platform().ok().map(Platform::new);
        if let Some(obstacle) = platform.and_then(pocl_cache::obstacle) {
            return Err(Error::new(ErrorKind::Failed, format!("{failure}; {obstacle}")));
        }
        let message = match program.get_build_log(device).unwrap_or_default().trim() {
            "" => failure.to_string(),
            log => format!("{failure}; the driver's log:\n{log}"),
        };
        Err(Error::new(ErrorKind::Failed, message))
    }
}
