//! One list item of a construct, decoded from the compiler's parallel arrays.

use crate::base::address::{HostAddr, HostRange};
use crate::base::source::Name;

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

bitflags::bitflags! {
    /// The compiler's map-type bits, less the `MEMBER_OF` index: storage is counted once for each
    /// construct, so members need no special rule.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct MapFlags: u64 {
        const TO = 0x1;
        const FROM = 0x2;
        const ALWAYS = 0x4;
        const DELETE = 0x8;
        const PTR_AND_OBJ = 0x10;
        const TARGET_PARAM = 0x20;
        const RETURN_PARAM = 0x40;
        const PRIVATE = 0x80;
        const LITERAL = 0x100;
        const IMPLICIT = 0x200;
        const CLOSE = 0x400;
        const PRESENT = 0x1000;
        const HOLD = 0x2000;
        const ATTACH = 0x4000;
        /// An unmapped pointer becomes null instead of keeping its value.
        const NULLIFY = 0x8000;
        /// Our own: the range is not where the elements of this Fortran section lie.
        const HAS_GAPS = 1 << 40;
        /// Our own: this is all or part of the descriptor of a Fortran array.
        const DESCRIPTOR = 1 << 41;
        const NON_CONTIG = 1 << 44;
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// Storage to map. If it has a pointer, that is attached to it.
    #[default]
    Data,
    /// A value passed as it is, in `base`.
    Literal,
    /// Storage of which the kernel gets its own instance.
    Private,
    /// As `Private` for the pointer, whose first word is translated.
    PrivatePointer,
    /// Only attaches the pointer, if it and its target are mapped and one of them is new.
    Attach,
    /// A lambda's capture: attaches the pointer if its target is mapped.
    Capture,
    /// Only translates `base`: the item that a mapper's components stand for.
    Lookup,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct MapItem {
    pub role: Role,
    pub flags: MapFlags,
    /// Empty for the roles that only look their target up.
    pub range: HostRange,
    /// The address that the kernel indexes from, such as `p` for `p[2:4]`.
    pub base: HostAddr,
    /// The pointer or descriptor that holds `base`; empty if there is none.
    pub pointer: HostRange,
    pub name: Name,
    /// Its place in the compiler's arrays.
    pub position: u32,
}

impl MapItem {
    #[inline]
    pub fn has(&self, flags: MapFlags) -> bool {
        self.flags.intersects(flags)
    }

    /// Whether the item is looked up in the table.
    #[inline]
    pub fn uses_table(&self) -> bool {
        !matches!(self.role, Role::Literal | Role::Private)
    }

    #[inline]
    pub fn is_private(&self) -> bool {
        matches!(self.role, Role::Private | Role::PrivatePointer)
    }

    #[inline]
    pub fn is_sized_data(&self) -> bool {
        self.role == Role::Data && !self.range.is_empty()
    }
}
