//! What observers are told.

use crate::base::address::{DeviceAddr, HostAddr, HostRange};
use crate::base::description::DeviceDescription;
use crate::base::error::Result;
use crate::base::source::Location;
use crate::mapping::{Construct, MapItem, Plan, Step, Transfer, Translation};
use crate::pool::Statistics;
use ompzc_plugin_api::{Direction, Geometry, ImageKind, Layout, MemoryKind};
use ompzc_report::Chore;

/// The device and source line that an event belongs to.
#[derive(Clone, Copy)]
pub struct Origin {
    pub device: &'static DeviceDescription,
    pub location: Location,
}

/// A stretch of time on the scale of `now`.
#[derive(Clone, Copy)]
pub struct Interval {
    pub start: u64,
    pub nanoseconds: u64,
    /// The device's own clock measured it.
    pub on_device: bool,
    /// The number of the host thread that began the work.
    pub thread: u32,
}

/// What a queue has been timed doing.
pub enum Work {
    Transfer { transfer: Transfer, digest: Option<u64> },
    Kernel(String),
}

/// One command to a device.
#[derive(Clone, Copy)]
pub enum Operation {
    /// `host` is as in a [`Transfer`].
    Copy { direction: Direction, host: HostRange, device: DeviceAddr },
    /// `teams` is -1 without a `teams` construct.
    Kernel { teams: i32 },
}

#[rustfmt::skip]
pub enum Event<'a> {
    Device { device: &'a DeviceDescription, zero_copy: bool, reason: &'a str },
    /// A library has been registered or unregistered.
    LibrariesChanged,
    /// `module` tells one library's image from another's.
    Loading { device: &'a DeviceDescription, image: &'a [u8], module: HostAddr },
    Loaded { device: &'a DeviceDescription, library: &'a str, kind: ImageKind },
    Unloaded { device: &'a DeviceDescription, extent: HostRange },

    Construct { origin: Origin, construct: Construct, nowait: bool, items: &'a [MapItem] },
    Step { origin: Origin, step: &'a Step },
    Launch { origin: Origin, kernel: &'a str, image: ImageKind, geometry: Geometry, layout: Option<Layout> },
    /// The thread has just waited this long for a kernel's code. `cached` if no compiler had to run.
    /// It comes whenever an observer needs `STEPS` or `COUNTS`.
    Build { origin: Origin, kernel: &'a str, cached: bool, nanoseconds: u64 },
    /// The thread has just spent this long on it. It comes if one needs `TIMES` or `COUNTS`.
    Chore { chore: Chore, nanoseconds: u64 },
    Fill { origin: Origin, at: DeviceAddr, bytes: u64 },
    /// This and `Ended` come only while an observer needs waits.
    Started { origin: Origin, operation: Operation },
    Ended { origin: Origin, operation: Operation },
    Timed { origin: Origin, work: &'a Work, interval: Interval },
    /// `start` is when the construct began.
    Left { origin: Origin, construct: Construct, start: u64 },

    /// Memory that has no entry. `host` starts at null unless it is a private item's.
    Allocated { device: &'a DeviceDescription, kind: MemoryKind, host: HostRange, at: DeviceAddr },
    Freed { device: &'a DeviceDescription, at: DeviceAddr },

    Pool { device: &'a DeviceDescription, statistics: Statistics },
    Error { message: &'a str },
    /// After the program's last destructor. `unified` is `requires unified_shared_memory`.
    End { unified: bool },
}

/// A moment at which a device is idle, and an observer may look at both memories.
#[derive(Clone, Copy)]
pub enum Checkpoint<'a> {
    BeforeSteps(&'a Plan, Construct, Lifetime),
    AfterSteps(&'a Plan, Construct),
    BeforeLaunch(&'a [MapItem], &'a [Option<Translation>]),
    /// The program is exiting, and the driver still works.
    Exit,
}

/// What the host can do to the mappings that a construct makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    /// Nothing: they end with the region that it waits for.
    HostWaits,
    Open,
}

/// The host's memory and one device's. The addresses must be those of live entries.
pub trait Memories {
    /// `None` if the program has given the memory back.
    fn host<'a>(&self, range: HostRange) -> Option<&'a [u8]>;
    fn read_device(&mut self, at: DeviceAddr, into: &mut [u8]) -> Result<()>;
    fn write_device(&mut self, at: DeviceAddr, from: &[u8]) -> Result<()>;
}
