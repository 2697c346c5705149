//! A finished report. Its fields are those of `ompzc report --json`.

use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Direction {
    #[serde(rename = "h2d")]
    ToDevice,
    #[serde(rename = "d2h")]
    ToHost,
    #[serde(rename = "d2d")]
    WithinDevice,
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Report {
    pub format: u32,
    pub processes: u64,
    pub totals: Totals,
    pub devices: Vec<Device>,
    /// Most bytes copied first.
    pub variables: Vec<Variable>,
    /// Longest first.
    pub kernels: Vec<Kernel>,
    pub pools: Vec<Pool>,
    /// Most bytes first.
    pub waste: Vec<Waste>,
    /// What makes the figures incomplete.
    pub warnings: Vec<String>,
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Totals {
    #[serde(flatten)]
    pub flow: Flow,
    pub launches: u64,
    pub kernel_ns: u64,
    /// How often a launch waited for its kernel's code, and how often the cache had that.
    pub builds: u64,
    pub cached_builds: u64,
    pub build_ns: u64,
    pub chore_ns: BTreeMap<Chore, u64>,
}

/// What takes time in the runtime or the driver, and is no copy, kernel or build.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chore {
    FindDevices,
    OpenDevice,
    LoadImage,
    Allocate,
    Free,
    /// Making or dropping an import of the host's pages.
    Import,
    /// From a later version.
    #[serde(other)]
    Other,
}

/// A directive as the program has it. Compilers pass `target data` as an enter and an exit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Construct {
    #[serde(rename = "target")]
    Target,
    #[serde(rename = "target data")]
    TargetData,
    #[serde(rename = "target enter data")]
    EnterData,
    #[serde(rename = "target exit data")]
    ExitData,
    #[serde(rename = "target update")]
    Update,
}

/// Transfers, added up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Flow {
    pub copies: u64,
    pub h2d_bytes: u64,
    pub d2h_bytes: u64,
    pub d2d_bytes: u64,
    pub copy_ns: u64,
    pub elisions: u64,
    pub elided_bytes: u64,
}

/// Adds without overflow, since the numbers in a trace file can be anything.
pub(crate) fn add(total: &mut u64, amount: u64) {
    *total = total.saturating_add(amount);
}

impl Flow {
    pub fn copied_bytes(&self) -> u64 {
        self.h2d_bytes.saturating_add(self.d2h_bytes).saturating_add(self.d2d_bytes)
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        add(&mut self.copies, other.copies);
        add(&mut self.h2d_bytes, other.h2d_bytes);
        add(&mut self.d2h_bytes, other.d2h_bytes);
        add(&mut self.d2d_bytes, other.d2d_bytes);
        add(&mut self.copy_ns, other.copy_ns);
        add(&mut self.elisions, other.elisions);
        add(&mut self.elided_bytes, other.elided_bytes);
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Device {
    pub device: u32,
    pub name: String,
    pub plugin: String,
    pub memory: String,
    pub zero_copy: bool,
    pub reason: String,
}

/// One list item of one construct.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Variable {
    pub name: Option<String>,
    pub location: Option<String>,
    #[serde(flatten)]
    pub flow: Flow,
    /// Why the real copies were needed, most bytes first.
    pub reasons: Vec<Reason>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Reason {
    pub reason: String,
    pub copies: u64,
    pub bytes: u64,
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Kernel {
    pub kernel: String,
    /// The function that holds the region, or else the kernel's symbol.
    pub function: String,
    pub location: Option<String>,
    pub launches: u64,
    pub kernel_ns: u64,
    /// Its part of the time of all kernels, from 0 to 1.
    pub share: f64,
    pub build_ns: u64,
    #[serde(flatten)]
    pub layouts: Layouts,
}

/// What a kernel's launches were given. It is empty for a native kernel.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Layouts {
    pub shapes: BTreeSet<String>,
    pub teams: Option<Extent>,
    pub threads: Option<Extent>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Extent {
    pub least: u64,
    pub most: u64,
}

fn widen(extent: &mut Option<Extent>, Extent { least, most }: Extent) {
    let old = extent.unwrap_or(Extent { least, most });
    *extent = Some(Extent { least: old.least.min(least), most: old.most.max(most) });
}

impl Layouts {
    pub fn add(&mut self, shape: &str, teams: u64, threads: u64) {
        if !self.shapes.contains(shape) {
            self.shapes.insert(shape.into());
        }
        widen(&mut self.teams, Extent { least: teams, most: teams });
        widen(&mut self.threads, Extent { least: threads, most: threads });
    }

    pub fn absorb(&mut self, other: &Self) {
        self.shapes.extend(other.shapes.iter().cloned());
        other.teams.into_iter().for_each(|it| widen(&mut self.teams, it));
        other.threads.into_iter().for_each(|it| widen(&mut self.threads, it));
    }
}

/// Over several processes the counts are sums, and the peaks those of the largest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pool {
    pub device: u32,
    pub allocations: u64,
    pub driver_allocations: u64,
    pub evictions: u64,
    pub peak_live_bytes: u64,
    pub peak_held_bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WasteKind {
    Remapped,
    Resent,
    RoundTrip,
    ReturnedUnchanged,
    Unused,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Waste {
    pub kind: WasteKind,
    pub name: Option<String>,
    pub location: Option<String>,
    /// The one at `location`, where the trace tells.
    pub construct: Option<Construct>,
    /// The copies that the remedy would save.
    pub copies: u64,
    pub bytes: u64,
    pub copy_ns: u64,
    pub problem: &'static str,
    pub remedy: &'static str,
}
