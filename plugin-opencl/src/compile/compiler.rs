//! A device's compiler, behind the cache.

use super::cache::{Cache, Entry};
use super::claim::Claim;
use super::notice;
use super::order::{Job, Preamble};
use crate::error::DriverResult;
use crate::owned::Owned;
use crate::pocl;
use ompzc_plugin_api::{Error, ErrorKind, Result};
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::platform::Platform;
use opencl3::program::Program;
use std::ffi::CString;
use std::ptr::null_mut;

pub struct Compiler<'a> {
    pub device: Device,
    pub context: &'a Context,
    pub preamble: &'a Preamble,
    pub cache: Option<&'a Cache>,
}

impl<'a> Compiler<'a> {
    fn entry(&self, job: &Job) -> Option<Entry<'a>> {
        self.cache.map(|cache| self.preamble.entry(cache, job))
    }

    /// `None` if the cache lacks the program, or the driver no longer takes it.
    pub fn load(&self, job: &Job) -> Option<Owned<Program>> {
        let (devices, binary) = ([self.device.id()], self.entry(job)?.read()?);
        // SAFETY: the device is the context's, and the cache vouches that the driver wrote these bytes.
        let created = unsafe { Program::create_from_binary(self.context, &devices, &[&binary]) };
        self.finish(Owned::new(created.ok()?), job).ok()
    }

    /// Compiles the program, unless another process is doing so.
    pub fn compile_or_wait(&self, job: &Job) -> Result<Owned<Program>> {
        notice::while_compiling(|| {
            let _claim = self.entry(job).and_then(|entry| Claim::wait(entry.path()));
            self.load(job).map_or_else(|| self.compile(job), Ok)
        })
    }

    pub fn compile(&self, job: &Job) -> Result<Owned<Program>> {
        let source = [&*self.preamble.text, &job.source].concat();
        let created = Program::create_from_source(self.context, &source);
        let program = self.finish(Owned::new(created.during("clCreateProgramWithSource")?), job)?;
        // Even with no cache: PoCL makes machine code now, or else inside the first launch's timing.
        let binary = program.get_binaries().unwrap_or_default().pop();
        if let Some((entry, binary)) = self.entry(job).zip(binary) {
            entry.write(&binary);
        }
        Ok(program)
    }

    fn finish(&self, program: Owned<Program>, job: &Job) -> Result<Owned<Program>> {
        let device = self.device.id();
        let options = CString::new(&*job.options).unwrap_or_default();
        let built =
            cl3::program::build_program(program.get(), &[device], &options, None, null_mut());
        let Err(failure) = built.during("clBuildProgram") else { return Ok(program) };
        let platform = self.device.platform().ok().map(Platform::new);
        if let Some(obstacle) = platform.and_then(pocl::cache_obstacle) {
            return Err(Error::new(ErrorKind::Failed, format!("{failure}; {obstacle}")));
        }
        let message = match program.get_build_log(device).unwrap_or_default().trim() {
            "" => failure.to_string(),
            log => format!("{failure}; the driver's log:\n{log}"),
        };
        Err(Error::new(ErrorKind::Failed, message))
    }
}
