//! A finished report. Its fields are those of `ompzc report --json`.

use serde::{Deserialize, Serialize};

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
    /// The copies that the remedy would save.
    pub copies: u64,
    pub bytes: u64,
    pub copy_ns: u64,
    pub problem: &'static str,
    pub remedy: &'static str,
}
