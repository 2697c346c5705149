//! A `target` region: enter, run the kernel, exit.

use super::images::LoadedKernel;
use super::lane::Lane;
use super::{Device, State, Workspace, data};
use crate::address::HostAddr;
use crate::error::Result;
use crate::mapping::{MapFlags, MapItem, Role, Translation};
use crate::observe::{self, Construct, Event};
use crate::source::Site;
use crate::{libomp, runner};
use ompzc_plugin_api::{Argument, Capabilities, Geometry, ImageKind, Launch};
use std::sync::Arc;

pub struct Region {
    /// The address by which the host names the kernel.
    pub id: HostAddr,
    pub geometry: Geometry,
    pub nowait: bool,
    pub site: Site,
}

/// A region between its entry and its exit.
struct Entered {
    kernel: Arc<LoadedKernel>,
    /// The copies in, the kernel and the copies out are queued together, with one wait. The region's
    /// new entries stay busy until then, so this is for a region that no other is likely to meet.
    pipelined: bool,
    /// The device has lent pointers.
    borrows: bool,
}

impl Device {
    /// Runs a region on the workspace's items.
    ///
    /// # Safety
    /// The items describe the program's valid data, and are the ones that the kernel was compiled for.
    #[inline]
    pub unsafe fn run_region(&'static self, region: &Region, work: &mut Workspace) -> Result<()> {
        let (origin, construct) = (self.origin(region.site), Construct::Target);
        let observed = observe::enter(origin, construct, &work.items);
        let in_team = region.nowait || libomp::in_team();
        // SAFETY: the caller's promise, for each step in turn. The plans and patches stay as they are
        // until the lane is finished.
        unsafe {
            let Entered { kernel, pipelined, borrows } =
                self.enter_region(region, in_team, work)?;
            let has_private = work.items.iter().any(MapItem::is_private);
            if has_private {
                self.place_private(region.site, work)?;
            }
            gather_arguments(&work.items, &work.translations, &mut work.arguments);
            let lane = work.lanes.to(self)?;
            let launch = Launch { arguments: &work.arguments, geometry: region.geometry };
            let (name, image, geometry) = (&kernel.name, kernel.kind, region.geometry);
            observe::emit(|| Event::Launch { origin, kernel: name, image, geometry });
            lane.metered_launch(origin, (name, &geometry), |lane| {
                match !borrows && kernel.mirrors.is_alone() {
                    true => self.start_kernel(&kernel, &launch, in_team, lane),
                    false => self.run_with_care(&kernel, &launch, in_team, borrows, lane),
                }
            })?;
            if pipelined {
                lane.queue_steps(&work.returns, origin)?;
            }
            lane.finish()?;
            if has_private {
                self.release_private(lane);
            }
            self.exit_region(region.site, pipelined, work)?;
        }
        if let Some(start) = observed {
            self.report_private_freed(work);
            self.report_left(region.site, construct, start);
        }
        Ok(())
    }

    #[inline]
    unsafe fn enter_region(
        &'static self,
        region: &Region,
        in_team: bool,
        work: &mut Workspace,
    ) -> Result<Entered> {
        let Workspace { items, translations, plan, returns, lanes, .. } = work;
        let mut state = self.lock_for(items);
        let kernel = state.images.kernel(region.id)?;
        let rules = self.rules(&state, region.site);
        let State { table, memory, .. } = &mut *state;
        table.enter(items, &rules, memory, plan)?;
        table.note_launch();
        data::translate(table, items, plan, translations);
        let borrows = !table.lent_pointers().is_empty();
        let pipelined = !in_team
            && !self.identity.has(Capabilities::IMMEDIATE_COPIES)
            && !observe::is_stepwise();
        if pipelined {
            table.return_early(items, &rules, plan, returns);
            table.set_busy(plan, true);
            drop(state);
            // SAFETY: the promise made to `run_region`; the entries are busy until `exit_region`.
            unsafe { lanes.to(self)?.queue_steps(plan, self.origin(region.site)) }?;
        } else if observe::is_checking() {
            // SAFETY: the promise made to `run_region`; the table is locked.
            unsafe { self.enter_checked(region.site, in_team, work) }?;
        } else {
            // SAFETY: the promise made to `run_region`.
            unsafe { self.carry_out(&mut state, plan, lanes, region.site) }?;
        }
        Ok(Entered { kernel, pipelined, borrows })
    }

    #[inline]
    unsafe fn exit_region(
        &'static self,
        site: Site,
        pipelined: bool,
        work: &mut Workspace,
    ) -> Result<()> {
        let Workspace { items, plan, lanes, .. } = work;
        if plan.uses_no_entry() {
            return Ok(());
        }
        let mut state = self.state.lock();
        let mut returned = pipelined;
        if pipelined {
            self.settle(&mut state, plan);
        }
        while state.table.must_wait(items) {
            // Another thread may now change what was copied out early.
            returned = false;
            self.settled.wait(&mut state);
        }
        let rules = self.rules(&state, site);
        state.table.exit_region(items, &rules, returned, plan);
        // SAFETY: the promise made to `run_region`.
        unsafe { self.carry_out(&mut state, plan, lanes, site) }?;
        state.sweep(plan);
        Ok(())
    }

    #[inline]
    unsafe fn start_kernel(
        &self,
        kernel: &LoadedKernel,
        launch: &Launch<'_>,
        in_team: bool,
        lane: &mut Lane,
    ) -> Result<()> {
        let failure =
            |cause| self.identity.failure(format!("run the kernel {}", kernel.name), cause);
        let (handle, queue) = (kernel.handle().map_err(failure)?, &mut lane.queue);
        // SAFETY: the promise made to `run_region`; the region holds its entries until it exits.
        let mut start = move || self.making_room(|| unsafe { queue.launch(handle, launch) });
        match in_team && kernel.kind == ImageKind::Native {
            true => runner::run_outside_teams(start)?.map_err(failure),
            false => start().map_err(failure),
        }
    }

    /// Runs a kernel to its end, with lent pointers and mirrored globals in place around it.
    #[cold]
    unsafe fn run_with_care(
        &self,
        kernel: &LoadedKernel,
        launch: &Launch<'_>,
        in_team: bool,
        borrows: bool,
        lane: &mut Lane,
    ) -> Result<()> {
        // SAFETY: the promise made to `run_region`. Lent pointers lie in mapped data.
        unsafe {
            lane.finish()?;
            let _loan = borrows.then(|| self.borrow_pointers());
            kernel.mirrors.around(&self.mirroring, lane, |lane| {
                self.start_kernel(kernel, launch, in_team, lane)?;
                lane.finish()
            })
        }
    }
}

#[inline]
fn gather_arguments(
    items: &[MapItem],
    translations: &[Option<Translation>],
    out: &mut Vec<Argument>,
) {
    out.clear();
    let parameters = items.iter().zip(translations).filter(|it| it.0.has(MapFlags::TARGET_PARAM));
    out.extend(parameters.map(|(item, translation)| match translation {
        Some(found) => Argument { value: found.address.0, anchor: found.anchor.0 },
        None if item.role != Role::Literal && item.has(MapFlags::NULLIFY) => Argument::default(),
        // OpenMP 5.1: a pointer to unmapped data keeps its value.
        None => Argument { value: item.base.0, anchor: 0 },
    }));
}
