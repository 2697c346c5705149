//! Gives each kernel an object for its thread's state, and passes it to the functions that use it.
//!
//! Where all of those are inlined, the state ends up in registers and mostly folds away.

use super::inline::{SIMPLIFY, forced_only};
use super::{Lowering, optimise};
use crate::Result;
use crate::analysis::calls::leading_to;
use crate::device_runtime::THREAD_LAYOUT;
use crate::intrinsics::Intrinsic;
use crate::llvm::{Builder, Function, Value};

pub fn bind(lowering: &mut Lowering) -> Result<()> {
    let (module, roots) = (lowering.module, lowering.roots());
    for &root in &roots {
        Builder::at_entry(root).call_runtime("__ompzc_start", &[]);
    }
    forced_only(module)?;
    optimise::keep_only_drafts(lowering)?;

    let mut users = leading_to(&Intrinsic::Thread.all_calls(module));
    // A call that does not match is refused later.
    let is_well_called = |it: &Function| {
        !it.is_variadic()
            && it.call_sites().iter().all(|call| call.called_type() == it.value_type())
    };
    users.retain(|each| !roots.contains(each) && is_well_called(each));
    let users: Vec<_> = users.into_iter().map(add_parameter).collect();
    for function in users {
        replace_thread(function, function.parameters().pop().expect("it has gained a parameter"));
    }
    let layout = module.variable(THREAD_LAYOUT).expect("the device runtime defines it");
    for root in roots {
        replace_thread(
            root,
            Builder::at_entry(root).local(layout.value_type(), layout.alignment()),
        );
        root.run_passes(SIMPLIFY)?;
    }
    Ok(())
}

fn replace_thread(function: Function, state: Value) {
    Intrinsic::Thread.calls_in(function).into_iter().for_each(|call| call.replace(state));
}

fn add_parameter(old: Function) -> Function {
    let new = old.with_parameter(old.module().pointer());
    for call in old.call_sites() {
        let builder = Builder::before(call);
        let state = Intrinsic::Thread.call(&builder);
        call.replace(*builder.call(new, &[call.arguments(), vec![*state]].concat()));
    }
    new
}
