//! Gives storage to the objects that clang asks the runtime for.
//!
//! Each becomes an ordinary local variable. Which of those a team must share is settled later, when
//! it is known who runs what.

use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Value};

const DEFAULT_ALIGNMENT: u64 = 16;

/// Scoped allocation: the function, its size argument and its alignment argument.
const ALLOCATORS: [(&str, usize, Option<usize>); 3] = [
    ("__kmpc_alloc_shared", 0, None),
    ("__kmpc_alloc", 1, None),
    ("__kmpc_aligned_alloc", 2, Some(1)),
];
const RELEASES: [&str; 2] = ["__kmpc_free_shared", "__kmpc_free"];

/// Objects that are moved, or kept across the state machine's rounds, must have none.
pub fn erase_lifetime_markers(module: Module) {
    let markers =
        module.functions().into_iter().filter(|it| it.name().starts_with("llvm.lifetime."));
    markers.flat_map(Function::call_sites).for_each(Instruction::erase);
}

pub fn rewrite_allocations(module: Module) {
    for (name, size, alignment) in ALLOCATORS {
        for call in module.calls_of(name) {
            let alignment = alignment.and_then(|index| call.operand(index).integer());
            make_local(call, call.operand(size), alignment.unwrap_or(0).max(DEFAULT_ALIGNMENT));
        }
    }
    RELEASES.iter().flat_map(|name| module.calls_of(name)).for_each(Instruction::erase);
    module.calls_of("__kmpc_omp_task_alloc").into_iter().for_each(rewrite_task);
    super::tasks::mend_calls_for_privates(module);
}

fn local_bytes(builder: &Builder, bytes: u64, alignment: u64) -> Value {
    builder.local(builder.module.integer(8).array(bytes), alignment)
}

fn make_local(call: Instruction, size: Value, alignment: u64) {
    let builder = Builder::before(call);
    if let Some(bytes) = size.integer() {
        return call.replace(local_bytes(&builder, bytes, alignment));
    }
    let mark = builder.call_runtime("__ompzc_stack_mark", &[]);
    let is_release = |user: &Instruction| RELEASES.iter().any(|name| user.calls(name));
    for release in call.using_instructions().into_iter().filter(is_release) {
        Builder::before(release).call_runtime("__ompzc_pop", &[mark]);
    }
    call.replace(
        builder.call_runtime("__ompzc_push", &[size, builder.long(alignment), builder.long(1)]),
    );
}

/// The task's routine is passed to the call that runs it, so that it stays a known function.
fn rewrite_task(allocation: Instruction) {
    let [_, _, flags, size, shareds_size, routine] = allocation.arguments()[..] else { return };
    let Some((bytes, shareds_bytes)) = size.integer().zip(shareds_size.integer()) else { return };
    let start = Builder::before(allocation);
    let object = |bytes| local_bytes(&start, bytes, DEFAULT_ALIGNMENT);
    let task = object(bytes);
    start.call_runtime("__ompzc_make_task", &[task, object(shareds_bytes)]);
    for user in allocation.using_instructions() {
        let Some(name) = user.callee().map(|callee| callee.name()) else { continue };
        let builder = Builder::before(user);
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
                let pattern = [task, flags, routine, object(bytes), size];
                let division = [*schedule, *amount, strict, *duplicate];
                builder.call_runtime("__ompzc_run_taskloop", &[&pattern[..], &division].concat())
            }
            _ => continue,
        };
        user.replace(replacement);
    }
    allocation.replace(task);
}

/// Moves variable-length arrays and `alloca` blocks to the thread's stack in global memory.
pub fn rewrite_run_time_sizes(module: Module) {
    for function in module.definitions() {
        let instructions = function.instructions();
        let is_dynamic = |each: &Instruction| {
            each.is(&[Opcode::Alloca])
                && (each.allocated_bytes().is_none() || each.block() != function.entry())
        };
        let dynamic: Vec<_> = instructions.iter().copied().filter(is_dynamic).collect();
        if dynamic.is_empty() && function.calls_of("llvm.stacksave.p5").is_empty() {
            continue;
        }
        let mark = Builder::at_entry(function).call_runtime("__ompzc_stack_mark", &[]);
        let mut has_scopes = false;
        for instruction in instructions {
            let builder = Builder::before(instruction);
            if instruction.is(&[Opcode::Ret]) {
                builder.call_runtime("__ompzc_pop", &[mark]);
            } else if instruction.calls("llvm.stacksave.p5") {
                let mark = builder.call_runtime("__ompzc_stack_mark", &[]);
                instruction.replace(builder.convert(mark, instruction.ty()));
                has_scopes = true;
            } else if instruction.calls("llvm.stackrestore.p5") {
                instruction.replace(builder.call_runtime("__ompzc_pop", &[instruction.operand(0)]));
            }
        }
        for object in dynamic {
            let builder = Builder::before(object);
            let count = builder.convert(object.operand(0), module.integer(64));
            let each = builder.long(module.size_of(object.allocated_type()));
            // An `alloca` block in a loop piles up. Clang aligns those to 8 bytes or more, as bytes.
            let is_array = object.allocated_type() != module.integer(8) || object.alignment() < 8;
            let request = [
                builder.binary(Opcode::Mul, count, each),
                builder.long(object.alignment()),
                builder.long((has_scopes && is_array).into()),
            ];
            relocate(object, builder.call_runtime("__ompzc_push", &request));
        }
    }
}

/// Replaces an `alloca` with memory elsewhere. LLVM takes a private pointer to have 32 bits and to
/// alias nothing else, so addresses are derived again from the new one rather than cast back.
pub fn relocate(private: Instruction, address: Value) {
    for user in private.using_instructions() {
        let builder = Builder::before(user);
        match user.opcode() {
            Opcode::AddrSpaceCast => user.replace(address),
            Opcode::GetElementPtr => {
                relocate(
                    user,
                    builder.address(user.indexed_type(), address, &user.operands()[1..]),
                );
            }
            Opcode::Load => user.set_address(address),
            Opcode::Store if user.operand(0) != *private => user.set_address(address),
            _ => {}
        }
    }
    private.replace(Builder::before(private).convert(address, private.ty()));
}
