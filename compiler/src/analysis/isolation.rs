//! What a region that has no kernel shares with those that have.

use super::calls::mentioned_by;
use crate::Refusal;
use crate::intrinsics::Intrinsic;
use crate::llvm::{Function, Value, Variable};
use ompzc_loader::opencl_image::Refused;

/// `None` unless one of the refusals is of a function that the region uses.
pub fn refused_by(root: Function, refusals: &[Refusal]) -> Option<Refused> {
    let used: Vec<_> = mentioned_by(&[*root]).into_iter().map(Value::name).collect();
    let own = refusals.iter().filter(|it| used.iter().any(|name| it.function() == Some(name)));
    let own = Some(own.cloned().collect::<Vec<_>>()).filter(|it| !it.is_empty())?;
    Some(refused(&root.name(), root, own, Variable::is_exported))
}

/// `is_exported` says whether a variable has a name outside the image.
pub fn refused(
    name: &str,
    root: Function,
    refusals: Vec<Refusal>,
    is_exported: impl Fn(Variable) -> bool,
) -> Refused {
    // Each image has its own heap, virtual tables, and instance of a variable that the host has no entry for.
    let is_the_images_own = |value: Value| match value.as_variable() {
        Some(it) if it.name().starts_with("_ZTV") => true,
        Some(it) if it.is_read_only() || it.is_per_team() || !it.is_defined() => false,
        Some(it) => {
            !it.name().ends_with("_environment")
                && (!is_exported(it) || it.name().starts_with("_ZZ"))
        }
        None => value.name() == Intrinsic::Heap.symbol() || value.name() == "__ompzc_call_unknown",
    };
    Refused {
        name: name.into(),
        reasons: Refusal::distinct(refusals).iter().map(Refusal::to_string).collect(),
        is_reachable: true,
        stands_alone: !mentioned_by(&[*root]).into_iter().any(is_the_images_own),
    }
}
