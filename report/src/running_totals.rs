//! Running totals, with one row for each variable or kernel of each source line.

use crate::model::add;
use crate::{
    Chore, Device, Direction, FORMAT, Kernel, Layouts, Pool, Reason, Report, Totals, Variable,
    kernel_source,
};
use hashbrown::HashMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct VariableId(pub(crate) usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KernelId(pub(crate) usize);

/// Rows in the order of their arrival, found by name and location without allocating.
#[derive(Default)]
struct Rows<T> {
    rows: Vec<T>,
    places: HashMap<Vec<u8>, usize>,
    key: Vec<u8>,
}

impl<T> Rows<T> {
    fn place(&mut self, texts: [Option<&str>; 2], new: impl FnOnce() -> T) -> usize {
        self.key.clear();
        for text in texts {
            self.key.extend_from_slice(text.unwrap_or_default().as_bytes());
            // No UTF-8 text holds these bytes.
            self.key.push(if text.is_some() { 0xFF } else { 0xFE });
        }
        if let Some(&place) = self.places.get(&self.key) {
            return place;
        }
        self.places.insert(self.key.clone(), self.rows.len());
        self.rows.push(new());
        self.rows.len() - 1
    }
}

#[derive(Default)]
pub struct RunningTotals {
    processes: u64,
    /// Those that belong to no row.
    totals: Totals,
    /// By kernel. A build may be of code that is no region's, and so has no row.
    build_ns: HashMap<String, u64>,
    devices: BTreeSet<Device>,
    variables: Rows<Variable>,
    kernels: Rows<Kernel>,
    pools: BTreeMap<u32, Pool>,
}

impl RunningTotals {
    pub fn add_process(&mut self) {
        self.processes += 1;
    }

    pub fn add_device(&mut self, device: Device) {
        self.devices.insert(device);
    }

    pub fn add_pool(&mut self, pool: Pool) {
        let sum = self.pools.entry(pool.device).or_default();
        sum.device = pool.device;
        add(&mut sum.allocations, pool.allocations);
        add(&mut sum.driver_allocations, pool.driver_allocations);
        add(&mut sum.evictions, pool.evictions);
        sum.peak_live_bytes = sum.peak_live_bytes.max(pool.peak_live_bytes);
        sum.peak_held_bytes = sum.peak_held_bytes.max(pool.peak_held_bytes);
    }

    pub fn variable(&mut self, name: Option<&str>, location: Option<&str>) -> VariableId {
        VariableId(self.variables.place([name, location], || Variable {
            name: name.map(Into::into),
            location: location.map(Into::into),
            ..Variable::default()
        }))
    }

    pub(crate) fn variables(&self) -> &[Variable] {
        &self.variables.rows
    }

    pub fn add_elisions(&mut self, id: VariableId, count: u64, bytes: u64) {
        let flow = &mut self.variables.rows[id.0].flow;
        add(&mut flow.elisions, count);
        add(&mut flow.elided_bytes, bytes);
    }

    pub fn add_copies(
        &mut self,
        id: VariableId,
        way: Direction,
        why: &str,
        count: u64,
        bytes: u64,
    ) {
        let Variable { flow, reasons, .. } = &mut self.variables.rows[id.0];
        add(&mut flow.copies, count);
        match way {
            Direction::ToDevice => add(&mut flow.h2d_bytes, bytes),
            Direction::ToHost => add(&mut flow.d2h_bytes, bytes),
            Direction::WithinDevice => add(&mut flow.d2d_bytes, bytes),
        }
        match reasons.iter_mut().find(|known| known.reason == why) {
            Some(known) => {
                add(&mut known.copies, count);
                add(&mut known.bytes, bytes);
            }
            None => reasons.push(Reason { reason: why.into(), copies: count, bytes }),
        }
    }

    pub fn add_copy_time(&mut self, id: VariableId, nanoseconds: u64) {
        add(&mut self.variables.rows[id.0].flow.copy_ns, nanoseconds);
    }

    pub fn kernel(&mut self, symbol: &str, location: Option<&str>) -> KernelId {
        KernelId(self.kernels.place([Some(symbol), location], || Kernel {
            kernel: symbol.into(),
            function: kernel_source(symbol).map_or_else(|| symbol.into(), |(function, _)| function),
            location: location.map(Into::into),
            ..Kernel::default()
        }))
    }

    pub(crate) fn kernels(&self) -> &[Kernel] {
        &self.kernels.rows
    }

    pub fn add_launches(&mut self, id: KernelId, count: u64, nanoseconds: u64) {
        let kernel = &mut self.kernels.rows[id.0];
        add(&mut kernel.launches, count);
        add(&mut kernel.kernel_ns, nanoseconds);
    }

    pub fn layouts(&mut self, id: KernelId) -> &mut Layouts {
        &mut self.kernels.rows[id.0].layouts
    }

    pub fn add_build(&mut self, symbol: &str, cached: bool, nanoseconds: u64) {
        self.totals.builds += 1;
        self.totals.cached_builds += u64::from(cached);
        add(&mut self.totals.build_ns, nanoseconds);
        add(self.build_ns.entry_ref(symbol).or_default(), nanoseconds);
    }

    pub fn add_chore(&mut self, chore: Chore, nanoseconds: u64) {
        add(self.totals.chore_ns.entry(chore).or_default(), nanoseconds);
    }

    /// The order of the rows does not depend on the order in which they were added.
    pub fn into_report(self) -> Report {
        let (mut variables, mut kernels) = (self.variables.rows, self.kernels.rows);
        let mut totals = self.totals;
        for variable in &mut variables {
            totals.flow.absorb(&variable.flow);
            variable.reasons.sort_by_key(|it| Reverse((it.bytes, it.reason.clone())));
        }
        for kernel in &kernels {
            add(&mut totals.launches, kernel.launches);
            add(&mut totals.kernel_ns, kernel.kernel_ns);
        }
        for kernel in &mut kernels {
            kernel.share = kernel.kernel_ns as f64 / totals.kernel_ns.max(1) as f64;
            kernel.build_ns = self.build_ns.get(&kernel.kernel).copied().unwrap_or(0);
        }
        variables.sort_by_cached_key(|it| {
            let size = Reverse((it.flow.copied_bytes(), it.flow.elided_bytes));
            (size, it.location.clone(), it.name.clone())
        });
        kernels.sort_by_cached_key(|it| {
            (Reverse((it.kernel_ns, it.launches)), it.location.clone(), it.kernel.clone())
        });
        Report {
            format: FORMAT,
            processes: self.processes,
            totals,
            devices: self.devices.into_iter().collect(),
            variables,
            kernels,
            pools: self.pools.into_values().filter(|pool| pool.allocations > 0).collect(),
            ..Report::default()
        }
    }
}
