//! Runs a kernel that checks its accesses: tells it what each pointer may reach, waits for it, and
//! reads its first bad access.

use super::bad_access::{Target, describe};
use super::context::Device;
use super::extents::{Extent, Extents, Kind};
use super::kernel::{LoadedImage, LoadedKernel};
use super::queue::Queue;
use super::state::State;
use super::{memory, private};
use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::error::{Fault, Result};
use crate::base::source::{Location, Name};
use crate::mapping::{MapFlags, MapItem, Mapping, Plan, Storage, Translation};
use crate::pool::Placement;
use ompzc_loader::opencl_image::bounds::{self as layout, ALL_VARIABLES, Checks, FIRST_VARIABLE};
use ompzc_loader::symbols::demangled;
use ompzc_plugin_api::{Argument, Direction, ImageKind};
use std::ops::Range;

struct Parameter {
    name: Name,
    value: u64,
    /// What its list item was mapped or copied to. Without that, only its value says what it is.
    extent: Option<Extent>,
}

/// What one launch may reach.
pub(super) struct Bounds {
    parameters: Vec<Parameter>,
    extents: Extents,
    table: Vec<u64>,
}

impl Bounds {
    /// `plan` has entered the items, and gave the translations from which the arguments came.
    #[cold]
    pub fn new(
        device: &Device,
        kernel: &LoadedKernel,
        (items, translations, plan): (&[MapItem], &[Option<Translation>], &Plan),
        arguments: &[Argument],
    ) -> Self {
        let state = device.state.lock();
        // A kernel may rightly go beyond the mapped part of the host's data: under unified memory, and in
        // a Fortran section with gaps, which flang maps as if it had none.
        let with_gaps: Vec<_> =
            items.iter().filter(|it| it.has(MapFlags::HAS_GAPS)).map(|it| it.range).collect();
        let is_bounded = |it: &Mapping| {
            it.storage != Storage::Shared || !(state.unified || with_gaps.contains(&it.host))
        };
        let extent_of = |index: usize| match (&items[index], translations[index]) {
            (item, Some(Translation { address, allocation_base: at })) if item.is_private() => {
                let range = at.0..at.0 + private::original(item).0.bytes();
                Some(Extent { range, base: address.0, kind: Kind::Private(item.name) })
            }
            _ => state.table.mapping_of(index, plan).filter(is_bounded).map(of_mapping),
        };
        let passed = items.iter().enumerate().filter(|it| it.1.has(MapFlags::TARGET_PARAM));
        let parameters: Vec<_> = (passed.zip(arguments))
            .map(|((index, item), it)| Parameter {
                name: item.name,
                value: it.value,
                extent: extent_of(index),
            })
            .collect();

        // The launch costs as much as there are extents, so only a kernel that needs them gets them.
        let access = kernel.access();
        let follows_pointers = access.is_none_or(|it| it.follows_stored_pointers);
        let is_pointer =
            |index: usize| access.is_none_or(|it| it.is_pointer.get(index) == Some(&true));
        let is_unknown =
            |(index, it): (usize, &Parameter)| is_pointer(index) && it.extent.is_none();
        let mut all = Vec::new();
        if follows_pointers || parameters.iter().enumerate().any(is_unknown) {
            all = unmapped_extents(&state);
            all.extend(state.table.mappings().into_iter().filter(is_bounded).map(of_mapping));
            all.extend((0..items.len()).filter(|&it| items[it].is_private()).filter_map(extent_of));
        }
        let is_open = state.unified
            || !with_gaps.is_empty()
            || state.host_memory_offered
            || state.interop_objects > 0;
        drop(state);

        let mut bounds =
            Self { parameters, extents: Extents::new(all, is_open), table: Vec::new() };
        bounds.table = bounds.lay_out(&kernel.image, follows_pointers);
        bounds
    }

    fn lay_out(&self, image: &LoadedImage, with_intervals: bool) -> Vec<u64> {
        let mut table = vec![0; layout::PARAMETERS_AT];
        table[layout::GLOBALS_BYTES_AT] = variables_of(image).map_or(0, |it| it.end - it.start);
        for Parameter { value, extent, .. } in &self.parameters {
            let reach = extent.clone().map_or_else(|| self.extents.reach(*value), |it| it.range);
            table.extend([reach.start.wrapping_sub(*value), reach.end - reach.start]);
        }
        if with_intervals {
            let intervals = self.extents.intervals();
            table[layout::INTERVAL_COUNT_AT] = intervals.len() as u64;
            table[layout::INTERVALS_AT] = table.len() as u64;
            table.extend(
                intervals.into_iter().flat_map(|(last, it)| [last, it.start, it.end - it.start]),
            );
        }
        table
    }

