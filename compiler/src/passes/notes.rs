//! Reads the notes that the device runtime left, now that they are in sight of a kernel's arguments.

use super::{Draft, Lowering, vectorise};
use crate::Result;
use crate::analysis::calls::called_by;
use crate::analysis::formulas::{Loads, Term, term_for};
use crate::intrinsics::Intrinsic;
use crate::llvm::Instruction;
use ompzc_loader::opencl_image::Shape;
use ompzc_loader::opencl_image::formula::Operator;

pub fn read(lowering: &mut Lowering) -> Result<()> {
    let (module, shape) = (lowering.module, lowering.target.shape);
    lowering.drafts.iter_mut().for_each(|draft| draft.stack_bytes = stack_bytes(draft));
    match shape {
        Shape::Flat => lowering.keep(
            |draft| extents(draft).map(|found| draft.extents = found).is_some(),
            "the host cannot work out its loop's bounds; compute them before the region",
        ),
        Shape::Spmd => lowering.keep(
            |draft| threads(draft).map(|found| draft.threads = found).is_some(),
            "its parallel regions ask for different numbers of threads, or for one that only the \
             device knows",
        ),
        _ => {}
    }
    module.definitions().into_iter().for_each(vectorise::attach_hints);
    use Intrinsic::{NoteExtents, NoteLoop, NoteStack, NoteThreads};
    let notes = [NoteExtents, NoteLoop, NoteStack, NoteThreads].map(|note| note.all_calls(module));
    notes.into_iter().flatten().for_each(Instruction::erase);
    Ok(())
}

/// The one value of them all. `None` if they differ or one is missing.
fn agreed<T: PartialEq>(mut all: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = all.next()??;
    all.all(|other| other.as_ref() == Some(&first)).then_some(first)
}

/// A flat kernel is right only if the host launches exactly the loop's iterations. The trip count that
/// clang passes comes from the host's variables, which a mapping may have made differ from the
/// device's. So the host must be able to work out what the kernel will.
fn extents(draft: &Draft) -> Option<Vec<Term>> {
    agreed(Intrinsic::NoteExtents.calls_in(draft.entry).into_iter().map(|note| {
        let [count, plane, width, depth] = note.arguments()[..] else { return None };
        let strides = &[plane, width][2 - depth.integer()? as usize..];
        [count].iter().chain(strides).map(|&it| term_for(it, draft.entry, Loads::Allowed)).collect()
    }))
}

/// An SPMD team has one size, so its regions must agree on one that the host can work out. The inner
/// `None` leaves the size to the host.
fn threads(draft: &Draft) -> Option<Option<Term>> {
    let notes = Intrinsic::NoteThreads.calls_in(draft.entry);
    if notes.iter().all(|note| note.operand(0).signed_integer() == Some(-1)) {
        return Some(None);
    }
    agreed(notes.iter().map(|note| term_for(note.operand(0), draft.entry, Loads::Forbidden)))
        .map(Some)
}

fn stack_bytes(draft: &Draft) -> Option<Term> {
    let roots = draft.roots();
    let notes = called_by(&roots).into_iter().flat_map(|it| Intrinsic::NoteStack.calls_in(it));
    let size = |note: Instruction| {
        let root = Some(note.function()).filter(|function| roots.contains(function))?;
        term_for(note.operand(0), root, Loads::Forbidden)
    };
    let sizes: Vec<_> = notes.map(size).collect::<Option<_>>()?;
    sizes.into_iter().reduce(|sum, size| sum.apply(Operator::Add, 64, size))
}
