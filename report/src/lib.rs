//! What a run moved, why, and what it cost.
//!
//! The runtime's summary and `ompzc report` both fill a [`RunningTotals`] and print its [`Report`], so the
//! two cannot disagree. This crate knows the trace format, and nothing of devices or the table.
#![forbid(unsafe_code)]

mod analysis;
pub mod check;
mod lines;
mod model;
mod page;
mod running_totals;
mod text;
mod timeline;
mod trace;
mod units;
mod waste;

pub use analysis::Analysis;
pub use model::*;
pub use ompzc_loader::symbols::{demangled, kernel_source};
pub use page::page;
pub use running_totals::{KernelId, RunningTotals, VariableId};
pub use text::{ROWS_SHOWN, printable, text};
pub use timeline::Timeline;
pub use trace::{FORMAT, TraceError};
pub use units::duration;
