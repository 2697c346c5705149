//! An outlined function of flang's takes what it captures in a struct, which its one caller fills just
//! before the call. This makes each field a parameter.

use crate::frontend::clang::objects::relocate;
use crate::llvm::{Builder, Function, Instruction, Opcode, Type, Value};

/// The code of `old`, in a function that takes `leading` and then the values that are returned with it.
/// The caller must replace the other parameters of `old`, and then delete it.
pub fn unpack(
    old: Function,
    call: Instruction,
    leading: &[Type],
) -> Option<(Function, Vec<Value>)> {
    let (module, builder) = (old.module(), Builder::before(call));
    let context = old.parameters().pop().filter(|it| it.ty() == module.pointer());
    let mut fields = context.map(Value::using_instructions).unwrap_or_default();
    // A function that captures nothing may end with another parameter.
    fields.retain(|it| it.is(&[Opcode::GetElementPtr]));
    fields.sort_by_key(|it| module.steps_of(**it).constant);
    let mut used = Vec::new();
    for field in fields {
        let [load] = field.using_instructions()[..] else { return None };
        let store = filling(field, call)?;
        if load.users().is_empty() {
            load.erase();
        } else {
            let value = store.operand(0);
            let ty = if value.ty().is_pointer() { module.pointer() } else { value.ty() };
            used.push((load, builder.convert(value, ty)));
        }
        store.erase();
        if field.users().is_empty() {
            field.erase();
        }
    }
    let captures: Vec<_> = used.iter().map(|&(_, value)| value).collect();
    let new =
        old.redeclared(&[leading, &Vec::from_iter(captures.iter().map(|it| it.ty()))].concat());
    new.force_inlining();
    for (&(load, _), &parameter) in used.iter().zip(&new.parameters()[leading.len()..]) {
        let field = load.operand(0).as_instruction()?;
        if load.ty() == parameter.ty() {
            load.replace(parameter)
        } else {
            relocate(load, parameter)
        }
        field.erase();
    }
    Some((new, captures))
}

/// What a captured value is outside all the outlined functions that it has passed through.
pub fn origin(value: Value) -> Value {
    let outer = || {
        let load = value.made_by(Opcode::Load).filter(|it| it.name().starts_with("loadgep"))?;
        let [call] = load.function().using_instructions()[..] else { return None };
        filling(load.operand(0).made_by(Opcode::GetElementPtr)?, call)
    };
    outer().map_or(value, |store| origin(store.operand(0)))
}

/// The store to the same field of the caller's struct.
fn filling(field: Instruction, call: Instruction) -> Option<Instruction> {
    let place = |it: Value| (it.indexed_type(), call.module().steps_of(it).constant);
    let earlier = call.block().instructions().into_iter().take_while(|&it| it != call);
    let stores = earlier.filter(|it| it.is(&[Opcode::Store]));
    stores
        .filter(|it| {
            it.operand(1)
                .made_by(Opcode::GetElementPtr)
                .is_some_and(|it| place(*it) == place(*field))
        })
        .last()
}
