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
        if function.is_kernel() {
            declare_scalars(function);
        }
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
    let own = |&it: &Instruction| if is_pointer(it) { module.pointer() } else { module.integer(64) };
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
