//! Inlining. LLVM's cost model decides, except for what only a kernel's own code can do.

use super::{Lowering, Program};
use crate::Result;
use crate::analysis::calls::{called_by, is_indirect, leading_to};
use crate::constructs::{Parallel, Reduction};
use crate::frontend::clang::objects::erase_lifetime_markers;
use crate::intrinsics::Intrinsic;
use crate::llvm::{Function, Module};
use std::collections::BTreeSet;

/// Enough to find the target of a call through a pointer that was stored on the way.
pub const SIMPLIFY: &str = "sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,\
                            sroa,gvn,sccp,simplifycfg";
/// Each round resolves one more level of calls through pointers.
const MAX_ROUNDS: usize = 16;

/// The runtime's function, the callback, and the body that it calls.
const CALLBACK_DEPTH: usize = 3;

/// The constructs that a team's sequential part must have in sight.
const TEAM_CONSTRUCTS: [&str; 2] = [Parallel::MARKER, Reduction::TEAMS_MARKER];
const KERNEL_ONLY: [Intrinsic; 5] = [
    Intrinsic::Barrier,
    Intrinsic::Suspend,
    Intrinsic::Stop,
    Intrinsic::NoteExtents,
    Intrinsic::NoteThreads,
];

/// Does once what every shape would otherwise repeat, and lets later passes see through small calls.
pub fn simplify_program(program: &mut Program) -> Result<()> {
    force_towards(program.module, &TEAM_CONSTRUCTS, &program.roots());
    let each = "sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>";
    program.module.run_passes(&format!(
        "always-inline,cgscc(devirt<4>(inline,function({each}),function-attrs)),globaldce"
    ))?;
    erase_lifetime_markers(program.module);
    Ok(())
}

fn force_towards(module: Module, callees: &[&str], roots: &[Function]) {
    let calls: Vec<_> = callees.iter().flat_map(|name| module.calls_of(name)).collect();
    force(&leading_to(&calls), roots);
}

fn force(functions: &[Function], roots: &[Function]) {
    functions.iter().filter(|each| !roots.contains(each)).for_each(|each| each.force_inlining());
}

pub fn required(lowering: &mut Lowering) -> Result<()> {
    let (module, roots) = (lowering.module, lowering.roots());
    let callees = [&TEAM_CONSTRUCTS[..], &KERNEL_ONLY.map(Intrinsic::symbol)].concat();
    for _ in 0..MAX_ROUNDS {
        force_towards(module, &callees, &roots);
        if inline_and_simplify(module)? {
            continue;
        }
        // The runtime's call of a callback may show its target only in all of a kernel's code together.
        for &root in &roots {
            let functions = called_by(&[root]);
            if functions.iter().any(|each| each.instructions().into_iter().any(is_indirect)) {
                force(&functions, &roots);
            }
        }
        if !inline_and_simplify(module)? {
            break;
        }
    }
    Ok(())
}

/// Inlines the runtime's functions, and then the callbacks that they were given.
pub fn through_callbacks(module: Module) -> Result<()> {
    for _ in 0..CALLBACK_DEPTH {
        inline_and_simplify(module)?;
    }
    Ok(())
}

/// False if there was nothing to inline.
fn inline_and_simplify(module: Module) -> Result<bool> {
    let forced = module.definitions().into_iter().filter(|each| each.has_attribute("alwaysinline"));
    let callers: BTreeSet<_> =
        forced.flat_map(Function::call_sites).map(|it| it.function().name()).collect();
    if callers.is_empty() {
        return Ok(false);
    }
    forced_only(module)?;
    // A caller may itself have been inlined and deleted.
    callers
        .iter()
        .filter_map(|name| module.function(name))
        .try_for_each(|it| it.run_passes(SIMPLIFY))?;
    Ok(true)
}

pub fn forced_only(module: Module) -> Result<()> {
    module.run_passes("always-inline,globaldce")?;
    erase_lifetime_markers(module);
    Ok(())
}
