//! The driver's kernels for one variant.

use super::entry::Entry;
use super::image::SourceImage;
use super::plan::{FittedSizes, Stage};
use super::{build_time, program};
use crate::lifetime;
use crate::memory::Memory;
use ompzc_loader::opencl_image::{Kernel, Parameter, Shape, Variant};
use ompzc_plugin_api::{Error, ErrorKind, Result};
use std::time::Instant;

pub struct Built {
    /// The size of team that was asked of a variant with fixed threads.
    asked_threads: Option<u64>,
    memory_option: Option<&'static str>,
    /// The largest work-group of the main and guarded kernels. With fixed threads, the only size.
    pub max_group: u64,
    main: Entry,
    guarded: Option<Entry>,
    finish: Option<Entry>,
    pub fitted: FittedSizes,
}

/// A variant that is yet to be built.
#[derive(Clone, Copy)]
pub struct Recipe<'a> {
    pub image: &'a SourceImage,
    pub memory: &'a Memory,
    pub kernel: &'a Kernel,
    pub variant: &'a Variant,
}

/// A variant's builds: one, or one for each size of team. A failure is not kept, since the runtime
/// may release memory and try again.
#[derive(Default)]
pub struct Builds(Vec<Built>);

impl Builds {
    pub fn get(&mut self, recipe: Recipe<'_>, threads: u64) -> Result<&mut Built> {
        let threads = recipe.variant.has_fixed_threads.then_some(threads);
        let option = recipe.memory.build_option();
        let suits = |built: &Built| (built.asked_threads, built.memory_option) == (threads, option);
        let known = self.0.iter().position(suits);
        let index = known.unwrap_or(self.0.len());
        if known.is_none() {
            self.0.push(recipe.build(threads, option)?);
        }
        Ok(&mut self.0[index])
    }
}

impl Built {
    /// The largest work-group of the finishing kernel, if there is one.
    pub fn max_finish(&self) -> Option<u64> {
        self.finish.as_ref().map(|entry| entry.max_group)
    }

    pub fn entry(&mut self, stage: Stage) -> Result<&mut Entry> {
        let entry = match stage {
            Stage::Main => Some(&mut self.main),
            Stage::Guarded => self.guarded.as_mut(),
            Stage::Finish => self.finish.as_mut(),
        };
        entry.ok_or_else(|| Error::new(ErrorKind::Failed, format!("it has no {stage:?} kernel")))
    }
}

impl Recipe<'_> {
    #[cold]
    fn build(self, asked_threads: Option<u64>, option: Option<&'static str>) -> Result<Built> {
        self.check_parameters()?;
        lifetime::check_compiler()?;
        let mut threads = asked_threads;
        let built = loop {
            let built = self.compile(threads, option)?;
            // Only the built kernel tells whether a compute unit has the registers for that many.
            match threads {
                Some(size) if built.max_group < size => threads = Some(built.max_group),
                _ => break built,
            }
        };
        lifetime::watch_for_exit();
        Ok(Built { asked_threads, max_group: threads.unwrap_or(built.max_group), ..built })
    }

    fn compile(self, threads: Option<u64>, memory_option: Option<&'static str>) -> Result<Built> {
        let (Self { image, memory, variant, .. }, profile) = (self, &self.image.profile);
        let start = Instant::now();
        let (program, is_cached) =
            program::build(image, memory, variant, (threads, memory_option))?;
        let create = |name| Entry::create(&program, name, &profile.device);
        let names = variant.entries();
        let main = create(&names.main)?;
        let guarded = (variant.shape == Shape::Flat).then(|| create(&names.guarded)).transpose()?;
        let has_finish =
            variant.reduces_across_teams() && !program::last_team_finishes(profile, variant);
        let built = Built {
            asked_threads: threads,
            memory_option,
            max_group: guarded.iter().fold(main.max_group, |most, it| most.min(it.max_group)),
            main,
            guarded,
            finish: has_finish.then(|| create(&names.finish)).transpose()?,
            fitted: FittedSizes::default(),
        };
        build_time::add(start, is_cached);
        Ok(built)
    }

    fn check_parameters(self) -> Result<()> {
        let bytes = parameter_bytes(self.kernel, self.variant, self.memory.needs_offsets());
        let limit = self.image.profile.max_parameter_bytes;
        if bytes <= limit {
            return Ok(());
        }
        let why = format!(
            "its parameters take {bytes} bytes, and the device allows {limit}; gather some of the \
             variables that the region uses into a struct"
        );
        Err(Error::new(ErrorKind::Unsupported, why))
    }
}

fn parameter_bytes(kernel: &Kernel, variant: &Variant, with_offsets: bool) -> u64 {
    let hidden = variant.hidden.iter().map(|hidden| hidden.kind());
    let sizes = kernel.parameters.iter().copied().chain(hidden).map(|kind| match kind {
        Parameter::Scalar if variant.numbers_in_scratch => 0,
        Parameter::Pointer if with_offsets && !variant.numbers_in_scratch => 16,
        _ => 8,
    });
    sizes.sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use ompzc_loader::opencl_image::Hidden;

    #[test]
    fn offsets_and_numbers_count_unless_they_go_through_the_scratch_block() {
        let parameters = vec![Parameter::Pointer, Parameter::Scalar];
        let kernel = Kernel { parameters, ..Kernel::default() };
        let bytes = |numbers_in_scratch, with_offsets| {
            let hidden = vec![Hidden::Scratch, Hidden::Teams];
            let variant = Variant { hidden, numbers_in_scratch, ..Variant::default() };
            parameter_bytes(&kernel, &variant, with_offsets)
        };
        assert_eq!([bytes(false, false), bytes(false, true), bytes(true, true)], [32, 48, 16]);
    }
}
