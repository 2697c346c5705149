//! `LIBOMPTARGET_INFO`, with the bits, prefix and keywords that users' scripts look for.

use super::event::{Event, Origin};
use super::observer::{self, Needs, Observer};
use crate::base::source::{Location, Name};
use crate::base::stderr::print_line;
use crate::mapping::{Construct, MapFlags, MapItem, Mapping, Role, Step, Storage};
use ompzc_plugin_api::Direction;
use std::sync::atomic::{AtomicU32, Ordering};

const ARGUMENTS: u32 = 1;
const EXISTING: u32 = 2;
const TABLE: u32 = 4;
const CHANGES: u32 = 8;
const LAUNCHES: u32 = 16;
const COPIES: u32 = 32;
const UNMAPPED: u32 = 64;

static BITS: AtomicU32 = AtomicU32::new(0);

pub fn set_info_bits(bits: u32) {
    BITS.store(bits, Ordering::Relaxed);
    observer::refresh_needs();
}

fn wants(bit: u32) -> bool {
    BITS.load(Ordering::Relaxed) & bit != 0
}

fn say(origin: Origin, text: &str) {
    print_line(&format!("omptarget device {} info: {text}", origin.device.number));
}

fn named(name: Name) -> String {
    name.expression().unwrap_or_else(|| "unknown".to_owned())
}

fn located(location: Location) -> String {
    location.file_line().unwrap_or_else(|| "unknown:0".to_owned())
}

pub struct Info;

impl Observer for Info {
    fn needs(&self) -> Needs {
        let mut needs = Needs::empty();
        needs.set(Needs::STEPS, wants(u32::MAX));
        needs.set(Needs::TABLE_DUMPS, wants(TABLE));
        needs
    }

    fn record(&self, event: &Event<'_>) {
        match *event {
            Event::Construct { origin, construct, items, .. } if wants(ARGUMENTS) => {
                let heading = match construct {
                    Construct::Target => "Entering OpenMP kernel",
                    Construct::EnterData => "Entering OpenMP data region",
                    Construct::ExitData => "Exiting OpenMP data region",
                    Construct::Update => "Updating OpenMP data",
                };
                say(
                    origin,
                    &format!(
                        "{heading} at {} with {} arguments:",
                        located(origin.location),
                        items.len()
                    ),
                );
                items.iter().for_each(|item| say(origin, &argument(item)));
            }
            Event::Step { origin, step } if wants(u32::MAX) => {
                let (bit, text) = describe(step);
                if wants(bit) {
                    say(origin, &format!("{text}, Name={}", named(step.subject().0)));
                }
            }
            Event::Launch { origin, kernel, image, geometry, .. } if wants(LAUNCHES) => {
                let (teams, threads, image) =
                    (geometry.teams.max(0), geometry.threads, image.name());
                let asked =
                    format!("num_teams={teams}, thread_limit={threads} (0 is the device's choice)");
                say(origin, &format!("Launching kernel {kernel} from the {image} image, {asked}"));
            }
            _ => {}
        }
    }
}

fn argument(item: &MapItem) -> String {
    let kind = match (item.role, item.has(MapFlags::TO), item.has(MapFlags::FROM)) {
        (Role::Attach | Role::Capture, ..) => "attach",
        (Role::Literal | Role::PrivatePointer, ..) | (Role::Private, true, _) => "firstprivate",
        (Role::Private, ..) => "private",
        (_, true, true) => "tofrom",
        (_, true, false) => "to",
        (_, false, true) => "from",
        _ if item.range.is_empty() => "use_address",
        _ => "alloc",
    };
    let implicit = if item.has(MapFlags::IMPLICIT) { " (implicit)" } else { "" };
    format!("{kind}({})[{}]{implicit}", named(item.name), item.range.bytes())
}

fn dynamic_count(entry: &Mapping) -> String {
    entry.references().map_or("INF".to_owned(), |_| entry.dynamic_count.to_string())
}

fn describe(step: &Step) -> (u32, String) {
    let fields = |entry: &Mapping| {
        let (host, bytes, device) = (entry.host.begin, entry.host.bytes(), entry.device);
        let (dynamic, hold) = (dynamic_count(entry), entry.hold_count);
        format!(
            "HstPtrBegin={host}, TgtPtrBegin={device}, Size={bytes}, DynRefCount={dynamic}, HoldRefCount={hold}"
        )
    };
    match step {
        Step::Mapped { entry, new: true, .. } if entry.storage == Storage::Shared => {
            let (host, bytes) = (entry.host.begin, entry.host.bytes());
            (CHANGES, format!("Return HstPtrBegin {host} Size={bytes} for unified shared memory"))
        }
        Step::Mapped { entry, new: true, .. } => {
            (CHANGES, format!("Creating new map entry with {}", fields(entry)))
        }
        Step::Mapped { entry, .. } | Step::Unmapped { entry, last: false, .. } => {
            (EXISTING, format!("Mapping exists with {}", fields(entry)))
        }
        Step::Unmapped { entry, .. } => {
            (CHANGES, format!("Removing map entry with {}", fields(entry)))
        }
        Step::Transfer(transfer) => {
            let direction = match transfer.direction {
                Direction::HostToDevice => "host to device",
                Direction::DeviceToHost => "device to host",
                Direction::WithinDevice => "device to device",
            };
            let (host, device, bytes) =
                (transfer.host.begin, transfer.device, transfer.host.bytes());
            let bit = if transfer.elided { 0 } else { COPIES };
            (
                bit,
                format!(
                    "Copying data from {direction}, HstPtr={host}, TgtPtr={device}, Size={bytes}"
                ),
            )
        }
        Step::Attach { pointer, value, .. } => {
            (CHANGES, format!("Attaching pointer HstPtr={pointer} to TgtPtr={value}"))
        }
        Step::Skipped { range, .. } => (
            UNMAPPED,
            format!("No device counterpart for HstPtr={}, Size={}", range.begin, range.bytes()),
        ),
    }
}

pub fn dump_table(origin: Origin, mappings: &[Mapping]) {
    let when =
        origin.location.file_line().map(|it| format!(" after block at {it}")).unwrap_or_default();
    if mappings.is_empty() {
        return say(origin, &format!("OpenMP Host-Device pointer mappings table empty{when}"));
    }
    say(origin, &format!("OpenMP Host-Device pointer mappings{when}:"));
    let row = |[host, device, bytes, dynamic, hold, storage, name]: [&str; 7]| {
        let counts = format!("{dynamic:<11} {hold:<12}");
        say(origin, &format!("{host:<18} {device:<18} {bytes:<12} {counts} {storage:<8} {name}"));
    };
    row([
        "Host Ptr",
        "Target Ptr",
        "Size (B)",
        "DynRefCount",
        "HoldRefCount",
        "Storage",
        "Declaration",
    ]);
    for entry in mappings {
        let at = entry.location.file_line().map(|it| format!(" at {it}")).unwrap_or_default();
        row([
            &entry.host.begin.to_string(),
            &entry.device.to_string(),
            &entry.host.bytes().to_string(),
            &dynamic_count(entry),
            &entry.hold_count.to_string(),
            entry.storage.name(),
            &(named(entry.name) + &at),
        ]);
    }
}
