//! Builds one variant's OpenCL C, through the disk cache.

use super::cache::Cache;
use super::profile::Profile;
use crate::error::DriverResult;
use crate::memory::Memory;
use crate::owned::Owned;
use ompzc_loader::opencl_image::{BUFFER_OFFSETS_MACRO, Variant};
use ompzc_plugin_api::{Error, ErrorKind, Result};
use opencl3::context::Context;
use opencl3::program::Program;
use std::ffi::CString;
use std::ptr::null_mut;

pub fn build(
    profile: &Profile,
    memory: &Memory,
    prelude: &str,
    variant: &Variant,
) -> Result<Owned<Program>> {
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
        let message = match program.get_build_log(device).unwrap_or_default().trim() {
            "" => failure.to_string(),
            log => format!("{failure}; the driver's log:\n{log}"),
        };
        Err(Error::new(ErrorKind::Failed, message))
    }
}
