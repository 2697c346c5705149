//! Finds what the image exports, and makes everything else private.

use crate::builtins::{builtin_for, intrinsic_for};
use crate::device_runtime::{self, THREAD_LAYOUT};
use crate::intrinsics::Intrinsic;
use crate::llvm::{Builder, Function, Linkage, Module, Opcode, Variable};
use crate::{Refusal, Result};
use ompzc_loader::opencl_image::{
    CLOCK_ORIGIN, CLOCK_PERIOD, DEVICE_COUNT, DEVICE_NUMBER, MAX_TEAMS,
};

pub const CONSTRUCTOR: &str = "the constructors of device variables";
pub const CLOCK_READER: &str = "the reading of the device's clock";

/// Returns a function for each target region that has its name and takes its arguments, and then
/// [`CONSTRUCTOR`] and [`CLOCK_READER`] where they are needed.
pub fn prepare(module: Module) -> Result<Vec<Function>> {
    let kernels: Vec<_> = module.functions().into_iter().filter(|each| each.is_kernel()).collect();
    kernels.iter().try_for_each(|&kernel| check(kernel))?;
    module.resolve_aliases();
    module.functions().into_iter().for_each(prepare_function);
    let mut roots: Vec<_> = kernels.into_iter().map(without_hidden_parameter).collect();
    roots.extend(gather_constructors(module));
    module.variables().into_iter().for_each(prepare_variable);
    for call in
        ["llvm.trap", "llvm.debugtrap", "llvm.ubsantrap"].iter().flat_map(|it| module.calls_of(it))
    {
        Builder::before(call).call_runtime("__ompzc_trap", &[]);
        call.erase();
    }
    // Clang 23 passes pointers through this in case they are the host's, as `dispatch` does.
    for call in module.calls_of("__llvm_omp_indirect_call_lookup") {
        call.replace(Builder::before(call).convert(call.operand(0), call.ty()));
    }
    module.run_passes("globaldce")?;
    module.erase_unreachable_blocks();
    roots.extend(write_clock_reader(module));
    let settings = [DEVICE_NUMBER, DEVICE_COUNT, MAX_TEAMS, CLOCK_ORIGIN, CLOCK_PERIOD];
    for variable in settings.iter().filter_map(|it| module.variable(it)) {
        variable.set_initializer(variable.value_type().constant(0));
    }
    Ok(roots)
}

/// The rewrites rely on the form of clang's loops. Its front end starts every kernel by saving the
/// hidden parameter, and any optimisation removes that.
fn check(kernel: Function) -> Result<()> {
    let users = kernel.parameters().get(hidden_position(kernel)).map(|hidden| hidden.users());
    let users = users.unwrap_or_default();
    let why = if !users.iter().any(|user| user.opcode() == Opcode::Store) {
        "its device code is already optimised; compile it with `ompzc cc`, without -save-temps"
    } else if kernel.calls_of("__kmpc_target_init").is_empty() {
        "`ompx_bare` kernels are not supported"
    } else {
        return Ok(());
    };
    Err(Refusal::new(why).at(kernel.entry().terminator()).into())
}

/// The hidden parameter goes to the call that starts the kernel. It is first up to clang 22, then last.
fn hidden_position(kernel: Function) -> usize {
    let hidden = kernel.calls_of("__kmpc_target_init").first().map(|start| start.operand(1));
    kernel.parameters().iter().position(|&each| Some(each) == hidden).unwrap_or(0)
}

fn without_hidden_parameter(kernel: Function) -> Function {
    let (module, name) = (kernel.module(), kernel.name());
    kernel.set_name(&format!("{name}_clang"));
    kernel.force_inlining();
    let (hidden, mut types) = (hidden_position(kernel), kernel.parameter_types());
    types.remove(hidden);
    let root = module.add_function(&name, module.void(), &types);
    let builder = Builder::at_end(root.append_block());
    let mut arguments = root.parameters();
    arguments.insert(hidden, builder.long(0));
    builder.call(kernel, &arguments);
    builder.finish();
    root
}

