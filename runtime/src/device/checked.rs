//! Carries a plan out under `ompzc check`, and gives the checker its view of both memories.
//!
//! The table stays locked throughout, so the checker sees one construct at a time.

use super::lane::Lane;
use super::{Device, Workspace, with_workspace};
use crate::address::{DeviceAddr, HostAddr, HostRange};
use crate::check::{self, Lifetime, Memories};
use crate::error::Result;
use crate::mapping::{Plan, Way};
use crate::observe::Origin;
use crate::process;
use crate::source::{Name, Site};
use std::time::Duration;

/// Only this module makes one, and hands it to a checker whose addresses are those of live entries.
struct Through<'a>(&'a mut Lane);

impl Memories for Through<'_> {
    fn host<'a>(&self, range: HostRange) -> Option<&'a [u8]> {
        // SAFETY: the range is mapped data and still has its pages. If the program changes it
        // meanwhile, the checker sees either value.
        process::has_pages(range).then(|| unsafe { process::bytes_at(range) })
    }

    fn read_device(&mut self, at: DeviceAddr, into: &mut [u8]) -> Result<()> {
        let buffer = HostRange::new(HostAddr::of(into.as_mut_ptr()), into.len() as u64);
        // SAFETY: the type's promise; the lane finishes while the buffer is borrowed.
        unsafe { self.0.copy(Way::ToHost, buffer, at, Name::default()) }.and(self.0.finish())
    }

    fn write_device(&mut self, at: DeviceAddr, from: &[u8]) -> Result<()> {
        let buffer = HostRange::new(HostAddr::of(from.as_ptr()), from.len() as u64);
        // SAFETY: as above.
        unsafe { self.0.copy(Way::ToDevice, buffer, at, Name::default()) }.and(self.0.finish())
    }
}

impl Device {
    /// # Safety
    /// As for [`Device::carry_out`], and the table is locked.
    #[cold]
    pub(super) unsafe fn carry_out_checked(
        &self,
        plan: &Plan,
        lifetime: Lifetime,
        lane: &mut Lane,
        origin: Origin,
    ) -> Result<()> {
        check::with_shadows(origin.device, |shadows| {
            shadows.before(plan, lifetime, origin.site, &mut Through(lane))?;
            // SAFETY: the caller's promise.
            unsafe { lane.queue_steps(plan, origin) }.and_then(|()| lane.finish())?;
            shadows.after(plan, origin.site, &mut Through(lane))
        })
    }

    /// Enters a region, and looks at what its kernel can reach.
    ///
    /// # Safety
    /// As for [`Device::carry_out_checked`].
    #[cold]
    pub(super) unsafe fn enter_checked(
        &'static self,
        site: Site,
        in_team: bool,
        work: &mut Workspace,
    ) -> Result<()> {
        let Workspace { items, translations, plan, lanes, .. } = work;
        let lane = lanes.to(self)?;
        let lifetime = if in_team { Lifetime::Open } else { Lifetime::HostWaits };
        // SAFETY: the caller's promise.
        unsafe { self.carry_out_checked(plan, lifetime, lane, self.origin(site)) }?;
        check::with_shadows(self.identity, |shadows| {
            shadows.launch(items, translations, site, &mut Through(lane))
        })
    }

    /// Looks at what is still mapped when the program exits.
    pub fn check_leftovers(&'static self) -> Result<()> {
        // A thread that is still at work must not hold the exit up.
        let lock = || self.state.try_lock_for(Duration::from_secs(1));
        if lock().is_some() {
            self.unload_all_but(&crate::registry::libraries());
        }
        let Some(_state) = lock() else { return Ok(()) };
        with_workspace(|work| {
            let memories = &mut Through(work.lanes.to(self)?);
            check::with_shadows(self.identity, |shadows| shadows.inspect_leftovers(memories))
        })
    }
}
