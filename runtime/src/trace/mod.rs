//! Tells observers what the runtime does: the log, the JSON trace, the summary, the profile,
//! `LIBOMPTARGET_INFO`, an OMPT tool and the checker.
//!
//! The layers above emit an [`Event`] and know no observer by name. With none on, a frequent event
//! costs one relaxed load and is never built.
#![deny(unsafe_code)]

mod check;
mod chores;
#[allow(unsafe_code)]
mod digest;
mod event;
mod info;
mod json;
mod log;
mod observer;
#[allow(unsafe_code)]
mod ompt;
mod output;
mod profile;
#[allow(unsafe_code)]
mod profiler;
mod reasons;
mod start;
mod summary;

pub use chores::{account_for, timed};
pub use event::{Checkpoint, Event, Lifetime, Memories, Operation, Origin};
pub use info::{dump_table, set_info_bits};
pub use observer::{Needs, announce, emit, in_callback, inspect, needs};
pub use ompzc_report::Chore;
pub use output::now;
pub use profiler::Profiler;
pub use reasons::goal;
pub use start::{connect_to_tool, start};