fn gather_constructors(module: Module) -> Option<Function> {
    let list = module.variable("llvm.global_ctors")?.initializer()?;
    let mut constructors: Vec<_> = (0..list.ty().member_count()?)
        .filter_map(|index| list.member(index))
        .filter_map(|it| Some((it.member(0)?.integer()?, it.member(1)?.base().as_function()?)))
        .collect();
    constructors.sort_by_key(|&(priority, _)| priority);
    let function = module.add_function(CONSTRUCTOR, module.void(), &[]);
    let builder = Builder::at_end(function.append_block());
    for (_, constructor) in constructors {
        builder.call(constructor, &[]);
    }
    builder.finish();
    Some(function)
}

fn write_clock_reader(module: Module) -> Option<Function> {
    module.variable(CLOCK_PERIOD)?;
    let origin = (module.variable(CLOCK_ORIGIN))
        .unwrap_or_else(|| module.add_variable(CLOCK_ORIGIN, module.integer(64).zero()));
    let builder =
        Builder::at_end(module.add_function(CLOCK_READER, module.void(), &[]).append_block());
    builder.store(*Intrinsic::Clock.call(&builder), *origin);
    builder.finish();
    Some(builder.function)
}

/// The host may name any exported variable, except those meant for LLVM's own runtimes.
fn prepare_variable(variable: Variable) {
    let name = variable.name();
    let is_ours_alone = [
        "__omp_rtl_",
        "__oclc_",
        "__openmp_",
        "__dso_handle",
        "_gomp_critical",
        "_ZSt7nothrow",
        "pl_cond_",
        "_pl_cond_",
    ]
    .iter()
    .any(|prefix| name.starts_with(prefix))
        // Flang's literals, constants and descriptions of types.
        || (name.starts_with("_Q") && ["QQ", "EC", "EX"].iter().any(|tag| name.contains(tag)))
        || name.ends_with("_exec_mode")
        || name.ends_with("_kernel_environment")
        || name.ends_with("_dynamic_environment");
    if name.starts_with("llvm.") {
        variable.delete();
    } else if variable.is_defined() && variable.is_exported() && name != THREAD_LAYOUT {
        variable.set_linkage(if is_ours_alone { Linkage::Internal } else { Linkage::External });
    }
}

fn prepare_function(function: Function) {
    if !function.is_defined() {
        return prepare_declaration(function);
    }
    // At -O0 clang marks every function so, which is not the program's wish.
    if function.has_attribute("optnone") {
        function.remove_attribute("noinline");
    }
    for attribute in
        ["target-cpu", "target-features", "optnone", "optsize", "minsize", "no-builtins"]
    {
        function.remove_attribute(attribute);
    }
    // OpenCL C has no parameter that is a copy in memory.
    if function.has_parameter_attribute("byval") {
        function.force_inlining();
    }
    function.forget_subprogram();
    function.make_callable();
    let is_kept = function.name().starts_with(device_runtime::PREFIX);
    function.set_linkage(if is_kept { Linkage::External } else { Linkage::Internal });
}

fn prepare_declaration(function: Function) {
    // A copy of a barrier would let work-items wait at different ones.
    if function.name() == Intrinsic::Barrier.symbol() {
        function.add_attribute("nomerge");
    } else if Intrinsic::named(&function.name()).is_some() && function.has_attribute("memory") {
        function.remove_attribute("convergent");
        function.add_attribute("speculatable");
    }
    if function.is_llvm_intrinsic() || builtin_for(function).is_none() {
        return;
    }
    // Kernels have no `errno`, so these have no effects.
    function.remove_attribute("convergent");
    for attribute in ["memory", "nounwind", "willreturn", "nosync"] {
        function.add_attribute(attribute);
    }
    if let Some(name) = intrinsic_for(function).filter(|_| !function.is_address_taken()) {
        let (result, parameters) = (function.result_type(), function.parameter_types());
        function.replace_uses(*function.module().declared(&name, result, &parameters));
    }
}
