//! Hands each checkpoint to the shadows of its device.

use super::findings::{abandon, send, tell};
use super::shadows::Shadows;
use crate::base::error::Result;
use crate::base::stderr;
use crate::trace::event::{Checkpoint, Event, Memories, Origin};
use crate::trace::observer::{Needs, Observer};
use ompzc_report::check::Message;
use parking_lot::Mutex;
use std::collections::BTreeMap;

static DEVICES: Mutex<BTreeMap<u32, Shadows>> = Mutex::new(BTreeMap::new());

pub struct Checker;

impl Observer for Checker {
    fn needs(&self) -> Needs {
        Needs::STEPS | Needs::CHECKPOINTS | Needs::END
    }

    fn record(&self, event: &Event<'_>) {
        match *event {
            Event::Unloaded { device, extent } => {
                DEVICES.lock().entry(device.number).and_modify(|shadows| shadows.forget(extent));
            }
            Event::End { unified } => end(unified),
            _ => {}
        }
    }

    fn inspect(
        &self,
        origin: Origin,
        at: Checkpoint<'_>,
        memories: &mut dyn Memories,
    ) -> Result<()> {
        let (mut devices, number, location) =
            (DEVICES.lock(), origin.device.number, origin.location);
        let shadows = devices.entry(number).or_insert_with(|| Shadows::new(number));
        shadows.note_writers(memories)?;
        match at {
            Checkpoint::BeforeSteps(plan, construct, lifetime) => {
                shadows.before(plan, lifetime, (location, construct), memories)
            }
            Checkpoint::AfterSteps(plan, construct) => {
                shadows.after(plan, (location, construct), memories)
            }
            Checkpoint::BeforeLaunch(items, translations) => {
                shadows.launch(items, translations, location, memories)
            }
            Checkpoint::Exit => {
                if let Err(cause) = shadows.inspect_leftovers(memories) {
                    stderr::warn(&format!("cannot check what is still mapped: {cause}"));
                    abandon();
                }
                Ok(())
            }
        }
    }
}

fn end(unified: bool) {
    let mut launches = 0;
    for shadows in DEVICES.lock().values_mut() {
        shadows.take_leftovers().for_each(tell);
        launches += shadows.launches;
    }
    if unified {
        send(&Message::Unified);
    }
    send(&Message::End { launches });
}
