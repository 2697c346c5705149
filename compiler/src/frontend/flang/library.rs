//! Flang's calls of complex functions, whose names and calling convention are not C's.

use crate::llvm::{Builder, Function, Instruction, Module, Type, Value};

const COMPLEX: &str = "cabs cacos cacosh casin casinh catan catanh ccos ccosh cexp clog cpow csin csinh csqrt ctan ctanh";

/// Gives a declaration such as `__ocml_cexp_f32` its name in C.
pub fn rename(function: Function) {
    let name = function.name();
    let Some((stem, ty)) = name.strip_prefix("__ocml_").and_then(|it| it.split_once('_')) else {
        return;
    };
    if COMPLEX.split(' ').any(|it| it == stem) {
        let name = format!("{stem}{}", if ty == "f32" { "f" } else { "" });
        match function.module().function(&name) {
            Some(other) => function.replace_uses(*other),
            None => function.set_name(&name),
        }
    }
}

/// Where a call and its callee group the same bytes differently, passes them through memory.
pub fn regroup_arguments(module: Module) {
    for function in module.definitions().into_iter().filter(|it| !it.is_variadic()) {
        for call in function.call_sites() {
            if call.called_type() != function.value_type() {
                _ = regroup(call, function);
            }
        }
    }
}

fn regroup(call: Instruction, callee: Function) -> Option<()> {
    let (builder, module) = (Builder::before(call), call.module());
    let bytes = |types: &[Type]| types.iter().map(|&it| module.size_of(it)).sum::<u64>();
    let (given, wanted) =
        (Vec::from_iter(call.arguments().into_iter().map(Value::ty)), callee.parameter_types());
    let results = [call.ty(), callee.result_type()];
    let is_numbers =
        !given.iter().chain(&wanted).chain(&results).any(|it| it.is_pointer() || it.is_void());
    (is_numbers && bytes(&given) == bytes(&wanted) && bytes(&results[..1]) == bytes(&results[1..]))
        .then_some(())?;
    let recast = |values: &[Value], types: &[Type]| {
        let buffer = builder.local(module.integer(8).array(bytes(types)), 8);
        let own: Vec<_> = values.iter().map(|it| it.ty()).collect();
        for (at, &value) in values.iter().enumerate() {
            builder.store(value, builder.offset(buffer, bytes(&own[..at])));
        }
        let load = |at: usize| builder.load(types[at], builder.offset(buffer, bytes(&types[..at])));
        Vec::from_iter((0..types.len()).map(load))
    };
    let result = builder.call(callee, &recast(&call.arguments(), &wanted));
    call.replace(recast(&[*result], &[call.ty()])[0]);
    Some(())
}
