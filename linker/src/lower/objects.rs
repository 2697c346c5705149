//! Gives storage to the objects that clang asks the runtime for.
//!
//! Each becomes an ordinary local variable. Which of those a team must share is settled later,
//! when everything has been inlined and it is known who runs what.

use super::inline::erase_lifetime_markers;
use crate::llvm::{Builder, Module, Opcode, Value};

const DEFAULT_ALIGNMENT: u64 = 16;

/// Scoped allocation: the function, its size argument, its alignment argument, and its pair.
const ALLOCATORS: [(&str, usize, Option<usize>); 3] = [
    ("__kmpc_alloc_shared", 0, None),
    ("__kmpc_alloc", 1, None),
    ("__kmpc_aligned_alloc", 2, Some(1)),
];
const RELEASES: [&str; 2] = ["__kmpc_free_shared", "__kmpc_free"];

pub fn rewrite_allocations(module: Module) {
    erase_lifetime_markers(module);
    for (name, size, alignment) in ALLOCATORS {
        for call in module.calls_of(name) {
            let alignment = alignment.and_then(|index| call.operand(index).integer());
            make_local(
                module,
                call,
                call.operand(size),
                alignment.unwrap_or(0).max(DEFAULT_ALIGNMENT),
            );
        }
    }
    RELEASES.iter().flat_map(|name| module.calls_of(name)).for_each(Value::erase);
    for call in module.calls_of("__kmpc_omp_task_alloc") {
        rewrite_task(module, call);
    }
}

fn bytes_in(module: Module, function: Value, bytes: u64, alignment: u64) -> Value {
    Builder::at_entry(module, function).alloca(module.integer(8).array(bytes), alignment)
}

fn make_local(module: Module, call: Value, size: Value, alignment: u64) {
    if let Some(bytes) = size.integer() {
        return call.replace(bytes_in(module, call.function(), bytes, alignment));
    }
    let builder = Builder::before(module, call);
    let mark = builder.call_runtime("__ompzc_stack_mark", &[]);
    for release in
        call.users().into_iter().filter(|user| RELEASES.iter().any(|name| user.calls(name)))
    {
        Builder::before(module, release).call_runtime("__ompzc_pop", &[mark]);
    }
    call.replace(builder.call_runtime("__ompzc_push", &[size, builder.long(alignment)]));
}

/// The task's routine is passed to the call that runs it, so that it stays a known function.
fn rewrite_task(module: Module, allocation: Value) {
    let [_, _, flags, size, shareds_size, routine] = allocation.arguments()[..] else { return };
    let Some((bytes, shareds_bytes)) = size.integer().zip(shareds_size.integer()) else { return };
    let object = |bytes| bytes_in(module, allocation.function(), bytes, DEFAULT_ALIGNMENT);
    let task = object(bytes);
    Builder::before(module, allocation)
        .call_runtime("__ompzc_make_task", &[task, object(shareds_bytes)]);
    for user in allocation.users() {
        let Some(name) = user.callee().map(Value::name) else { continue };
        let builder = Builder::before(module, user);
        let replacement = match (name.as_str(), &user.arguments()[..]) {
            ("__kmpc_omp_task" | "__kmpc_omp_task_with_deps", _) => {
                builder.call_runtime("__ompzc_run_task", &[task, flags, routine])
            }
            ("__kmpc_omp_task_complete_if0", _) => {
                builder.call_runtime("__ompzc_end_task", &[task, flags])
            }
            (
                "__kmpc_taskloop" | "__kmpc_taskloop_5",
                [_, _, _, _, _, _, _, _, schedule, amount, strict @ .., duplicate],
            ) => {
                let strict = strict.first().copied().unwrap_or(builder.long(0));
                let all = [
                    task,
                    flags,
                    routine,
                    object(bytes),
                    size,
                    *schedule,
                    *amount,
                    strict,
                    *duplicate,
                ];
                builder.call_runtime("__ompzc_run_taskloop", &all)
            }
            _ => continue,
        };
        user.replace(replacement);
    }
    allocation.replace(task);
}

/// Moves variable-length arrays and `alloca` blocks to the thread's stack in global memory.
pub fn rewrite_run_time_sizes(module: Module) {
    for function in module.functions() {
        let instructions = function.instructions();
        let is_dynamic = |each: &Value| each.opcode() == Opcode::Alloca && !is_fixed(*each);
        let dynamic: Vec<_> = instructions.iter().copied().filter(is_dynamic).collect();
        if dynamic.is_empty() {
            continue;
        }
        let mark = Builder::at_entry(module, function).call_runtime("__ompzc_stack_mark", &[]);
        for instruction in instructions {
            let builder = Builder::before(module, instruction);
            if instruction.opcode() == Opcode::Ret {
                builder.call_runtime("__ompzc_pop", &[mark]);
            } else if instruction.calls("llvm.stacksave.p5") {
                let mark = builder.call_runtime("__ompzc_stack_mark", &[]);
                instruction.replace(builder.convert(mark, instruction.ty()));
            } else if instruction.calls("llvm.stackrestore.p5") {
                instruction.replace(builder.call_runtime("__ompzc_pop", &[instruction.operand(0)]));
            }
        }
        for object in dynamic {
            let builder = Builder::before(module, object);
            let count = builder.convert(object.operand(0), module.integer(64));
            let each = builder.long(module.size_of(object.allocated_type()));
            let request =
                [builder.binary(Opcode::Mul, count, each), builder.long(object.alignment())];
            relocate(module, object, builder.call_runtime("__ompzc_push", &request));
        }
    }
}

fn is_fixed(object: Value) -> bool {
    object.operand(0).integer().is_some() && object.block() == object.function().entry()
}

/// The size of an `alloca`, unless it is decided at run time.
pub fn bytes_of(module: Module, object: Value) -> Option<u64> {
    Some(object.operand(0).integer()? * module.size_of(object.allocated_type()))
}

/// Replaces an `alloca` with memory elsewhere. LLVM takes a private pointer to have 32 bits and to
/// alias nothing else, so addresses are derived again from the new one rather than cast back.
pub fn relocate(module: Module, private: Value, address: Value) {
    for user in private.users() {
        let builder = Builder::before(module, user);
        match user.opcode() {
            Opcode::AddrSpaceCast => user.replace(address),
            Opcode::GetElementPtr => {
                relocate(
                    module,
                    user,
                    builder.address(user.indexed_type(), address, &user.operands()[1..]),
                );
            }
            Opcode::Load => user.set_operand(0, address),
            Opcode::Store if user.operand(0) != private => user.set_operand(1, address),
            _ => {}
        }
    }
    private.replace(Builder::before(module, private).convert(address, private.ty()));
}
