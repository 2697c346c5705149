//! `OMPZC_SUMMARY`: counters for each source line, printed at exit.
//!
//! A warm construct takes about as long as a few readings of the clock. So each queue counts in rows
//! of its own, found by the addresses of the compiler's strings, and short work is timed by sampling.

use super::event::{Event, Interval};
use super::observer::{Needs, Observer};
use super::reasons;
use ompzc_plugin_api::{Direction, Layout};

use crate::base::source::{Location, Name};
use crate::base::stderr::print_line;
use crate::mapping::{StorageReason, Transfer, TransferReason};
use hashbrown::HashMap;
use ompzc_report::{self as report, RunningTotals};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

/// A row's first uses are all timed.
const ALWAYS_TIMED_USES: u64 = 100;
/// So is any copy of this size.
const ALWAYS_TIMED_BYTES: u64 = 64 << 10;
/// Timing costs a few percent of work that lasts this long, by the host's clock and the device's.
const SHORT_ON_HOST_NS: u64 = 5_000;
const SHORT_ON_DEVICE_NS: u64 = 500_000;
/// Short work is timed once in 1 to this many uses. The gaps vary, so that no pattern is missed.
const LONGEST_GAP: u64 = 128;
const RECENT_BITS: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Launch,
    Elision,
    Copy { direction: Direction, reason: TransferReason, storage_reason: Option<StorageReason> },
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Label {
    kind: Kind,
    name: Option<String>,
    location: Option<String>,
}

/// Only one queue changes it, so it needs no locked instruction. The exiting thread reads it.
#[derive(Default)]
struct Counter(AtomicU64);

impl Counter {
    #[inline]
    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    #[inline]
    fn set(&self, value: u64) {
        self.0.store(value, Ordering::Relaxed);
    }

    #[inline]
    fn add(&self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }
}

#[derive(Default)]
#[repr(align(64))]
struct Row {
    uses: Counter,
    bytes: Counter,
    nanoseconds: Counter,
    /// The uses that `nanoseconds` stands for.
    uses_timed: Counter,
    next_timed_use: Counter,
    /// Those of the launches that were timed.
    layouts: Mutex<report::Layouts>,
}

/// One use of a row, and the number of uses that its time stands for.
#[derive(Clone, Copy)]
pub struct Sample {
    row: &'static Row,
    weight: u64,
    /// Whether the next gap depends on how long this use takes.
    sets_gap: bool,
}

impl Sample {
    #[inline]
    fn if_due(row: &'static Row) -> Option<Self> {
        row.uses.add(1);
        (row.uses.get() >= row.next_timed_use.get()).then(|| {
            let weight = row.uses.get() - row.uses_timed.get();
            row.uses_timed.set(row.uses.get());
            Self { row, weight, sets_gap: true }
        })
    }

    pub fn record_layout(self, Layout { shape, teams, threads }: Layout) {
        self.row.layouts.lock().add(shape, teams, threads);
    }

    /// With `exact`, the next use is timed too.
    pub fn record(self, interval: Interval, exact: bool) {
        let Self { row, weight, sets_gap } = self;
        row.nanoseconds.add(interval.nanoseconds.saturating_mul(weight));
        let short = if interval.on_device { SHORT_ON_DEVICE_NS } else { SHORT_ON_HOST_NS };
        if sets_gap && !exact && interval.nanoseconds < short && row.uses.get() >= ALWAYS_TIMED_USES
        {
            let gap = 1 + (scramble(interval.start) >> 32) % LONGEST_GAP;
            row.next_timed_use.set(row.uses.get() + gap);
        }
    }
}

#[inline]
fn scramble(value: u64) -> u64 {
    value.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    name: u64,
    location: u64,
    /// The packed [`Kind`], and [`GENERATION`].
    rest: u64,
}

impl Key {
    #[inline]
    fn new(name: u64, location: Location, kind: u32) -> Self {
        Self {
            name,
            location: location.address().0,
            rest: GENERATION.load(Ordering::Relaxed) << 32 | u64::from(kind),
        }
    }
}

