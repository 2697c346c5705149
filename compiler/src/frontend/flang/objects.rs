//! Gives one of flang's modules the form of clang's, before they are linked.

use crate::Result;
use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Value};

pub fn adopt(module: Module) -> Result<()> {
    // Flang describes variables even in line tables, and those records cannot move with their code.
    module.run_passes("strip-nonlinetable-debuginfo")?;
    for function in module.functions() {
        if !function.is_defined() {
            super::library::rename(function);
            continue;
        }
        gather_variables(function);
        function.calls_of("malloc").into_iter().for_each(keep_temporary_local);
        if function.is_kernel() {
            declare_scalars(function);
        }
    }
    // This form copies descriptors alone. Without an alignment, a GPU would read them a byte at a time.
    for copy in module.calls_of("llvm.memcpy.p0.p0.i32") {
        (0..2).for_each(|pointer| copy.set_argument_alignment(pointer, 8));
    }
    Ok(())
}

/// Flang makes some temporaries where they are used, which would count as objects of run-time size.
fn gather_variables(function: Function) {
    for object in function.instructions() {
        if object.is(&[Opcode::Alloca])
            && object.allocated_bytes().is_some()
            && object.block() != function.entry()
        {
            Builder::at_entry(function).take(object);
        }
    }
}

/// Flang puts even the smallest array temporary on the heap.
fn keep_temporary_local(allocation: Instruction) {
    const MAX_BYTES: u64 = 1024;
    let Some(bytes) = allocation.operand(0).integer().filter(|&it| it <= MAX_BYTES) else { return };
    let users = allocation.using_instructions();
    let releases: Vec<_> = users.iter().copied().filter(|it| it.calls("free")).collect();
    let is_kept = |&it: &Instruction| releases.contains(&it) || only_accesses(it, *allocation);
    if !releases.is_empty() && users.iter().all(is_kept) {
        releases.into_iter().for_each(Instruction::erase);
        let builder = Builder::before(allocation);
        allocation.replace(builder.local(builder.module.integer(8).array(bytes), 16));
    }
}

fn only_accesses(user: Instruction, address: Value) -> bool {
    match user.opcode() {
        Opcode::GetElementPtr => {
            user.using_instructions().into_iter().all(|it| only_accesses(it, *user))
        }
        Opcode::Store => user.operand(0) != address,
        opcode => opcode == Opcode::Load,
    }
}

/// The store that saves a parameter. An optimised kernel has none, and is refused later.
fn saving(parameter: Value) -> Option<Instruction> {
    let [store] = parameter.using_instructions()[..] else { return None };
    (store.is(&[Opcode::Store]) && store.operand(1).base().opcode() == Opcode::Alloca)
        .then_some(store)
}

/// Every parameter is declared as a pointer. A real one is read back from its slot as it was saved.
fn is_pointer(saving: Instruction) -> bool {
    let mut users = saving.operand(1).using_instructions();
    users.retain(|&user| user != saving);
    users.iter().all(|it| it.is(&[Opcode::Load]) && it.ty().is_pointer())
        && users.iter().any(|it| !it.users().is_empty())
}

fn declare_scalars(kernel: Function) {
    let (module, old) = (kernel.module(), kernel.parameters());
    let Some(savings) = old[1..].iter().map(|&it| saving(it)).collect::<Option<Vec<_>>>() else {
        return;
    };
    let own =
        |&it: &Instruction| if is_pointer(it) { module.pointer() } else { module.integer(64) };
    let types: Vec<_> = [module.pointer()].into_iter().chain(savings.iter().map(own)).collect();
    let new = kernel.redeclared(&types);
    let parameters = new.parameters();
    for (saving, &parameter) in savings.into_iter().zip(&parameters[1..]) {
        Builder::before(saving).store(parameter, saving.operand(1));
        saving.erase();
    }
    old[0].replace_uses(parameters[0]);
    let top = Builder::at_entry(new);
    top.store(parameters[0], top.local(module.pointer(), 8));
    kernel.delete();
}
