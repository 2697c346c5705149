//! What a run moved, why, and what it cost.
//!
//! The runtime's summary and `ompzc report` both fill a [`RunningTotals`] and print its [`Report`], so the
//! two cannot disagree. This crate knows the trace format, and nothing of devices or the table.
#![forbid(unsafe_code)]

mod advice;
mod analysis;
pub mod check;
mod constructs;
mod hazards;
mod layout;
mod lines;
mod model;
mod names;
mod overview;
mod page;
mod paths;
mod running_totals;
pub mod scratch;
mod text;
mod timeline;
mod trace;
mod units;
mod waste;

pub use analysis::Analysis;
pub use hazards::hazard_blocks;
pub use layout::{paragraph, printable};
pub use model::*;
pub use ompzc_loader::symbols::{demangled, kernel_source};
pub use page::page;
pub use running_totals::{KernelId, RunningTotals, VariableId};
pub use text::{ROWS_SHOWN, text};
pub use timeline::Timeline;
pub use trace::{FORMAT, TraceError};
pub use units::duration;
