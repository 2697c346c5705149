//! Calls that the headers of the C++ library and of clang leave, and that a device has no code for.

use crate::frontend::printf::{COMPLAIN, constant_text};
use crate::llvm::{Builder, Instruction, Module};
use ompzc_loader::symbols::demangled;

pub fn rewrite(module: Module) {
    for function in module.functions() {
        let name = function.name();
        if let Some(stand_in) = stand_in_for(&name).and_then(|it| module.function(&it)) {
            function
                .call_sites()
                .into_iter()
                .for_each(|it| it.replace(*Builder::before(it).call(stand_in, &it.arguments())));
        } else if name == "static_assert" && !function.is_defined() {
            // Clang's <math.h> has these in C, where they are calls unless <assert.h> came first.
            function.call_sites().into_iter().for_each(|it| it.replace(it.ty().poison()));
        } else if let Some(exception) = thrown_by(&name) {
            function.call_sites().into_iter().for_each(|call| stop_instead(call, &exception));
        }
    }
}

/// The device runtime's name for one of AMD's built-ins, or for a Bessel function that clang's <math.h>
/// computes by a recurrence that is not stable.
fn stand_in_for(symbol: &str) -> Option<String> {
    if let Some(builtin) = symbol.strip_prefix("llvm.amdgcn.") {
        return Some(format!("__ompzc_amdgcn_{}", builtin.replace('.', "_")));
    }
    let name = symbol.split_once("$ompvariant")?.0.trim_start_matches("_ZL");
    let name = name.trim_start_matches(|it: char| it.is_ascii_digit());
    ["jn", "jnf", "yn", "ynf"].contains(&name).then(|| format!("__ompzc_{name}"))
}

/// The library throws through functions such as `std::__throw_out_of_range_fmt`.
fn thrown_by(symbol: &str) -> Option<String> {
    let name = symbol.contains("__throw_").then(|| demangled(symbol))?;
    let (_, rest) = name.strip_prefix("std::")?.split_once('(')?.0.split_once("__throw_")?;
    Some(rest.split(['[', '<']).next()?.trim_end_matches("_fmt").to_owned())
}

/// A kernel cannot catch, so it stops with the exception's message.
fn stop_instead(call: Instruction, exception: &str) {
    let (builder, module) = (Builder::before(call), call.module());
    let mut arguments = call.arguments();
    let is_format = call.callee().is_some_and(|it| it.is_variadic());
    let mut format = format!("it threw std::{exception}").into_bytes();
    match arguments.first().filter(|it| it.ty().is_pointer()).map(|&it| constant_text(it)) {
        Some(Some(text)) if is_format => {
            format.extend([b": ", &text[..]].concat());
            arguments.remove(0);
        }
        Some(_) => format.extend(b": %s"),
        None => arguments.clear(),
    }
    format.push(b'\n');
    arguments.insert(0, *module.add_text(&format));
    builder.call_runtime(COMPLAIN, &arguments);
    builder.call_runtime("__ompzc_fail", &[]);
    call.erase();
}