/// One queue's rows. Queues are reused and never dropped, and so are these.
pub struct Counters {
    recent: [Option<(Key, &'static Row)>; 1 << RECENT_BITS],
    by_key: HashMap<Key, &'static Row>,
    by_label: HashMap<Label, &'static Row>,
    generation: u64,
}

/// Counts changes to the libraries, since a later one may have other strings at the same addresses.
static GENERATION: AtomicU64 = AtomicU64::new(0);
static ROWS: Mutex<Vec<(Label, &'static Row)>> = Mutex::new(Vec::new());
static TOTALS: Mutex<Option<RunningTotals>> = Mutex::new(None);

impl Counters {
    pub fn new() -> Self {
        let (by_key, by_label) = Default::default();
        Self { recent: [None; 1 << RECENT_BITS], by_key, by_label, generation: 0 }
    }

    /// Returns a sample if the transfer is to be timed.
    #[inline]
    pub fn count_transfer(&mut self, location: Location, transfer: &Transfer) -> Option<Sample> {
        let &Transfer { direction, reason, storage_reason, elided, name, host, .. } = transfer;
        if elided {
            self.count_elision(location, name, host.bytes());
            return None;
        }
        let large = host.bytes() >= ALWAYS_TIMED_BYTES;
        let storage = storage_reason.map_or(u8::MAX, |it| it as u8);
        let flags = 2 | u8::from(large);
        let kind = u32::from_le_bytes([flags, direction as u8, reason as u8, storage]);
        let row = self.row(Key::new(name.address().0, location, kind), || Label {
            kind: Kind::Copy { direction, reason, storage_reason },
            name: name.expression(),
            location: location.file_line(),
        });
        row.bytes.add(host.bytes());
        if !large {
            return Sample::if_due(row);
        }
        row.uses.add(1);
        row.uses_timed.add(1);
        Some(Sample { row, weight: 1, sets_gap: false })
    }

    #[inline]
    fn count_elision(&mut self, location: Location, name: Name, bytes: u64) {
        let label = move || Label {
            kind: Kind::Elision,
            name: name.expression(),
            location: location.file_line(),
        };
        let row = self.row(Key::new(name.address().0, location, 1), label);
        row.uses.add(1);
        row.bytes.add(bytes);
    }

    #[inline]
    pub fn count_launch(&mut self, location: Location, kernel: &str) -> Option<Sample> {
        let label = || Label {
            kind: Kind::Launch,
            name: Some(kernel.into()),
            location: location.file_line(),
        };
        Sample::if_due(self.row(Key::new(kernel.as_ptr() as u64, location, 0), label))
    }

    #[inline]
    fn row(&mut self, key: Key, label: impl FnOnce() -> Label) -> &'static Row {
        let hash = scramble(key.name ^ key.location.rotate_left(20) ^ key.rest.rotate_left(32));
        let slot = (hash >> (u64::BITS - RECENT_BITS)) as usize;
        match self.recent[slot] {
            Some((known, row)) if known == key => row,
            _ => self.find(slot, key, label),
        }
    }

    #[cold]
    fn find(&mut self, slot: usize, key: Key, label: impl FnOnce() -> Label) -> &'static Row {
        if std::mem::replace(&mut self.generation, key.rest >> 32) != self.generation {
            self.by_key.clear();
        }
        let row = *self.by_key.entry(key).or_insert_with(|| {
            *self.by_label.entry(label()).or_insert_with_key(|label| {
                let row = &*Box::leak(Box::default());
                ROWS.lock().push((label.clone(), row));
                row
            })
        });
        self.recent[slot] = Some((key, row));
        row
    }
}

pub struct Summary;

impl Observer for Summary {
    fn needs(&self) -> Needs {
        Needs::COUNTS | Needs::END
    }

    fn record(&self, event: &Event<'_>) {
        match *event {
            Event::Device { device, zero_copy, reason } => {
                TOTALS.lock().get_or_insert_default().add_device(report::Device {
                    device: device.number,
                    name: device.info.name.clone(),
                    plugin: device.plugin.clone(),
                    memory: device.info.memory.clone(),
                    zero_copy,
                    reason: reason.into(),
                });
            }
            Event::Pool { device, statistics } => {
                TOTALS.lock().get_or_insert_default().add_pool(report::Pool {
                    device: device.number,
                    allocations: statistics.allocations,
                    driver_allocations: statistics.driver_allocations,
                    evictions: statistics.evictions,
                    peak_live_bytes: statistics.peak_live_bytes,
                    peak_held_bytes: statistics.peak_held_bytes,
                });
            }
            Event::Build { kernel, cached, nanoseconds, .. } => {
                TOTALS.lock().get_or_insert_default().add_build(kernel, cached, nanoseconds);
            }
            Event::Chore { chore, nanoseconds } => {
                TOTALS.lock().get_or_insert_default().add_chore(chore, nanoseconds);
            }
            Event::LibrariesChanged => _ = GENERATION.fetch_add(1, Ordering::Relaxed),
            Event::End { .. } => print(),
            _ => {}
        }
    }
}

fn print() {
    let mut totals = TOTALS.lock().take().unwrap_or_default();
    for (Label { kind, name, location }, row) in ROWS.lock().iter() {
        let (name, location) = (name.as_deref(), location.as_deref());
        let (uses, bytes) = (row.uses.get(), row.bytes.get());
        // The uses since the last sample count as average ones.
        let share = uses as f64 / row.uses_timed.get().max(1) as f64;
        let nanoseconds = (row.nanoseconds.get() as f64 * share) as u64;
        match *kind {
            Kind::Launch => {
                let kernel = totals.kernel(name.unwrap_or_default(), location);
                totals.add_launches(kernel, uses, nanoseconds);
                totals.layouts(kernel).absorb(&row.layouts.lock());
            }
            Kind::Elision => {
                let variable = totals.variable(name, location);
                totals.add_elisions(variable, uses, bytes);
            }
            Kind::Copy { direction, reason, storage_reason } => {
                let variable = totals.variable(name, location);
                let direction = match direction {
                    Direction::HostToDevice => report::Direction::ToDevice,
                    Direction::DeviceToHost => report::Direction::ToHost,
                    Direction::WithinDevice => report::Direction::WithinDevice,
                };
                totals.add_copies(
                    variable,
                    direction,
                    &reasons::transfer_for(reason, storage_reason),
                    uses,
                    bytes,
                );
                totals.add_copy_time(variable, nanoseconds);
            }
        }
    }
    let rank = crate::os::mpi::rank().map(|rank| format!(" of rank {rank}")).unwrap_or_default();
    let heading = format!("ompzc summary{rank}");
    print_line(&report::text(&totals.into_report(), &heading, report::ROWS_SHOWN));
}
