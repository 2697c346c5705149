//! Flang's code for the host, before LLVM has optimised it. Some of its calls of the runtime are wrong,
//! and few say where they are from.

mod arrays;
mod captures;
mod characters;
mod components;
mod construct;
mod implicit;
mod names;
mod privates;
mod sections;
mod tasks;
mod uses;

use crate::llvm::{Builder, Module};
use crate::{Error, Refusal, Result};
use construct::Construct;

pub fn mend(module: Module) -> Result<()> {
    let (mut refusals, mut frames) = (Vec::new(), Vec::new());
    for construct in Construct::all_of(module) {
        names::complete(&construct);
        frames.extend(tasks::frame_needed_by(&construct).filter(|it| !frames.contains(it)));
        refusals.extend(sections::mend(&construct).err());
        refusals.extend(captures::mend(&construct).err());
        components::map_pieces_plainly(&construct);
        tasks::keep_values(&construct);
        tasks::order_arrays(&construct);
        tasks::allocate_for_each_launch(&construct);
        arrays::describe_device_addresses(&construct);
        arrays::pass_absence(&construct);
    }
    if !refusals.is_empty() {
        return Err(Error::Refused(Refusal::distinct(refusals)));
    }
    frames.into_iter().for_each(tasks::wait_before_returning);
    names::clear_unknown_components(module);
    arrays::align(module);
    keep_teams_whole(module);
    module.verify().map_or(Ok(()), |why| Err(Error::Internal(format!("the host's code: {why}"))))
}

/// Libomp aborts at a `distribute parallel do` whose `if` is false. It can run one with a single thread.
fn keep_teams_whole(module: Module) {
    let (int, pointer) = (module.integer(32), module.pointer());
    for fork in module.calls_of("__kmpc_fork_call_if") {
        let body = fork.operand(2).as_function().map(|it| it.instructions()).unwrap_or_default();
        let mut callees = body.into_iter().filter_map(|it| it.callee());
        if !callees.any(|it| it.name().starts_with("__kmpc_dist_for_static_init")) {
            continue;
        }
        let (builder, place) = (Builder::before(fork), fork.operand(0));
        let thread =
            builder.call(module.declared("__kmpc_global_thread_num", int, &[pointer]), &[place]);
        // A request for no threads changes nothing.
        let is_serial = builder.equal(fork.operand(3), int.zero());
        let threads = builder.select(is_serial, int.constant(1), int.zero());
        let request =
            module.declared("__kmpc_push_num_threads", module.void(), &[pointer, int, int]);
        builder.call(request, &[place, *thread, threads]);
        fork.set_operand(3, int.constant(1));
    }
}
