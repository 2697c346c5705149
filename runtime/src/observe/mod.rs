//! Tells the user what the runtime decided: the log, the trace and `LIBOMPTARGET_INFO`.
//!
//! With all of them off, an event costs one relaxed load and is never built.
#![forbid(unsafe_code)]

mod info;
mod log;
mod reasons;
mod trace;

pub use info::dump_table;

use crate::device::Identity;
use crate::mapping::{MapItem, Step};
use crate::policy::Decision;
use crate::pool::Statistics;
use crate::settings::Settings;
use crate::source::Site;
use ompzc_plugin_api::{Geometry, ImageKind};
use std::sync::atomic::{AtomicU32, Ordering};

/// The device and source line that an event belongs to.
#[derive(Clone, Copy)]
pub struct Origin {
    pub device: &'static Identity,
    pub site: Site,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Construct {
    Target,
    EnterData,
    ExitData,
    Update,
}

impl Construct {
    pub fn name(self) -> &'static str {
        match self {
            Self::Target => "target",
            Self::EnterData => "enter data",
            Self::ExitData => "exit data",
            Self::Update => "update",
        }
    }
}

pub enum Event<'a> {
    Device { device: &'a Identity, decision: &'a Decision },
    Image { device: &'a Identity, library: &'a str, kind: ImageKind },
    Construct { origin: Origin, construct: Construct, items: &'a [MapItem] },
    Step { origin: Origin, step: &'a Step },
    Launch { origin: Origin, kernel: &'a str, image: ImageKind, geometry: Geometry },
    Pool { device: &'a Identity, statistics: Statistics },
    Error { message: &'a str },
}

const LOG: u32 = 1 << 0;
const TRACE: u32 = 1 << 1;
const INFO: u32 = 1 << 2;
static OBSERVERS: AtomicU32 = AtomicU32::new(0);

pub fn start(settings: &Settings) {
    if let Some(filter) = &settings.log {
        log::start(filter.clone());
        OBSERVERS.fetch_or(LOG, Ordering::Relaxed);
    }
    if settings.trace.as_deref().is_some_and(trace::start) {
        OBSERVERS.fetch_or(TRACE, Ordering::Relaxed);
    }
    set_info_bits(settings.info);
}

pub fn set_info_bits(bits: u32) {
    info::set_bits(bits);
    match bits {
        0 => OBSERVERS.fetch_and(!INFO, Ordering::Relaxed),
        _ => OBSERVERS.fetch_or(INFO, Ordering::Relaxed),
    };
}

#[inline]
pub fn is_active() -> bool {
    OBSERVERS.load(Ordering::Relaxed) != 0
}

/// Whether `LIBOMPTARGET_INFO` asks for the table after each construct.
#[inline]
pub fn wants_table_dumps() -> bool {
    is_active() && info::wants_dumps()
}

#[inline]
pub fn emit<'a>(event: impl FnOnce() -> Event<'a>) {
    if is_active() {
        dispatch(&event());
    }
}

#[cold]
fn dispatch(event: &Event<'_>) {
    let observers = OBSERVERS.load(Ordering::Relaxed);
    if observers & TRACE != 0 {
        trace::record(event);
    }
    if observers & LOG != 0 {
        log::record(event);
    }
    if observers & INFO != 0 {
        info::record(event);
    }
}
