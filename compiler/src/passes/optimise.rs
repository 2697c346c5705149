//! What leaves each target's module to LLVM's optimiser, and what makes its result printable.

use super::{Lowering, Program, vectorise};
use crate::Result;
use crate::intrinsics::Intrinsic;
use crate::llvm::{Linkage, Module, Unrolling};

/// All targets share one buffer of variables, so none may change a variable's name or layout.
pub fn pin_variables(program: &mut Program) -> Result<()> {
    for variable in program.module.variables().into_iter().filter(|each| each.is_defined()) {
        if variable.is_exported() && variable.name() != crate::device_runtime::THREAD_LAYOUT {
            program.exported.insert(variable.name());
        } else if variable.name().is_empty() {
            variable.set_name("unnamed");
        }
        variable.set_linkage(Linkage::External);
    }
    Ok(())
}

/// Tells the device runtime its target, and drops the kernels that are not for it.
pub fn specialise(lowering: &mut Lowering) -> Result<()> {
    let (module, target) = (lowering.module, lowering.target);
    let answers =
        [(Intrinsic::Shape, target.shape as u64), (Intrinsic::IsForCpu, target.is_for_cpu.into())];
    for (question, answer) in answers {
        question
            .all_calls(module)
            .into_iter()
            .for_each(|call| call.replace(call.ty().constant(answer)));
    }
    if target.is_for_cpu {
        Intrinsic::Lanes
            .all_calls(module)
            .into_iter()
            .for_each(|it| it.replace(it.ty().constant(1)));
    }
    keep_only(lowering, |name| name.starts_with(crate::device_runtime::PREFIX))?;
    module.run_passes("function(sccp,instsimplify,simplifycfg),globaldce")
}

pub fn keep_only_drafts(lowering: &Lowering) -> Result<()> {
    keep_only(lowering, |_| false)
}

fn keep_only(lowering: &Lowering, is_kept: impl Fn(&str) -> bool) -> Result<()> {
    let entries = lowering.drafts.iter().map(|draft| draft.entry);
    let kept: Vec<_> = entries.chain(lowering.roots()).collect();
    for function in lowering.module.definitions() {
        if !kept.contains(&function) && !is_kept(&function.name()) {
            function.set_linkage(Linkage::Internal);
        }
    }
    lowering.module.run_passes("globaldce")
}

/// LLVM's pipeline without its last part, which unrolls and vectorises for a known processor. That is left
/// to the driver, and to our own pass for CPUs.
pub fn run(lowering: &mut Lowering) -> Result<()> {
    let module = lowering.module;
    keep_only_drafts(lowering)?;
    // Only now, since it would have kept the barriers' callers from being inlined.
    module.function(Intrinsic::Barrier.symbol()).inspect(|it| it.add_attribute("noduplicate"));
    // Short loops within an iteration would keep a CPU from vectorising the loop around them.
    // -O3 also copies a loop for each outcome of a test that it does not change.
    let (level, unrolling) = if lowering.target.is_for_cpu {
        (3, Unrolling::WhenShort)
    } else {
        (2, Unrolling::WhenAsked)
    };
    module.definitions().into_iter().for_each(vectorise::keep_rolled);
    let last = "lower-constant-intrinsics,loop(loop-rotate,loop-deletion),instsimplify,simplifycfg";
    module.run_pipeline(
        &format!("thinlto-pre-link<O{level}>,function({last}),globaldce"),
        unrolling,
    )?;
    crate::frontend::clang::objects::erase_lifetime_markers(module);
    Ok(())
}

/// Leaves only two-way branches, and loops that have one entry, as OpenCL requires.
pub fn legalise(lowering: &mut Lowering) -> Result<()> {
    let run = |module: Module| {
        super::contract::run(module);
        module.definitions().into_iter().for_each(vectorise::protect_shifts);
        module.expand_vector_reductions()?;
        module.run_passes("function(scalarize-masked-mem-intrin,dce,lower-switch,fix-irreducible)")
    };
    lowering.scalar.into_iter().chain([lowering.module]).try_for_each(run)
}
