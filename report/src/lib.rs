//! What a run moved, why, and what it cost.
//!
//! The runtime's summary and `ompzc report` both fill a [`Ledger`] and print its [`Report`], so the
//! two cannot disagree. This crate knows the trace format, and nothing of devices or the table.
#![forbid(unsafe_code)]

mod analysis;
pub mod check;
mod ledger;
mod lines;
mod model;
mod page;
mod text;
mod timeline;
mod trace;
mod units;
mod waste;

pub use analysis::Analysis;
pub use ledger::{KernelId, Ledger, VariableId};
pub use model::*;
pub use ompzc_loader::symbols::{demangled, kernel_source};
pub use page::page;
pub use text::{ROWS_SHOWN, printable, text};
pub use timeline::Timeline;
pub use trace::{FORMAT, TraceError};
