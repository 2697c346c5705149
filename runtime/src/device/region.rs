//! The kernel of a `target` region, from its arguments to the plugin's launch.

use super::context::Device;
use super::exclusive::Exclusion;
use super::kernel::LoadedKernel;
use super::memory;
use super::queue::Queue;
use crate::base::error::{Error, Result};
use crate::base::source::{Location, Name};
use crate::base::stderr;
use crate::mapping::{MapFlags, MapItem, Role, Translation};
use crate::os::running::Running;
use crate::os::{crashes, runner};
use crate::trace::Origin;
use ompzc_plugin_api::{
    self as api, Argument, ErrorKind, Geometry, ImageKind, Launch, Layout, client,
};
use std::sync::{Arc, Once};

pub(super) struct Region {
    pub kernel: Arc<LoadedKernel>,
    pub geometry: Geometry,
    /// The kernel takes one array of its arguments' addresses, as native ones from clang 23 do.
    pub by_address: bool,
    pub exclusion: Exclusion,
    /// Its thread belongs to a host team, as that of a `nowait` construct does.
    pub in_team: bool,
}

impl Region {
    /// Whether the launch returns before the kernel ends.
    #[inline]
    pub fn is_queued(&self) -> bool {
        self.kernel.image.kind == ImageKind::OpenCl
            && self.exclusion.is_none()
            && !self.kernel.checks_bounds()
    }

    /// Whether the kernel can neither print nor fail, and gets no pointer to unmapped host data.
    pub fn is_silent(&self, items: &[MapItem], translations: &[Option<Translation>]) -> bool {
        let keeps_host_value = |(item, translation): (&MapItem, &Option<_>)| {
            item.uses_table()
                && item.role != Role::Attach
                && translation.is_none()
                && item.base.0 != 0
        };
        self.kernel.access().is_some_and(|access| !access.reports)
            && !items.iter().zip(translations).any(keeps_host_value)
    }

    /// # Safety
    /// The arguments are those that the kernel was compiled for, and what they lead to is valid
    /// until the queue's work has ended. What is mapped is the program's valid data.
    #[inline]
    pub unsafe fn launch(
        &self,
        (device, origin): (&Device, Origin),
        arguments: &[Argument],
        queue: &mut Queue,
    ) -> Result<()> {
        let (kernel, geometry) = (&*self.kernel, self.geometry);
        let flags = if self.by_address { Geometry::NO_HIDDEN_PARAMETER } else { geometry.flags };
        let launch = Launch { arguments, geometry: Geometry { flags, ..geometry } };
        let start = |queue: &mut Queue| {
            // SAFETY: the caller promises the arguments.
            let plan = |queue: &mut _| unsafe { self.plan(device, &launch, queue) };
            let (is_deferred, running) = (queue.is_staging(), queue.running);
            // SAFETY: the caller promises the arguments.
            let start = |queue: &mut _| unsafe {
                self.start(device, &launch, queue, (is_deferred, running))
            };
            let suspect = kernel.suspect(device.description, origin.location);
            let earlier = running.add(suspect);
            let outcome =
                queue.launch(origin, (&kernel.name, kernel.image.kind, geometry), plan, start);
            outcome.inspect_err(|_| running.truncate(earlier))
        };
        match self.exclusion.is_none() {
            true => start(queue),
            // SAFETY: the caller promises the mapped data, and the kernel keeps its image loaded.
            false => unsafe { self.exclusion.run((device, origin), kernel, queue, start) },
        }
    }

    /// # Safety
    /// As for [`Self::launch`].
    unsafe fn plan(
        &self,
        device: &Device,
        launch: &Launch<'_>,
        queue: &mut client::Queue,
    ) -> Result<Option<Layout>> {
        // SAFETY: the caller promises the arguments, and the kernel is of this queue's device.
        match self.kernel.handle().and_then(|it| unsafe { queue.plan_launch(it, launch) }) {
            // The launch makes room and tries again.
            Err(cause) if cause.kind == ErrorKind::OutOfMemory => Ok(None),
            outcome => outcome.map_err(|cause| self.failure(device, cause)),
        }
    }

    fn failure(&self, device: &Device, cause: api::Error) -> Error {
        device.description.failure(format!("run the kernel {}", self.kernel.name), cause)
    }

    /// # Safety
    /// As for [`Self::launch`].
    #[inline]
    unsafe fn start(
        &self,
        device: &Device,
        launch: &Launch<'_>,
        queue: &mut client::Queue,
        (is_deferred, running): (bool, &Running),
    ) -> Result<()> {
        let (kernel, is_native) = (&*self.kernel, self.kernel.image.kind == ImageKind::Native);
        if !crashes::is_watching()
            && device.settings.crash_reports
            && (is_native || device.description.is_cpu())
        {
            // A driver's compiler installs a handler with its first build, which must not hide ours.
            // SAFETY: the caller promises the arguments, and the kernel is of this queue's device.
            let _ = kernel.handle().map(|it| unsafe { queue.plan_launch(it, launch) });
            crashes::watch();
        }
        // SAFETY: the caller promises the arguments, and the kernel is of this queue's device.
        let launch = |queue: &mut client::Queue| unsafe { queue.launch(kernel.handle()?, launch) };
        let mut start = move || match is_deferred {
            true => memory::retry_in_backlog(device, queue, launch),
            false => memory::retry_if_full(device, || launch(queue)),
        };
        let outcome = match (is_native, self.in_team) {
            (true, true) => runner::run_outside_teams(|| running.on_this_thread(start))?,
            (true, false) => running.on_this_thread(start),
            (false, _) => start(),
        };
        outcome.map_err(|cause| self.failure(device, cause))
    }
}

#[inline]
pub(super) fn gather_arguments(
    items: &[MapItem],
    translations: &[Option<Translation>],
    out: &mut Vec<Argument>,
) {
    out.clear();
    let parameters = items.iter().zip(translations).filter(|it| it.0.has(MapFlags::TARGET_PARAM));
    out.extend(parameters.map(|(item, translation)| match translation {
        Some(found) => Argument { value: found.address.0, anchor: found.allocation_base.0 },
        None if item.role != Role::Literal && item.has(MapFlags::NULLIFY) => Argument::default(),
        // OpenMP 5.2, 5.8.6: a pointer to unmapped data keeps its value.
        None => Argument { value: item.base.0, anchor: 0 },
    }));
}

/// Puts first an argument that leads to the addresses of the others, and of a null hidden one. The
/// kernel reads only that, so every plugin can call it. The others stay for their anchors.
pub(super) fn pass_by_address(arguments: &mut Vec<Argument>, block: &mut Vec<u64>) {
    let count = arguments.len() + 1;
    block.clear();
    block.extend(arguments.iter().map(|argument| argument.value));
    block.resize(2 * count, 0);
    let (values, addresses) = block.split_at_mut(count);
    for (address, value) in addresses.iter_mut().zip(values) {
        *address = std::ptr::from_ref(value) as u64;
    }
    arguments.insert(0, Argument { value: addresses.as_ptr() as u64, anchor: 0 });
}

/// Not an error, since the kernel may use only the first part.
#[cold]
pub(super) fn warn_of_split(name: Name, region: Location) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        let place = region.file_line().map(|it| it + ": ").unwrap_or_default();
        stderr::warn(&format!(
            "{place}{name} is mapped in separate parts, and the region can reach only the first; \
             map all of it before its parts"
        ))
    });
}
