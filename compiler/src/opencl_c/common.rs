//! What every part of the printer uses.

use crate::Refusal;
use crate::analysis::placement::Space;
use crate::llvm::Value;

pub(super) type Result<T> = std::result::Result<T, Refusal>;

pub(super) fn unsupported(value: Value) -> Refusal {
    Refusal::new(format!("OpenCL C has nothing that does `{value}`"))
}

pub(super) fn space_name(space: Space) -> &'static str {
    match space {
        Space::Private => "private",
        Space::Local => "local",
        Space::Global => "global",
    }
}
