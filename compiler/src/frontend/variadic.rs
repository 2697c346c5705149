//! OpenCL has no variadic functions. Each takes the address of a buffer instead, which its callers fill.

use crate::llvm::{Builder, Function, Module, Value};

/// Clang's `va_arg` for amdgcn steps through slots of this size, whatever a value's alignment.
const SLOT_BYTES: u64 = 4;

pub fn rewrite(module: Module) {
    module.definitions().into_iter().filter(|it| it.is_variadic()).for_each(add_buffer);
}

fn add_buffer(old: Function) {
    let (module, name, fixed) = (old.module(), old.name(), old.parameters().len());
    let new = old.with_parameter(module.pointer());
    old.set_name(&format!("{name}.variadic"));
    new.set_name(&name);
    for call in old.call_sites().into_iter().filter(|it| it.called_type() == old.value_type()) {
        let (builder, mut arguments) = (Builder::before(call), call.arguments());
        let others = arguments.split_off(fixed);
        arguments.push(pack(&builder, &others));
        call.replace(*builder.call(new, &arguments));
    }
    for call in module.definitions().into_iter().flat_map(Function::instructions) {
        let builder = || Builder::before(call);
        match call.llvm_intrinsic().as_deref().and_then(|it| it.split('.').next()) {
            Some("va_start") if call.function() == new => {
                builder().store(new.parameters()[fixed], call.operand(0))
            }
            Some("va_copy") => {
                builder().store(builder().load(module.pointer(), call.operand(1)), call.operand(0))
            }
            Some("va_end") => {}
            _ => continue,
        }
        call.erase();
    }
}

fn pack(builder: &Builder, values: &[Value]) -> Value {
    let size = |value: &Value| builder.module.size_of(value.ty()).next_multiple_of(SLOT_BYTES);
    let buffer =
        builder.local(builder.module.integer(8).array(values.iter().map(size).sum()), SLOT_BYTES);
    let mut offset = 0;
    for value in values {
        builder.store_aligned(*value, builder.offset(buffer, offset), SLOT_BYTES);
        offset += size(value);
    }
    buffer
}
