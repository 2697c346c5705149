//! Reductions of arrays. Flang's item is a descriptor, and ours must be the elements themselves.

use crate::analysis::flow::Flow;
use crate::frontend::clang::reductions::{self, Call};
use crate::frontend::outline::Region;
use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Value};

/// A descriptor's members: the address, an element's size, five that are small, and the dimensions.
const DIMENSIONS: u64 = 7;

/// A private copy whose shape is constant.
#[derive(Clone, Copy)]
struct Array {
    descriptor: Instruction,
    elements: Instruction,
}

/// A second launch may add the result to the original, whose descriptor is a variable of the first. So
/// the descriptor is read before the reduction. Flang's copies of descriptors must still be whole.
pub fn read_originals_early(module: Module) {
    for call in reductions::calls(module) {
        let Some(first) = call.commit_start() else { continue };
        let commit = Region::dominated_by(first, &Flow::of(first.function()));
        let early = Builder::before(call.call);
        for copy in commit.instructions() {
            if !copy.llvm_intrinsic().is_some_and(|it| it.starts_with("memcpy.")) {
                continue;
            }
            let (to, from, late) = (copy.operand(0), copy.operand(1), Builder::before(copy));
            let Some(object) = descriptor_at(to).filter(|_| !commit.has(from)) else { continue };
            for at in (0..object.allocated_bytes().unwrap_or(0)).step_by(8) {
                let ty = if at == 0 { module.pointer() } else { module.integer(64) };
                late.store(early.load(ty, early.offset(from, at)), late.offset(to, at));
            }
            copy.erase();
        }
    }
}

fn descriptor_at(address: Value) -> Option<Instruction> {
    address.base().made_by(Opcode::Alloca).filter(|it| it.allocated_type().is_descriptor())
}

pub fn rewrite(module: Module) {
    for call in reductions::calls(module) {
        _ = rewrite_one(&call);
    }
}

fn rewrite_one(call: &Call) -> Option<()> {
    let stores = call.item_stores()?;
    let arrays: Vec<_> = stores.iter().map(|it| Array::described_by(it.operand(0))).collect();
    arrays.iter().any(Option::is_some).then_some(())?;
    let combining = call.combining()?;
    let combiner = wrap(combining.callee()?, &arrays);
    Builder::before(combining).call(combiner, &combining.arguments());
    combining.erase();
    for (store, array) in stores.into_iter().zip(arrays) {
        let Some(array) = array else { continue };
        let builder = Builder::after(array.elements);
        let casts = array.elements.using_instructions().into_iter();
        let elements = builder.convert(*array.elements, builder.module.pointer());
        casts.filter(|it| it.is(&[Opcode::AddrSpaceCast])).for_each(|it| it.replace(elements));
        if let Some(first) = call.commit_start() {
            let commit = Region::dominated_by(first, &Flow::of(first.function()));
            let top = Builder::before(first.first());
            let own = array.describe(&top, elements);
            for part in commit.inputs().into_iter().filter(|it| it.base() == *array.descriptor) {
                commit.replace_input(part, top.offset(own, offset_of(part, top.module)));
            }
        }
        store.set_operand(0, elements);
    }
    Some(())
}

/// From the start of a descriptor, whose members have constant places.
fn offset_of(address: Value, module: Module) -> u64 {
    match address.without_space_casts() {
        step if step.opcode() == Opcode::GetElementPtr => {
            module.steps_of(step).constant as u64 + offset_of(step.operand(0), module)
        }
        _ => 0,
    }
}

impl Array {
    fn described_by(item: Value) -> Option<Self> {
        let descriptor = descriptor_at(item)?;
        let is_address = |it: &Instruction| {
            it.is(&[Opcode::Store])
                && it.operand(1).base() == *descriptor
                && it.operand(0).ty().is_pointer()
        };
        let address = descriptor.function().instructions().into_iter().find(is_address)?.operand(0);
        let elements = address.base().made_by(Opcode::Alloca)?;
        elements.allocated_bytes().map(|_| Self { descriptor, elements })
    }

    /// A new descriptor, with what flang's code for combining reads.
    fn describe(self, builder: &Builder, elements: Value) -> Value {
        let (module, ty) = (builder.module, self.descriptor.allocated_type());
        let own = builder.local(ty, 8);
        builder.store(ty.zero(), own);
        builder.store(elements, own);
        let put = |offset, number| builder.store(builder.long(number), builder.offset(own, offset));
        let mut part = self.elements.allocated_type();
        for dimension in (0..ty.member(DIMENSIONS).member_count().unwrap_or(0)).rev() {
            let (at, extent) =
                (module.offset_of(ty, DIMENSIONS) + 24 * dimension, part.member_count());
            part = part.member(0);
            put(at, 1);
            put(at + 8, extent.unwrap_or(0));
            put(at + 16, module.size_of(part));
        }
        put(8, module.size_of(part));
        own
    }
}

fn wrap(combiner: Function, arrays: &[Option<Array>]) -> Function {
    let module = combiner.module();
    let builder = Builder::helper(module, &combiner.name(), &[module.pointer(); 2]);
    let described = |list: Value| {
        let own = builder.local(module.pointer().array(arrays.len() as u64), 8);
        for (at, array) in (0..).step_by(8).zip(arrays) {
            let item = builder.load(module.pointer(), builder.offset(list, at));
            builder.store(
                array.map_or(item, |it| it.describe(&builder, item)),
                builder.offset(own, at),
            );
        }
        own
    };
    combiner.force_inlining();
    builder
        .call(combiner, &Vec::from_iter(builder.function.parameters().into_iter().map(described)));
    builder.finish();
    builder.function
}
