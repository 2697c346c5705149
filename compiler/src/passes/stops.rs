//! A failure ends its work-item, and OpenCL C can only return from one function at a time.

use super::{Lowering, Program, inline};
use crate::Result;
use crate::analysis::calls::leading_to;
use crate::constructs::{Loop, Sharing};
use crate::intrinsics::Intrinsic;
use crate::llvm::{Builder, Function, Instruction};
use ompzc_loader::opencl_image::Shape;

/// A function that fails marks its thread and returns, and each caller looks for the mark. Kernels
/// keep their stops, and so do functions that will be inlined into them.
pub fn turn_into_returns(program: &mut Program) -> Result<()> {
    let (module, roots) = (program.module, program.roots());
    let stopping = || {
        let mut functions = leading_to(&Intrinsic::Stop.all_calls(module));
        functions.retain(|each| !roots.contains(each) && !each.has_attribute("alwaysinline"));
        functions
    };
    // A call through a pointer would not look for the mark.
    stopping().into_iter().filter(|it| it.is_address_taken()).for_each(Function::force_inlining);
    inline::forced_only(module)?;
    let functions = stopping();
    for &function in &functions {
        ["noreturn", "memory"].into_iter().for_each(|it| function.remove_attribute(it));
        function.forget_result();
        for call in function.call_sites() {
            Builder::after(call).call_runtime("__ompzc_stop_if_stopped", &[]);
        }
    }
    // The thread's state is memory that every caller now writes.
    let calls: Vec<_> = functions.iter().flat_map(|each| each.call_sites()).collect();
    leading_to(&calls).into_iter().for_each(|each| each.remove_attribute("memory"));
    module.run_passes("always-inline")?;
    for stop in functions.into_iter().flat_map(|each| Intrinsic::Stop.calls_in(each)) {
        return_instead(stop).call_runtime("__ompzc_mark_stopped", &[]);
    }
    inline::forced_only(module)
}

/// In a combined loop a failure need end only its iteration, so the thread still meets its team at
/// the barriers of a reduction. Any other kernel that has both is left to the state machine.
pub fn contain(lowering: &mut Lowering) -> Result<()> {
    if lowering.target.shape == Shape::Spmd {
        let loops = lowering.module.calls_of(Loop::MARKER).into_iter().filter_map(Loop::of);
        for body in loops.filter(|it| it.sharing == Sharing::Both).map(|it| it.body) {
            body.remove_attribute("noreturn");
            Intrinsic::Stop.calls_in(body).into_iter().for_each(|stop| drop(return_instead(stop)));
        }
    }
    Ok(())
}

/// Gives a builder for what is to precede the return.
pub fn return_instead(stop: Instruction) -> Builder {
    let block = stop.block();
    stop.erase();
    block.reopen().finish();
    Builder::before(block.terminator())
}
