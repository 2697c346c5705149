//! Mends what flang does with the descriptors of arrays, and aligns their elements.

use super::construct::{Construct, Item, LITERAL, PTR_AND_OBJ, RETURN_PARAM, descriptor_type};
use crate::llvm::{Builder, Instruction, Module, Opcode, Value};

/// Within `use_device_addr`, flang takes what the runtime returns for a descriptor, though it is the device's
/// address of that or of the elements. This gives it a descriptor on the host, with the elements' address.
pub fn describe_device_addresses(construct: &Construct) {
    if !construct.call.calls("__tgt_target_data_begin_mapper") {
        return;
    }
    let returned = construct.items.iter().enumerate().filter(|it| it.1.flags & RETURN_PARAM != 0);
    for (index, item) in returned {
        let Some(store) = item.base else { continue };
        let descriptor = store.operand(0);
        let Some(ty) = descriptor_type(descriptor) else { continue };
        // Of an assumed-shape argument, it would map just the descriptor.
        if item.parent().is_none() {
            construct.set_flags(index, LITERAL);
        }
        let is_data = |it: &&Item| it.flags & PTR_AND_OBJ != 0 && it.parent() == item.parent();
        let section = construct.items.iter().find(is_data).and_then(|it| it.begin);
        for load in
            store.operand(1).using_instructions().into_iter().filter(|it| it.is(&[Opcode::Load]))
        {
            let builder = Builder::before(load);
            let (copy, elements) =
                (builder.local(ty, 8), builder.load(descriptor.ty(), descriptor));
            builder.copy(copy, descriptor, builder.module.size_of(ty), 8);
            let mapped = section.map_or(elements, |it| it.operand(0));
            builder.store(on_device(&builder, construct, elements, mapped), copy);
            load.replace(copy);
        }
    }
}

/// Moves `address` as far as the mapping of `mapped` does, and so not at all if there is none.
fn on_device(builder: &Builder, construct: &Construct, address: Value, mapped: Value) -> Value {
    let module = builder.module;
    let (int, long, pointer) = (module.integer(32), module.integer(64), module.pointer());
    let given = builder.convert(construct.call.operand(1), int);
    let default = builder.call(module.declared("omp_get_default_device", int, &[]), &[]);
    let device = builder.select(builder.equal(given, int.constant(u64::MAX)), *default, given);
    let find = module.declared("omp_get_mapped_ptr", pointer, &[pointer, int]);
    let found = *builder.call(find, &[mapped, device]);
    let found = builder.select(builder.equal(found, pointer.zero()), mapped, found);
    let [address, mapped, found] = [address, mapped, found].map(|it| builder.convert(it, long));
    let offset = builder.binary(Opcode::Sub, address, mapped);
    builder.convert(builder.binary(Opcode::Add, found, offset), pointer)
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
