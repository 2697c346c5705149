//! The words for each kind of waste, and a remedy for the construct that causes it.

use crate::{Construct, WasteKind};

/// What made a copy.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Occasion {
    /// The start or the end of a mapping.
    Mapping,
    Always,
    Update,
    Other,
}

impl Occasion {
    /// From how the `reason` of a copy starts.
    pub fn of(reason: &str) -> Self {
        match reason.split(';').next() {
            Some("new mapping" | "last reference") => Self::Mapping,
            Some("always modifier") => Self::Always,
            Some("target update") => Self::Update,
            _ => Self::Other,
        }
    }
}

pub fn problem(kind: WasteKind) -> &'static str {
    match kind {
        WasteKind::Remapped => "is mapped again at every step",
        WasteKind::Resent => "is sent again unchanged",
        WasteKind::RoundTrip => {
            "makes a round trip: it goes back to the device just as it came from there"
        }
        WasteKind::ReturnedUnchanged => "is copied back although the device did not change it",
        WasteKind::Unused => "is sent, but no kernel runs before it is replaced or dropped",
    }
}

/// `construct` is `None` without `-g`. No two kinds share a remedy.
pub fn remedy(kind: WasteKind, occasion: Occasion, construct: Option<Construct>) -> &'static str {
    use Construct::{EnterData, ExitData, Target, TargetData};
    use Occasion::{Always, Mapping, Update};
    use WasteKind::{Remapped, Resent, ReturnedUnchanged, RoundTrip, Unused};
    match (kind, occasion, construct) {
        (Remapped, Mapping, Some(TargetData)) => {
            "move this `target data` out of the loop; use `target update` where the host needs the data"
        }
        (Remapped, Mapping, Some(EnterData | ExitData)) => {
            "move the `target enter data` before the loop and the `target exit data` after it; use \
             `target update` where the host needs the data"
        }
        (Remapped, ..) => {
            "map it once, with `target data` around the loop; use `target update` where the host needs it"
        }
        (Resent, Update, _) => {
            "run this `target update to` only after the host has changed the data, unless it resets \
             what a kernel wrote"
        }
        (Resent, Always, _) => "drop `always` from its map, unless that resets what a kernel wrote",
        (Resent, ..) => {
            "send it only after the host has changed it, unless this resets what a kernel wrote"
        }
        (RoundTrip, Update, _) => {
            "take it out of this `target update to`: the device has these values"
        }
        (RoundTrip, Always, _) => "drop `always` from its map: the device has these values",
        (RoundTrip, _, Some(TargetData)) => {
            "leave it on the device: extend this `target data` over the construct that copied it back"
        }
        (RoundTrip, _, Some(EnterData)) => {
            "leave it on the device: move this `target enter data` before the construct that copied \
             it back, and keep it mapped"
        }
        (RoundTrip, ..) => "leave it on the device, with one `target data` around both constructs",
        (ReturnedUnchanged, Update, _) => "take it out of this `target update from`",
        (ReturnedUnchanged, _, Some(ExitData)) => "map it `release` on this `target exit data`",
        (ReturnedUnchanged, _, Some(TargetData)) => "map it `to` on this `target data`",
        (ReturnedUnchanged, _, Some(Target)) => "map it `to` on this `target`",
        (ReturnedUnchanged, ..) => "take `from` out of its map",
        (Unused, Update, _) => "take it out of this `target update to`",
        (Unused, _, Some(EnterData)) => "map it `alloc` on this `target enter data`, or not at all",
        (Unused, _, Some(TargetData)) => "map it `alloc` on this `target data`, or not at all",
        (Unused, ..) => "map it `alloc`, or not at all",
    }
}