    /// Has `launch` queue the kernel with one more argument, and runs that to its end.
    #[cold]
    pub fn run(
        &self,
        (device, kernel, location): (&Device, &LoadedKernel, Location),
        queue: &mut Queue,
        launch: impl FnOnce(Argument, &mut Queue) -> Result<()>,
    ) -> Result<()> {
        let (table, name) = (range_of(&self.table[..]), Name::interned("the table of bounds"));
        let placement = Placement::plain(table.bytes());
        let block = memory::any_block(device, &mut device.state.lock(), placement)?
            .map_err(|cause| memory::shortage(name, table.bytes(), &cause))?;
        let at @ DeviceAddr(address) = block.address;
        // SAFETY: the table and the block last until the queue is finished, on every path.
        let queued = unsafe { queue.copy(Direction::HostToDevice, table, at, name) }
            .and_then(|()| launch(Argument { value: address, anchor: address }, queue));
        let ran = queued.and(queue.finish());

        // A read that was left out may be why the kernel then failed.
        let mut words = [0; layout::FAULT_WORDS];
        // SAFETY: the block starts with that many words, and the queue finishes at once.
        let read =
            unsafe { queue.copy(Direction::DeviceToHost, range_of(&raw mut words), at, name) }
                .and(queue.finish());
        memory::release(device, device.state.lock(), block);
        let fault = read.is_ok().then(|| layout::Fault::read(words)).flatten();
        let region = &kernel.suspect(device.description, location).region;
        match fault.and_then(|it| self.report(it, &kernel.image.library.checks()?, region)) {
            Some(report) => Err(Fault::BadAccess(report).into()),
            None => ran.and(read),
        }
    }

    fn report(&self, fault: layout::Fault, checks: &Checks, region: &str) -> Option<String> {
        let owner = |pointer| self.extents.owner(pointer).map(|it| Target::Extent(it, pointer));
        let target = match fault.origin {
            layout::STORED => owner(fault.pointer).unwrap_or(Target::Stored(fault.pointer)),
            number @ FIRST_VARIABLE.. => {
                let (symbol, bytes) = checks.variables.get((number - FIRST_VARIABLE) as usize)?;
                Target::Variable(demangled(symbol), *bytes)
            }
            index => {
                let &Parameter { name, value, ref extent } = self.parameters.get(index as usize)?;
                let own = extent.as_ref().map(|it| Target::Extent(it, value));
                own.or_else(|| owner(value)).unwrap_or(Target::Unmapped(name, value))
            }
        };
        Some(describe(fault, checks.sites.get(fault.site)?, &target, region))
    }
}

fn range_of(words: *const [u64]) -> HostRange {
    HostRange::new(HostAddr::of(words.cast::<u64>()), 8 * words.len() as u64)
}

fn of_mapping(it: Mapping) -> Extent {
    Extent {
        range: it.device.0..it.device.0 + it.host.bytes(),
        base: it.device_address(it.base).0,
        kind: Kind::Mapping(it.name, it.location),
    }
}

fn variables_of(image: &LoadedImage) -> Option<Range<u64>> {
    let all = (image.kind == ImageKind::OpenCl).then(|| image.handle.find_global(ALL_VARIABLES))?;
    all.ok()?.map(|it| it.address..it.address + it.bytes)
}

fn unmapped_extents(state: &State) -> Vec<Extent> {
    let plain = |kind| move |range: Range<u64>| Extent { base: range.start, range, kind };
    let blocks = state.allocations.iter().map(|(at, &(_, bytes))| at.0..at.0 + bytes);
    let host_visible = state.sharing.host_visible.iter().map(|(begin, (end, _))| begin.0..end.0);
    let images = state.catalog.libraries.iter().filter_map(|it| it.image.as_deref().ok());
    (blocks.chain(host_visible).map(plain(Kind::Allocation)))
        .chain(images.filter_map(variables_of).map(plain(Kind::Variables)))
        .collect()
}
