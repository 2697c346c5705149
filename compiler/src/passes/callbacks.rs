//! Hands a construct's body to the device runtime, as a function and a context.
//!
//! Once the runtime's function is inlined, the call is direct and the context vanishes.

use super::Lowering;
use crate::Result;
use crate::constructs::Parallel;
use crate::llvm::{Block, Builder, Function, Instruction, Value};

/// Returns a function and its context. The function takes the context and then those parameters of
/// the body that are not captures.
pub fn callback(builder: &Builder, body: Function, captures: &[Value]) -> (Function, Value) {
    let module = builder.module;
    let layout = module.structure(&captures.iter().map(|each| each.ty()).collect::<Vec<_>>());
    let field = |builder: &Builder, context, index| {
        builder.offset(context, module.offset_of(layout, index))
    };
    let context = builder.local(layout, module.alignment_of(layout));
    for (index, &capture) in (0..).zip(captures) {
        builder.store(capture, field(builder, context, index));
    }
    let mut types = body.parameter_types();
    types.truncate(types.len() - captures.len());
    types.insert(0, module.pointer());
    let inside = Builder::helper(module, &format!("{}_callback", body.name()), &types);
    let mut arguments = inside.function.parameters();
    let own_context = arguments.remove(0);
    for (index, capture) in (0..).zip(captures) {
        arguments.push(inside.load(capture.ty(), field(&inside, own_context, index)));
    }
    inside.call(body, &arguments);
    inside.finish();
    (inside.function, context)
}

/// For nested regions, and all those of shapes whose teams have one thread.
pub fn run_regions_alone(lowering: &mut Lowering) -> Result<()> {
    lowering.module.calls_of(Parallel::MARKER).into_iter().for_each(run_alone);
    Ok(())
}

pub fn run_alone(marker: Instruction) {
    let Some(region) = Parallel::of(marker) else { return };
    let builder = Builder::before(marker);
    let (function, context) = callback(&builder, region.body, &region.captures);
    builder.call_runtime("__ompzc_run_alone", &[*function, context]);
    marker.erase();
}

/// Makes the instructions from `first` to `last`, of one block, run only if the test holds. Their
/// values must have no other users.
pub fn guard(first: Instruction, last: Instruction, test: Value) {
    let after = last.next().expect("a terminator cannot be guarded");
    let head = Block::split_before(first);
    let guarded = Block::split_before(after);
    head.reopen().branch(test, guarded, after.block());
}
