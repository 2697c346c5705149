//! The data constructs: plan under the lock, then copy.

use super::lane::Lanes;
use super::lock::MutexGuard;
use super::{Device, Locked, State, Workspace};
use crate::check::Lifetime;
use crate::error::Result;
use crate::mapping::{MapFlags, MapItem, Plan, Table, TransferReason, Translation};
use crate::observe::{self, Construct};
use crate::source::Site;
use ompzc_plugin_api::Capabilities;

/// Up to this much is copied with the lock held, which costs less than taking it a second time.
const LOCKED_COPY_BYTES: u64 = 16 << 10;

impl Device {
    /// Runs a data construct on the workspace's items.
    ///
    /// # Safety
    /// The items describe the program's valid data.
    #[inline]
    pub unsafe fn run_data(
        &'static self,
        construct: Construct,
        site: Site,
        work: &mut Workspace,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.run_data_because(construct, TransferReason::Update, site, work) }
    }

    /// As [`Self::run_data`], with the reason to give for an update.
    ///
    /// # Safety
    /// The same.
    #[inline]
    pub unsafe fn run_data_because(
        &'static self,
        construct: Construct,
        reason: TransferReason,
        site: Site,
        work: &mut Workspace,
    ) -> Result<()> {
        let Workspace { items, translations, plan, lanes, .. } = work;
        let observed = observe::enter(self.origin(site), construct, items);
        let mut state = self.lock_for(items);
        let rules = self.rules(&state, site);
        let State { table, memory, .. } = &mut *state;
        match construct {
            Construct::Target | Construct::EnterData => {
                table.enter(items, &rules, memory, plan)?;
                if items.iter().any(|item| item.has(MapFlags::RETURN_PARAM)) {
                    translate(table, items, plan, translations);
                }
            }
            Construct::ExitData => table.exit(items, &rules, plan)?,
            Construct::Update => table.update(items, reason, &rules, plan)?,
        }
        // SAFETY: the caller's promise.
        unsafe { self.carry_out(&mut state, plan, lanes, site) }?;
        if construct == Construct::ExitData {
            state.sweep(plan);
        }
        drop(state);
        observed.inspect(|&start| self.report_left(site, construct, start));
        Ok(())
    }

    /// Does a plan's steps and waits for them. The lock may be let go meanwhile, with the plan's
    /// entries marked busy.
    ///
    /// # Safety
    /// The plan was made under this hold of the lock, from the program's valid data.
    #[inline]
    pub(super) unsafe fn carry_out(
        &'static self,
        state: &mut Locked<'_>,
        plan: &Plan,
        lanes: &mut Lanes,
        site: Site,
    ) -> Result<()> {
        if plan.steps.is_empty() {
            if !plan.elisions.is_empty() {
                lanes.to(self)?.count_elisions(site, plan);
            }
            return Ok(());
        }
        let lane = lanes.to(self)?;
        if observe::is_stepwise() {
            // SAFETY: the caller's promise.
            return unsafe {
                match observe::is_checking() {
                    true => self.carry_out_checked(plan, Lifetime::Open, lane, self.origin(site)),
                    false => self.carry_out_for_tool(state, plan, lane, self.origin(site)),
                }
            };
        }
        // SAFETY: the caller's promise; the entries are locked or busy until the lane is finished.
        let mut run =
            || unsafe { lane.queue_steps(plan, self.origin(site)) }.and_then(|()| lane.finish());
        let locked_bytes =
            if self.identity.has(Capabilities::IMMEDIATE_COPIES) { LOCKED_COPY_BYTES } else { 0 };
        if plan.work <= locked_bytes && !self.settings.eager_maps {
            return run();
        }
        state.table.set_busy(plan, true);
        MutexGuard::unlocked(state, run)?;
        self.settle(state, plan);
        Ok(())
    }

    /// Ends the busy state of a plan's entries.
    pub(super) fn settle(&self, state: &mut State, plan: &Plan) {
        state.table.set_busy(plan, false);
        self.settled.notify_all();
    }

    #[cold]
    pub(super) fn report_left(&self, site: Site, construct: Construct, start: u64) {
        observe::leave(self.origin(site), construct, start);
        if observe::wants_table_dumps() {
            self.dump_table(site);
        }
    }
}

impl State {
    #[inline]
    pub(super) fn sweep(&mut self, plan: &Plan) {
        self.table.sweep(plan, &mut self.memory);
    }
}

#[inline]
pub(super) fn translate(
    table: &Table,
    items: &[MapItem],
    plan: &Plan,
    out: &mut Vec<Option<Translation>>,
) {
    out.clear();
    out.extend((0..items.len()).map(|index| table.translation(items, index, plan)));
}
