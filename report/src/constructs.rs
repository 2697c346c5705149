//! Tells which directive stands at a source line, from the events that it has had.

use crate::Construct;
use hashbrown::HashMap;

#[derive(Default, Clone, Copy)]
pub struct Seen {
    pub launch: bool,
    pub map: bool,
    pub unmap: bool,
}

#[derive(Default)]
pub struct Constructs(HashMap<String, Seen>);

impl Constructs {
    pub fn note(&mut self, location: Option<&str>, mark: impl FnOnce(&mut Seen)) {
        if let Some(location) = location {
            mark(self.0.entry_ref(location).or_default());
        }
    }

    /// For a line that has had a transfer.
    pub fn at(&self, location: Option<&str>) -> Option<Construct> {
        Some(match self.0.get(location?).copied().unwrap_or_default() {
            Seen { launch: true, .. } => Construct::Target,
            Seen { map: true, unmap: true, .. } => Construct::TargetData,
            Seen { map: true, .. } => Construct::EnterData,
            Seen { unmap: true, .. } => Construct::ExitData,
            _ => Construct::Update,
        })
    }
}
