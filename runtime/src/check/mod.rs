//! `OMPZC_CHECK`, the runtime's half of `ompzc check`: finds where sharing would be observable.
//!
//! The program runs with copies. For each mapping the checker keeps the bytes that both sides last
//! agreed on, so comparing all three tells which side has written since. With one shared instance,
//! each side would have seen the other's writes at once.
#![forbid(unsafe_code)]

mod compare;
mod shadow;
mod shadows;

pub use shadows::Shadows;

use crate::address::{DeviceAddr, HostRange};
use crate::device::Identity;
use crate::error::{self, Result};
use crate::{observe, platform, process, registry};
use hashbrown::HashSet;
use ompzc_report::check::{Hazard, Message, Place};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Once;

/// The host's memory and one device's.
pub trait Memories {
    /// `None` if the program has given the memory back.
    fn host<'a>(&self, range: HostRange) -> Option<&'a [u8]>;
    fn read_device(&mut self, at: DeviceAddr, into: &mut [u8]) -> Result<()>;
    fn write_device(&mut self, at: DeviceAddr, from: &[u8]) -> Result<()>;
}

/// What the host can do to the mappings that a construct makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    /// Nothing: they end with the region that it waits for. Its own bytes serve as the snapshot.
    HostWaits,
    Open,
}

struct Log {
    file: File,
    /// A hazard in a loop is told once.
    told: HashSet<Place>,
}

static LOG: Mutex<Option<Log>> = Mutex::new(None);
/// Locked after a device's state, and before [`LOG`].
static DEVICES: Mutex<BTreeMap<u32, Shadows>> = Mutex::new(BTreeMap::new());

/// Returns whether the file is open.
pub fn start(path: &Path) -> bool {
    match File::options().create(true).append(true).open(path) {
        Ok(file) => *LOG.lock() = Some(Log { file, told: HashSet::new() }),
        Err(cause) => error::warn(&format!("OMPZC_CHECK: cannot open {}: {cause}", path.display())),
    }
    send(&Message::Start);
    LOG.lock().is_some()
}

/// In one write, so that processes can share the file. After a failure the `end` is missing, which
/// keeps the run from passing as clean.
fn send(message: &Message) {
    let mut slot = LOG.lock();
    let Some(log) = &mut *slot else { return };
    let line = serde_json::to_string(message).unwrap_or_default() + "\n";
    if let Err(cause) = log.file.write_all(line.as_bytes()) {
        error::warn(&format!("OMPZC_CHECK: cannot write a finding: {cause}"));
        *slot = None;
    }
}

fn tell(hazard: Hazard) {
    if LOG.lock().as_mut().is_some_and(|log| log.told.insert(hazard.place())) {
        send(&Message::Hazard(hazard));
    }
}

pub fn with_shadows<T>(device: &Identity, work: impl FnOnce(&mut Shadows) -> T) -> T {
    // Registered after the driver was loaded, so it runs before the driver's own handlers.
    static LEFTOVERS: Once = Once::new();
    LEFTOVERS.call_once(|| process::at_exit(inspect_leftovers));
    work(DEVICES.lock().entry(device.number).or_insert_with(|| Shadows::new(device.number)))
}

extern "C" fn inspect_leftovers() {
    // A forked child inherits the handler, and is not checked.
    for device in platform::open_devices().filter(|_| observe::is_checking()) {
        if let Err(cause) = device.check_leftovers() {
            error::warn(&format!("cannot check what is still mapped: {cause}"));
            *LOG.lock() = None;
        }
    }
}

/// Forgets the variables of a library that has been closed.
pub fn forget(device: &Identity, extent: HostRange) {
    if let Some(shadows) = DEVICES.lock().get_mut(&device.number) {
        shadows.forget(extent);
    }
}

/// After the program's last destructor.
pub fn end() {
    let mut launches = 0;
    for shadows in DEVICES.lock().values_mut() {
        shadows.take_leftovers().for_each(tell);
        launches += shadows.launches;
    }
    if registry::libraries().iter().any(|library| library.offer.unified) {
        send(&Message::Unified);
    }
    send(&Message::End { launches });
}
