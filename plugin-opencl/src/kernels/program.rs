//! Builds one variant's OpenCL C, through the disk cache.

use super::cache::Cache;
use super::profile::Profile;
use crate::error::DriverResult;
use crate::memory::Memory;
use ompzc_loader::opencl_image::{BUFFER_OFFSETS_MACRO, Variant};
use ompzc_plugin_api::{Error, ErrorKind, Result};
use opencl3::context::Context;
use opencl3::program::Program;

pub fn build(
    profile: &Profile,
    memory: &Memory,
    prelude: &str,
    variant: &Variant,
) -> Result<Program> {
    variant.extensions.iter().try_for_each(|extension| profile.require(extension))?;
    let offsets =
        if memory.needs_offsets() { format!("-D{BUFFER_OFFSETS_MACRO}") } else { String::new() };
    let options = format!("{} {offsets} {}", profile.options, memory.build_options()?);
    let builder = Builder { profile, context: memory.context()?, options: options.trim() };

    let cache = Cache::open();
    let entry = cache
        .as_ref()
        .map(|cache| cache.entry(&[&profile.identity, &options, prelude, &variant.source]));
    if let Some(program) = entry.as_ref().and_then(|entry| builder.load_binary(&entry.read()?)) {
        return Ok(program);
    }
    let program = builder.compile(&[prelude, &variant.source].concat())?;
    if let Some(entry) = entry
        && let Some(binary) = program.get_binaries().unwrap_or_default().pop()
    {
        entry.write(&binary);
    }
    Ok(program)
}

struct Builder<'a> {
    profile: &'a Profile,
    context: &'a Context,
    options: &'a str,
}

impl Builder<'_> {
    /// `None` if the driver no longer takes it.
    fn load_binary(&self, binary: &[u8]) -> Option<Program> {
        let devices = [self.profile.device.id()];
        // SAFETY: the device is the context's, and the cache vouches that the driver wrote these bytes.
        let mut program =
            unsafe { Program::create_from_binary(self.context, &devices, &[binary]) }.ok()?;
        program.build(&devices, self.options).is_ok().then_some(program)
    }

    fn compile(&self, source: &str) -> Result<Program> {
        let device = self.profile.device.id();
        let mut program = Program::create_from_source(self.context, source)
            .during("clCreateProgramWithSource")?;
        match program.build(&[device], self.options).during("clBuildProgram") {
            Ok(()) => Ok(program),
            Err(failure) => {
                let log = program.get_build_log(device).unwrap_or_default();
                Err(Error::new(
                    ErrorKind::Failed,
                    format!("{failure}; the driver's log:\n{}", log.trim_end()),
                ))
            }
        }
    }
}
