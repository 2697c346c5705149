//! An image's programs: the options of each, and when they are compiled.

use super::environment;
use super::image::SourceImage;
use super::plan::{self, Odds};
use super::profile::Profile;
use crate::compile::{Builders, Cache, Compiler, Job, Order, Urgency};
use crate::memory::Memory;
use crate::owned::Owned;
use ompzc_loader::opencl_image::{
    BUFFER_OFFSETS_MACRO, LAST_TEAM_FINISHES_MACRO, Shape, THREADS_MACRO, Variant,
};
use ompzc_plugin_api::Result;
use opencl3::program::Program;
use std::collections::HashSet;

/// A builder takes a few hundred megabytes.
const MOST_BUILDERS: usize = 8;
/// On a GPU each also has a context, whose memory the program may need.
const MOST_GPU_BUILDERS: usize = 2;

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
    image.profile.optional.require(&variant.extensions)?;
    let (job, cache) = (job(image, memory, variant, (threads, memory_option)), Cache::open());
    let compiler = compiler(image, memory, cache.as_ref())?;
    if let Some(program) = compiler.load(&job) {
        return Ok((program, true));
    }
    image.builders.get_or_init(|| build_ahead(image, memory, cache.as_ref()?, &job));
    Ok((compiler.compile_or_wait(&job)?, false))
}

/// One kernel was not in the cache, so the others probably are not.
fn build_ahead(image: &SourceImage, memory: &Memory, cache: &Cache, own: &Job) -> Option<Builders> {
    let most = if image.profile.machine.is_cpu { MOST_BUILDERS } else { MOST_GPU_BUILDERS };
    let spare_cores = || std::thread::available_parallelism().map_or(0, |it| it.get() - 1);
    let processes = image.build_jobs.unwrap_or_else(|| spare_cores().min(most));
    (processes > 0).then_some(())?;
    let mut jobs: Vec<_> =
        foreseen(image, memory, Odds::Likely).into_iter().map(|it| it.1).collect();
    // Programs tend to go down their source, so from the other end the builders keep out of the way.
    jobs.reverse();
    let place = (image.profile.device, &image.preamble, cache);
    Builders::start(&Order::new(place, jobs, Urgency::Ahead, processes).without(own))
}

/// The programs that launches may need, each with the name of a kernel that it serves.
pub fn foreseen<'a>(image: &'a SourceImage, memory: &Memory, odds: Odds) -> Vec<(&'a str, Job)> {
    let (tables, profile) = (&image.tables, &image.profile);
    let kernels = tables.clock_reader.iter().chain(&tables.constructor).chain(&tables.kernels);
    let (mut jobs, mut seen) = (Vec::new(), HashSet::new());
    for kernel in kernels {
        for (variant, threads) in plan::forecast(kernel, &profile.machine, image.settings, odds) {
            let job = job(image, memory, variant, (threads, memory.build_option()));
            if profile.optional.require(&variant.extensions).is_ok() && seen.insert(job.clone()) {
                jobs.push((&*kernel.name, job));
            }
        }
    }
    jobs
}

pub fn compiler<'a>(
    image: &'a SourceImage,
    memory: &'a Memory,
    cache: Option<&'a Cache>,
) -> Result<Compiler<'a>> {
    let (device, preamble) = (image.profile.device, &image.preamble);
    Ok(Compiler { device, context: memory.context()?, preamble, cache })
}

fn job(
    image: &SourceImage,
    memory: &Memory,
    variant: &Variant,
    (threads, memory_option): (Option<u64>, Option<&str>),
) -> Job {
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
    options.push(environment::build_options());
    options.retain(|option| !option.is_empty());
    Job { options: options.join(" "), source: variant.source.clone() }
}
