//! Fills the cache with every program that an image's launches can be foreseen to need.

#![forbid(unsafe_code)]

use super::image::SourceImage;
use super::plan::Odds;
use super::program;
use crate::compile::{self, Builders, Cache, Order, Urgency};
use crate::discovery::Found;
use crate::memory::Memory;
use ompzc_plugin_api::{Error, ErrorKind, Progress, Result};

/// Each has a context on the device.
const MOST_GPU_BUILDERS: usize = 8;

pub fn precompile(
    (found, memory): (&Found, &Memory),
    image: &[u8],
    processes: usize,
    report: &mut dyn FnMut(Progress),
) -> Result<()> {
    compile::forgo_notice();
    let image = &SourceImage::new(found, memory, image)?;
    let cache = &Cache::open().ok_or_else(|| {
        let why =
            "there is no kernel cache; set XDG_CACHE_HOME to a folder that only you can write";
        Error::new(ErrorKind::Failed, why)
    })?;
    let most = if image.profile.machine.is_cpu { usize::MAX } else { MOST_GPU_BUILDERS };
    let all = program::foreseen(image, memory, Odds::Possible);
    let jobs = all.iter().map(|it| it.1.clone()).collect();
    let place = (image.profile.device, &image.preamble, cache);
    let order = Order::new(place, jobs, Urgency::Needed, processes.min(most));
    let (total, missing) = (all.len() as u64, order.jobs().len() as u64);
    let mut progress = Progress { total, cached: total - missing, compiled: 0 };
    report(progress);
    let mut advance = || {
        progress.compiled = missing.min(progress.compiled + 1);
        report(progress);
    };
    if let Some(builders) = Builders::start(&order) {
        builders.follow(&mut advance);
    }
    // What is left is being built by another process, or fails, and then this gives the reason.
    let (compiler, mut failure) = (program::compiler(image, memory, Some(cache))?, None);
    let is_missing = |job| image.preamble.entry(cache, job).read().is_none();
    for (kernel, job) in all.iter().filter(|it| is_missing(&it.1)) {
        let why = match compiler.compile_or_wait(job) {
            Err(cause) => format!("the kernel {kernel} does not build: {cause}"),
            Ok(_) if is_missing(job) => {
                let why = format!("cannot store a kernel in {}", cache.folder().display());
                return Err(Error::new(ErrorKind::Failed, why));
            }
            Ok(_) => {
                advance();
                continue;
            }
        };
        failure.get_or_insert(Error::new(ErrorKind::Failed, why));
    }
    failure.map_or(Ok(()), Err).map(|()| report(Progress { compiled: missing, ..progress }))
}
