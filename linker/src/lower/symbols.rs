//! Finds what the image exports, and makes everything else private and ready to inline.

use crate::emit::is_pure_builtin;
use crate::llvm::{Builder, Linkage, Module, Opcode, Value};
use crate::{Refusal, Result};
use ompzc_loader::opencl_image::{DEVICE_COUNT, DEVICE_NUMBER};

const RUNTIME_PREFIX: &str = "__ompzc_";

pub struct Roots {
    pub kernels: Vec<Value>,
    /// Calls the constructors of all variables.
    pub constructor: Option<Value>,
}

pub fn prepare(module: Module) -> Result<Roots> {
    let kernels: Vec<_> = module.functions().into_iter().filter(|each| each.is_kernel()).collect();
    kernels.iter().try_for_each(|&kernel| check_unoptimised(kernel))?;
    let constructor = gather_constructors(module);
    for alias in module.aliases() {
        alias.replace_uses(alias.operand(0));
        alias.set_linkage(Linkage::Internal);
    }
    for variable in module.variables() {
        prepare_variable(variable);
    }
    for function in module.functions() {
        let is_root = kernels.contains(&function) || constructor == Some(function);
        prepare_function(function, is_root || function.name().starts_with(RUNTIME_PREFIX));
    }
    for call in module.calls_of("llvm.trap") {
        Builder::before(module, call).call_runtime("abort", &[]);
        call.erase();
    }
    module.run_passes("globaldce")?;
    for variable in [DEVICE_NUMBER, DEVICE_COUNT].iter().filter_map(|name| module.variable(name)) {
        variable.set_initializer(variable.value_type().constant(0));
    }
    Ok(Roots { kernels, constructor })
}

pub fn keep_only(module: Module, variants: &[Value]) -> Result<()> {
    for function in module.functions() {
        if function.is_defined() && !variants.contains(&function) {
            function.set_linkage(Linkage::Internal);
        }
    }
    for layout in ["__ompzc_thread_layout", "__ompzc_region_layout"] {
        module.variable(layout).inspect(|variable| variable.set_linkage(Linkage::Internal));
    }
    // A copy of the barrier would let work-items wait at different ones.
    module.function("__cl_ompzc_barrier").inspect(|barrier| barrier.add_attribute("noduplicate"));
    module.run_passes("globaldce")
}

/// The rewrites rely on the form of clang's loops. Its front end starts every kernel by saving the
/// hidden parameter, and any optimisation removes that.
fn check_unoptimised(kernel: Value) -> Result<()> {
    let users = kernel.parameters().first().map(|hidden| hidden.users()).unwrap_or_default();
    if users.iter().any(|user| user.opcode() == Opcode::Store) {
        return Ok(());
    }
    let why =
        "its device code is already optimised; compile it with `ompzc cc`, without -save-temps";
    Err(Refusal::new(why).at(kernel.entry().first()).into())
}

fn gather_constructors(module: Module) -> Option<Value> {
    let list = module.variable("llvm.global_ctors")?.initializer()?;
    let mut constructors: Vec<_> = (0..list.ty().member_count()?)
        .filter_map(|index| list.member(index))
        .filter_map(|entry| Some((entry.member(0)?.integer()?, entry.member(1)?)))
        .collect();
    constructors.sort_by_key(|&(priority, _)| priority);
    let function = module.add_function("the constructors of device variables", &[], false);
    let builder = Builder::at_end(module, function.append_block());
    for (_, constructor) in constructors {
        builder.call(constructor.without_space_casts(), &[]);
    }
    builder.finish();
    Some(function)
}

/// The host may name any exported variable, except those meant for LLVM's own runtimes.
fn prepare_variable(variable: Value) {
    let name = variable.name();
    let is_ours_alone = ["__omp_rtl_", "__oclc_", "__openmp_", "__dso_handle", "_gomp_critical"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
        || name.ends_with("_kernel_environment")
        || name.ends_with("_dynamic_environment");
    if name.starts_with("llvm.") {
        variable.delete_variable();
    } else if variable.is_defined() && variable.is_exported() {
        variable.set_linkage(if is_ours_alone { Linkage::Internal } else { Linkage::External });
    }
}

fn prepare_function(function: Value, keep: bool) {
    if !function.is_defined() {
        if is_pure_builtin(function) {
            for attribute in ["memory", "nounwind", "willreturn", "nosync"] {
                function.add_attribute(attribute);
            }
        }
        return;
    }
    for attribute in ["target-cpu", "target-features", "optnone", "noinline"] {
        function.remove_attribute(attribute);
    }
    for call in function.users().into_iter().filter(|user| user.callee() == Some(function)) {
        call.remove_call_attribute("noinline");
    }
    function.add_attribute("alwaysinline");
    function.make_callable();
    function.set_linkage(if keep { Linkage::External } else { Linkage::Internal });
}
