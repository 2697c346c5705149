//! Inlining, and the two things that the device runtime can only learn afterwards: its shape and
//! where its thread's state is.

use crate::Result;
use crate::llvm::{Builder, Module, Value};
use ompzc_loader::opencl_image::Shape;

/// Enough to find the target of a call through a pointer that was stored on the way.
const SIMPLIFY: &str = "sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,\
                        sroa,gvn,sccp,simplifycfg";
/// Each round resolves one more level of calls through pointers.
const MAX_ROUNDS: usize = 12;

/// A function whose code will run in one shape only.
#[derive(Clone, Copy)]
pub struct Bound {
    pub function: Value,
    pub shape: Shape,
}

/// Calls that remain, such as recursive ones, are for the emitter to refuse.
pub fn inline_everything(module: Module, functions: &[Bound]) -> Result<()> {
    let mut pending = functions.to_vec();
    for _ in 0..MAX_ROUNDS {
        if pending.is_empty() {
            break;
        }
        inline_only(module)?;
        for &bound in &pending {
            bind_shape(bound);
            bound.function.run_passes(SIMPLIFY)?;
        }
        pending.retain(|bound| calls_definition(bound.function));
    }
    Ok(())
}

/// Lifetime markers go too: objects that are moved, or kept across rounds, must have none.
pub fn inline_only(module: Module) -> Result<()> {
    module.run_passes("always-inline")?;
    erase_lifetime_markers(module);
    Ok(())
}

pub fn erase_lifetime_markers(module: Module) {
    for marker in module.functions() {
        if marker.name().starts_with("llvm.lifetime.") {
            marker.users().into_iter().for_each(Value::erase);
        }
    }
}

pub fn bind_thread(module: Module, bound: Bound) -> Result<()> {
    bind_shape(bound);
    let thread = runtime_object(module, bound.function, "__ompzc_thread_layout");
    for call in bound.function.calls_of("__ompzc_thread") {
        call.replace(thread);
    }
    bound.function.run_passes(SIMPLIFY)
}

/// A private object with the type of one of the runtime's variables.
pub fn runtime_object(module: Module, function: Value, layout: &str) -> Value {
    let layout = module.variable(layout).expect("the device runtime defines its layouts");
    Builder::at_entry(module, function).alloca(layout.value_type(), 8)
}

fn bind_shape(Bound { function, shape }: Bound) {
    for call in function.calls_of("__ompzc_shape") {
        call.replace(call.ty().constant(shape as u64));
    }
}

fn calls_definition(function: Value) -> bool {
    function.instructions().into_iter().filter_map(Value::callee).any(Value::is_defined)
}
