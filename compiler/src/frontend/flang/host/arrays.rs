//! Mends what flang does with the descriptors of arrays, and aligns their elements.

use super::construct::{Construct, PTR_AND_OBJ, RETURN_PARAM, descriptor_type};
use crate::llvm::{Builder, Instruction, Module, Opcode, Value};

/// Within `use_device_addr`, flang takes the device's address of the elements for that of a descriptor.
/// This gives it a descriptor that has that address.
pub fn describe_device_addresses(construct: &Construct) {
    const BOTH: u64 = PTR_AND_OBJ | RETURN_PARAM;
    if !construct.call.calls("__tgt_target_data_begin_mapper") {
        return;
    }
    let items = construct.items.iter().filter(|it| it.flags & BOTH == BOTH);
    for store in items.filter_map(|it| it.base) {
        let (descriptor, place) = (store.operand(0), store.operand(1));
        let Some(ty) = descriptor_type(descriptor) else { continue };
        let builder = Builder::after(construct.call);
        let (copy, returned) = (builder.local(ty, 8), builder.load(descriptor.ty(), place));
        builder.copy(copy, descriptor, builder.module.size_of(ty), 8);
        builder.store(returned, copy);
        // Without a device, the runtime leaves the array as it was.
        builder.store(builder.select(builder.equal(returned, descriptor), descriptor, copy), place);
    }
}

/// A region gets a copy of an assumed-shape argument's descriptor. For an absent argument flang passes
/// that too, unfilled, where `present` expects a null pointer.
pub fn pass_absence(construct: &Construct) {
    for (item, _) in construct.parameters() {
        let item = construct.items[item];
        let Some(base) = item.base else { continue };
        let copy = base.operand(0);
        let Some((ty, argument)) = descriptor_type(copy).zip(argument_copied_to(copy)) else {
            continue;
        };
        let builder = Builder::after(copy.as_instruction().expect("it is a local variable"));
        builder.store(ty.zero(), copy);
        let null = argument.ty().zero();
        let passed = builder.select(builder.equal(argument, null), null, copy);
        let fallback = construct.fallback.filter(|it| it.function() == base.function());
        for user in [base].into_iter().chain(item.begin).chain(fallback) {
            user.replace_operand(copy, passed);
        }
    }
}

/// The argument that may be absent, if that alone fills this local variable.
fn argument_copied_to(variable: Value) -> Option<Value> {
    let function = variable.made_by(Opcode::Alloca)?.function();
    let fills = |it: &Instruction| it.llvm_intrinsic().is_some() && it.operand(0) == variable;
    let mut sources =
        variable.using_instructions().into_iter().filter(fills).map(|it| it.operand(1));
    let argument = sources.next().filter(|it| function.parameters().contains(it))?;
    let is_tested = argument.users().iter().any(|it| it.opcode() == Opcode::PtrToInt);
    (is_tested && sources.all(|it| it == argument)).then_some(argument)
}

/// `allocate` aligns to 16 bytes, so most of a CPU's vectors and a GPU's rows would straddle two cache
/// lines. Small arrays and temporaries keep the quicker allocation.
pub fn align(module: Module) {
    const LARGE_BITS: u64 = 16;
    let long = module.integer(64);
    for call in module.calls_of("malloc") {
        let bytes = call.operand(0);
        let is_temporary = call.users().iter().any(|it| it.calls("free"));
        if is_temporary
            || bytes.ty() != long
            || bytes.integer().is_some_and(|it| it >> LARGE_BITS == 0)
        {
            continue;
        }
        let builder = Builder::before(call);
        let excess = builder.binary(Opcode::LShr, bytes, builder.long(LARGE_BITS));
        let is_small = builder.equal(excess, long.zero());
        let alignment = builder.select(is_small, builder.long(16), builder.long(128));
        let memalign = module.declared("memalign", module.pointer(), &[long, long]);
        call.replace(*builder.call(memalign, &[alignment, bytes]));
    }
}
