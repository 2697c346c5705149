//! OpenCL has no function pointers. So a function's address becomes a number, and a call through a
//! pointer becomes a choice among direct calls.

use super::Program;
use crate::Result;
use crate::analysis::calls::is_indirect;
use crate::analysis::targets::{Targets, is_callback, is_stored};
use crate::globals::number_of_function;
use crate::llvm::{Block, Builder, Function, Instruction, Module, Value};
use ompzc_loader::opencl_image::HOST_RANGE_SUFFIX;
use ompzc_loader::symbols::KERNEL_PREFIX;

/// The device's instance of a function or a virtual table, and the variable that says where the
/// host's lies.
struct Twin {
    device: Value,
    host_range: Value,
}

pub fn run(program: &mut Program) -> Result<()> {
    let (module, runtime) = (program.module, &program.runtime);
    let stored: Vec<_> =
        module.functions().into_iter().filter(|&it| is_stored(it, runtime)).collect();
    // The runtime's own calls of its callbacks become direct when it is inlined.
    let own = module.definitions().into_iter().filter(|it| !runtime.contains(&it.name()));
    let calls = own.flat_map(Function::instructions).filter(|&it| is_indirect(it));
    let calls: Vec<_> = calls.map(|call| (call, Targets::of(call, &stored))).collect();
    let (functions, tables): (Vec<_>, Vec<_>) =
        twins(module).into_iter().partition(|it| it.device.as_function().is_some());

    let mut table_loads = Vec::new();
    for (call, targets) in calls {
        for load in &targets.table_loads {
            table_loads.extend((!table_loads.contains(load)).then_some(*load));
        }
        choose(call, &targets, &functions);
    }
    for load in table_loads.into_iter().filter(|_| !tables.is_empty()) {
        let (users, builder) = (load.using_instructions(), Builder::after(load));
        let table = builder.convert(translate(&builder, *load, &tables), load.ty());
        users.into_iter().for_each(|user| user.replace_operand(*load, table));
    }
    for function in stored {
        let mut kept: Vec<_> =
            function.using_instructions().into_iter().map(|it| (it, it.operands())).collect();
        kept.retain(|&(user, _)| user.callee() == Some(function) || is_callback(user, runtime));
        function.replace_uses(function.ty().address(number_of_function(&function.name())));
        for (user, operands) in kept {
            let is_kept = |&(index, operand): &(usize, &Value)| {
                *operand == *function && (index + 1 == operands.len() || is_callback(user, runtime))
            };
            operands
                .iter()
                .enumerate()
                .filter(is_kept)
                .for_each(|(index, _)| user.set_operand(index, *function));
        }
    }
    Ok(())
}

/// Clang gives each `indirect` function, and each virtual table of a mapped class, a constant that
/// points to it and that the host has an entry for.
fn twins(module: Module) -> Vec<Twin> {
    let entries = module.variables().into_iter().filter(|it| {
        it.name().starts_with(KERNEL_PREFIX) && it.is_exported() && it.value_type().is_pointer()
    });
    let twin = |entry: crate::llvm::Variable| {
        let device = entry.initializer()?.without_space_casts();
        let name = entry.name() + HOST_RANGE_SUFFIX;
        Some(Twin {
            device,
            host_range: *module.add_variable(&name, module.integer(64).array(2).zero()),
        })
    };
    entries.filter_map(twin).collect()
}

fn translate(builder: &Builder, pointer: Value, twins: &[Twin]) -> Value {
    twins.iter().fold(builder.convert(pointer, builder.module.pointer()), |pointer, twin| {
        builder.call_runtime("__ompzc_translate", &[pointer, twin.host_range, twin.device])
    })
}

fn choose(call: Instruction, targets: &Targets, indirect: &[Twin]) {
    let (function, called) = (call.function(), call.called().expect("it is a call"));
    let builder = Builder::before(call);
    let has_hosts = !targets.is_exact;
    let pointer = translate(&builder, called, if has_hosts { indirect } else { &[] });
    let ty = Some(call.ty()).filter(|ty| !ty.is_void());
    let result = ty.map(|ty| builder.local(ty, builder.module.alignment_of(ty)));
    let (head, tail) = (Block::split_before(call), call.block());
    let builder = head.reopen();
    for &target in &targets.functions {
        let (yes, no) = (function.append_block(), function.append_block());
        builder.branch(builder.equal(pointer, *target), yes, no);
        builder.move_to_end(yes);
        let direct = builder.repeat_call(call, target);
        result.into_iter().for_each(|result| builder.store(*direct, result));
        builder.jump(tail);
        builder.move_to_end(no);
    }
    if !targets.is_exact {
        builder.call_runtime("__ompzc_call_unknown", &[]);
    }
    builder.unreachable();
    match ty.zip(result) {
        Some((ty, result)) => call.replace(Builder::before(call).load(ty, result)),
        None => call.erase(),
    }
}
