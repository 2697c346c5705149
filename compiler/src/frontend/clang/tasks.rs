//! Mends the call by which a task finds its private variables.
//!
//! The task's body gets that function as a parameter. Clang 23 calls it with private pointers,
//! although it takes generic ones.

use crate::llvm::{Builder, Function, Instruction, Module};

pub fn mend_calls_for_privates(module: Module) {
    let is_finder = |each: &Function| each.name().contains("omp_task_privates_map");
    for finder in module.definitions().into_iter().filter(is_finder) {
        let calls =
            finder.using_instructions().into_iter().flat_map(|it| calls_through(it, finder));
        for call in calls.filter(|call| call.called_type() != finder.value_type()) {
            Builder::before(call).call(finder, &call.arguments());
            call.erase();
        }
    }
}

/// The calls of `finder` in the body that `start` passes it to.
fn calls_through(start: Instruction, finder: Function) -> Vec<Instruction> {
    let Some(body) = start.defined_callee() else { return Vec::new() };
    let passed = body.parameters().into_iter().zip(start.arguments()).find(|it| it.1 == *finder);
    let Some((parameter, _)) = passed else { return Vec::new() };
    parameter.using_instructions().into_iter().filter(|it| it.called() == Some(parameter)).collect()
}
