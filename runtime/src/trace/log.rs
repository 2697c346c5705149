//! `OMPZC_LOG`: readable lines on stderr.

use super::event::{Event, Origin};
use super::observer::{Needs, Observer};
use super::reasons;

use crate::base::stderr::print_line;
use crate::mapping::{SkipReason, Step};
use std::fmt::Debug;
use tracing::field::Field;
use tracing::{Subscriber, debug, info, warn};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

pub fn start(filter: Targets) {
    // This library has its own copy of the default, apart from any that a Rust program sets.
    let _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(Lines).with(filter),
    );
}

/// The stock formatter keeps a thread-local buffer, and panics when an exit handler logs.
struct Lines;

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let mut line = format!("{:5} {}:", event.metadata().level(), event.metadata().target());
        event.record(&mut |_: &Field, message: &dyn Debug| line += &format!(" {message:?}"));
        print_line(&line);
    }
}

/// `device 0, a.c:12`.
fn place(origin: Origin) -> String {
    let location = origin.location.file_line().map(|it| format!(", {it}")).unwrap_or_default();
    format!("device {}{location}", origin.device.number)
}

pub struct Log;

impl Observer for Log {
    fn needs(&self) -> Needs {
        Needs::STEPS | Needs::END
    }

    fn record(&self, event: &Event<'_>) {
        match *event {
            Event::Device { device, zero_copy, reason } => info!(
                target: "ompzc::device",
                "device {}: {} ({} plugin, {} memory); zero-copy is {}: {}",
                device.number,
                device.info.name,
                device.plugin,
                device.info.memory,
                if zero_copy { "on" } else { "off" },
                reason,
            ),
            Event::Loaded { device, library, kind } => info!(
                target: "ompzc::image",
                "device {}: loaded the {} image of {library}", device.number, kind.name(),
            ),
            Event::Construct { origin, construct, items, .. } => debug!(
                target: "ompzc::map",
                "{}: {} with {} items", place(origin), construct.name(), items.len(),
            ),
            Event::Step { origin, step } => record_step(origin, step),
            Event::Launch { origin, kernel, image, .. } => info!(
                target: "ompzc::launch",
                "{}: {kernel} runs from the {} image", place(origin), image.name(),
            ),
            Event::Build { origin, kernel, cached, nanoseconds } => info!(
                target: "ompzc::build",
                "{}: {kernel} was {} in {:.1} ms",
                place(origin),
                if cached { "loaded from the cache" } else { "compiled" },
                nanoseconds as f64 / 1e6,
            ),
            Event::Pool { device, statistics } => info!(
                target: "ompzc::pool",
                "device {}: {} allocations, {} from the driver; at most {} bytes in use and {} held",
                device.number,
                statistics.allocations,
                statistics.driver_allocations,
                statistics.peak_live_bytes,
                statistics.peak_held_bytes,
            ),
            Event::Fill { origin, at, bytes } => info!(
                target: "ompzc::transfer",
                "{}: {bytes} bytes at {at} are filled", place(origin),
            ),
            _ => {}
        }
    }
}

fn record_step(origin: Origin, step: &Step) {
    let subject = || {
        let (name, range) = step.subject();
        format!("{}: {name} ({range})", place(origin))
    };
    match step {
        Step::Mapped { entry, new, .. } => {
            let line = || {
                let (storage, why) = (entry.storage.name(), reasons::mapped(entry, *new));
                format!("{} is mapped as {storage}: {why}", subject())
            };
            match new {
                true => info!(target: "ompzc::map", "{}", line()),
                false => debug!(target: "ompzc::map", "{}", line()),
            }
        }
        Step::Unmapped { last, .. } => {
            let outcome = if *last { "is unmapped" } else { "stays mapped" };
            debug!(target: "ompzc::map", "{} {outcome}", subject());
        }
        Step::Transfer(transfer) => info!(
            target: "ompzc::transfer",
            "{} {} {}: {}",
            subject(),
            if transfer.elided { "needs no copy" } else { "is copied" },
            reasons::goal(transfer.direction),
            reasons::transfer(transfer),
        ),
        Step::Attach { value, how, .. } => debug!(
            target: "ompzc::map",
            "{} is attached to {value}: {}", subject(), reasons::attachment(*how),
        ),
        Step::Skipped { reason, .. } => {
            let line = || format!("{} is left alone: {}", subject(), reasons::skip(*reason));
            match reason {
                SkipReason::UnmappedPointer => debug!(target: "ompzc::map", "{}", line()),
                _ => warn!(target: "ompzc::map", "{}", line()),
            }
        }
    }
}
