//! Tells the user what the runtime decided: the log, the trace, the summary, the profile and
//! `LIBOMPTARGET_INFO`. It also knows whether the checker or an OMPT tool is watching.
//!
//! With all of them off, an event costs one relaxed load and is never built.
#![forbid(unsafe_code)]

mod info;
mod log;
mod output;
mod profile;
mod reasons;
mod summary;
mod trace;

pub use info::dump_table;
pub use output::now;
pub use summary::{Sample, Tally};

use crate::device::Identity;
use crate::mapping::{MapItem, Step, Transfer};
use crate::policy::Decision;
use crate::pool::Statistics;
use crate::settings::Settings;
use crate::source::Site;
use crate::{check, ompt};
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

/// A stretch of time on the scale of [`now`].
#[derive(Clone, Copy)]
pub struct Interval {
    pub start: u64,
    pub nanoseconds: u64,
    /// The device's own clock measured it.
    pub on_device: bool,
}

/// What a queue has carried out.
pub enum Work {
    Transfer { transfer: Transfer, digest: Option<u64> },
    Kernel(String),
}

pub enum Event<'a> {
    Device { device: &'a Identity, decision: &'a Decision },
    Image { device: &'a Identity, library: &'a str, kind: ImageKind },
    Construct { origin: Origin, construct: Construct, items: &'a [MapItem] },
    Step { origin: Origin, step: &'a Step },
    Launch { origin: Origin, kernel: &'a str, image: ImageKind, geometry: Geometry },
    Done { origin: Origin, work: &'a Work, interval: Interval },
    Left { origin: Origin, construct: Construct, interval: Interval },
    Pool { device: &'a Identity, statistics: Statistics },
    Error { message: &'a str },
    End,
}

const LOG: u32 = 1 << 0;
const TRACE: u32 = 1 << 1;
const INFO: u32 = 1 << 2;
const PROFILE: u32 = 1 << 3;
const TOOL: u32 = 1 << 4;
const CHECK: u32 = 1 << 5;
/// It counts in the lanes, and needs none of the frequent events.
const SUMMARY: u32 = 1 << 6;
static OBSERVERS: AtomicU32 = AtomicU32::new(0);
/// The process that started the observers. A forked child leaves their last words to it.
static OWNER: AtomicU32 = AtomicU32::new(0);

#[inline]
fn is_on(observers: u32) -> bool {
    OBSERVERS.load(Ordering::Relaxed) & observers != 0
}

pub fn start(settings: &Settings) {
    settings.log.iter().cloned().for_each(log::start);
    let granularity = settings.profile_granularity_us;
    let started = [
        (LOG, settings.log.is_some()),
        (TRACE, settings.trace.as_deref().is_some_and(trace::start)),
        (PROFILE, settings.profile.as_deref().is_some_and(|it| profile::start(it, granularity))),
        (CHECK, settings.check.as_deref().is_some_and(check::start)),
        (SUMMARY, settings.summary),
    ];
    let observers = started.iter().filter(|it| it.1).map(|it| it.0).sum();
    OBSERVERS.fetch_or(observers, Ordering::Relaxed);
    OWNER.store(std::process::id(), Ordering::Relaxed);
    set_info_bits(settings.info);
}

pub fn stop() {
    OBSERVERS.store(0, Ordering::Relaxed);
}

pub fn set_info_bits(bits: u32) {
    info::set_bits(bits);
    match bits {
        0 => OBSERVERS.fetch_and(!INFO, Ordering::Relaxed),
        _ => OBSERVERS.fetch_or(INFO, Ordering::Relaxed),
    };
}

/// Whether anything wants each step of each construct.
#[inline]
pub fn is_active() -> bool {
    is_on(!SUMMARY)
}

#[inline]
pub fn is_summarising() -> bool {
    is_on(SUMMARY)
}

#[inline]
pub fn is_checking() -> bool {
    is_on(CHECK)
}

#[inline]
pub fn has_tool() -> bool {
    is_on(TOOL)
}

pub fn admit_tool() {
    OBSERVERS.fetch_or(TOOL, Ordering::Relaxed);
}

/// Whether each step has to end before the next begins.
#[inline]
pub fn is_stepwise() -> bool {
    is_on(CHECK | TOOL)
}

pub fn wants_all_work() -> bool {
    is_on(TRACE | PROFILE | TOOL)
}

pub fn wants_digests() -> bool {
    is_on(TRACE)
}

pub fn new_tally() -> Option<Tally> {
    is_summarising().then(Tally::new)
}

/// Whether any observer has something to do at exit.
pub fn awaits_end() -> bool {
    is_on(!(INFO | TOOL)) && OWNER.load(Ordering::Relaxed) == std::process::id()
}

pub fn end() {
    announce(&Event::End);
    if is_checking() {
        check::end();
    }
}

/// Reports the start of a construct. If that is observed, returns the time for [`leave`].
#[inline]
pub fn enter(origin: Origin, construct: Construct, items: &[MapItem]) -> Option<u64> {
    is_active().then(|| report_entry(origin, construct, items))
}

#[cold]
fn report_entry(origin: Origin, construct: Construct, items: &[MapItem]) -> u64 {
    announce(&Event::Construct { origin, construct, items });
    ompt::begin_construct(origin.device, construct);
    now()
}

#[cold]
pub fn leave(origin: Origin, construct: Construct, start: u64) {
    let interval = Interval { start, nanoseconds: now() - start, on_device: false };
    announce(&Event::Left { origin, construct, interval });
    ompt::end_construct(origin.device, construct);
}

/// Whether `LIBOMPTARGET_INFO` asks for the table after each construct.
#[inline]
pub fn wants_table_dumps() -> bool {
    is_active() && info::wants_dumps()
}

#[inline]
pub fn emit<'a>(event: impl FnOnce() -> Event<'a>) {
    if is_active() {
        announce(&event());
    }
}

/// For an event that is rare, and so goes to the summary too.
#[cold]
pub fn announce(event: &Event<'_>) {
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
    if observers & PROFILE != 0 {
        profile::record(event);
    }
    if observers & SUMMARY != 0 {
        summary::record(event);
    }
}
