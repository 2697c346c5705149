//! What holds for all items of a construct, and how an item can break OpenMP's rules.

use super::entry::Mapping;
use crate::base::address::HostRange;
use crate::base::error::Fault;
use crate::base::source::{Location, Name};

#[derive(Debug, Clone, Copy, Default)]
pub struct Rules<'a> {
    pub location: Location,
    /// The program `requires unified_shared_memory`, so `close` asks for a copy.
    pub unified: bool,
    /// Attach pointers even when neither side is new.
    pub always_attach: bool,
    /// For each parameter of the region's kernel: it does not keep that pointer. May be empty.
    pub confined: &'a [bool],
}

#[derive(Debug, thiserror::Error)]
pub enum MapError {
    #[error(
        "{name} ({range}) has the `present` modifier but is not mapped; \
         map it first, as with `target enter data`"
    )]
    NotPresent { name: Name, range: HostRange },
    #[error(
        "{name} ({range}) overlaps {existing} without lying inside it; \
         OpenMP cannot extend a mapping, so map the whole range first"
    )]
    Overlap { name: Name, range: HostRange, existing: Box<Mapping> },
    #[error(
        "{name} is not contiguous, and flang would have the wrong elements copied; \
         map the whole array around this construct, or declare the dummy argument `contiguous`"
    )]
    NotContiguous { name: Name },
}

impl From<MapError> for Fault {
    fn from(error: MapError) -> Self {
        Self::Clause(error.to_string())
    }
}
