//! The passes, each listed once. After each, the module is verified and can be dumped.
//!
//! [`COMMON`] runs on the linked program. Then each [`Target`] gets a copy of the result, with the
//! kernels that it suits, and [`FOR_EACH_TARGET`] runs on that.

mod bounds;
mod callbacks;
mod contract;
mod dispatch;
mod inline;
mod long_double;
mod looped_teams;
mod loops;
mod notes;
mod optimise;
mod precondition;
mod recursion;
mod reductions;
mod resumable;
mod spans;
mod spill;
mod spmd;
mod state;
mod state_machine;
mod stops;
mod thread_loops;
mod thread_state;
pub mod vector_notes;
mod vectorise;

pub use state::{Draft, Lowering, Program, Target};

use crate::analysis::isolation;
use crate::analysis::survey::Survey;
use crate::frontend::{clang, flang, printf, variadic};
use crate::llvm::Module;
use crate::{Error, Result};
use ompzc_loader::opencl_image::Refused;
use std::collections::HashSet;

/// Is given each pass's name, and the module's text after it.
pub type Dump<'a> = &'a mut dyn FnMut(&str, &dyn std::fmt::Display);

type Pass<T> = (&'static str, fn(&mut T) -> Result<()>);

const COMMON: &[Pass<Program>] = &[
    ("symbols", |it| clang::symbols::prepare(it.module).map(|roots| it.set_roots(roots))),
    ("flang-constructs", |it| flang::constructs::rewrite(it.module)),
    ("flang-descriptors", Program::unpack_descriptors),
    ("flang-originals", |it| infallible(flang::arrays::read_originals_early, it.module)),
    ("flang-library", |it| infallible(flang::library::regroup_arguments, it.module)),
    ("flang-printing", |it| infallible(flang::printing::rewrite, it.module)),
    ("clang-mends", |it| clang::mends::rewrite(it.module)),
    ("clang-loops", |it| clang::loops::rewrite(it.module)),
    ("clang-doacross", |it| infallible(clang::doacross::rewrite, it.module)),
    ("promote", |it| it.module.run_passes("function(sroa,instsimplify,early-cse)")),
    ("clang-objects", |it| infallible(clang::objects::rewrite_allocations, it.module)),
    ("flang-arrays", |it| infallible(flang::arrays::rewrite, it.module)),
    ("clang-reductions", |it| clang::reductions::rewrite(it.module)),
    ("flang-teams", |it| flang::teams::rewrite(it.module)),
    ("clang-regions", |it| clang::regions::rewrite(it.module)),
    ("run-time-sizes", |it| infallible(clang::objects::rewrite_run_time_sizes, it.module)),
    ("library", |it| infallible(clang::library::rewrite, it.module)),
    ("printf", |it| infallible(printf::rewrite, it.module)),
    ("dispatch", dispatch::run),
    ("variadic", |it| infallible(variadic::rewrite, it.module)),
    ("survey", Program::survey),
    ("simplify", inline::simplify_program),
    ("long-double", long_double::narrow),
    ("recursion", recursion::remove),
    ("free-schedules", loops::free_schedules),
    ("stops", stops::turn_into_returns),
    ("pin-variables", optimise::pin_variables),
];

const FOR_EACH_TARGET: &[Pass<Lowering>] = &[
    ("specialise", optimise::specialise),
    ("contain-stops", stops::contain),
    ("loops", loops::lower),
    ("thread-reductions", reductions::lower_across_threads),
    ("inline-sequential", inline::required),
    ("spmd", spmd::run),
    ("team-reductions", reductions::lower_across_teams),
    ("split-parts", state_machine::split),
    ("serial-regions", callbacks::run_regions_alone),
    ("inline-regions", inline::required),
    ("thread-state", thread_state::bind),
    ("notes", notes::read),
    ("state-machine", state_machine::join),
    ("optimise", optimise::run),
    ("thread-loops", thread_loops::run),
    ("looped-teams", looped_teams::run),
    ("vectorise", vectorise::run),
    ("legalise", optimise::legalise),
];

/// These follow for `--check-bounds`.
const FOR_CHECKING: &[Pass<Lowering>] =
    &[("check-bounds", bounds::check_accesses), ("leave-loops", bounds::leave_loops)];

fn infallible(pass: fn(Module), module: Module) -> Result<()> {
    pass(module);
    Ok(())
}

impl Program {
    /// Where a pass refuses a function, starts again without the regions that use it.
    pub fn prepare_all_possible(
        linked: Module,
        runtime: &HashSet<String>,
        checks_bounds: bool,
        dump: Dump<'_>,
    ) -> Result<(Self, Vec<Refused>)> {
        if checks_bounds {
            bounds::keep_reads_in_place(linked);
        }
        let mut refused = Vec::new();
        loop {
            let module = linked.duplicate();
            let refusals = match Self::prepare(module, runtime.clone(), checks_bounds, dump) {
                Err(Error::Refused(refusals)) => refusals,
                outcome => return outcome.map(|program| (program, refused)),
            };
            let earlier = refused.len();
            for kernel in linked.definitions().into_iter().filter(|it| it.is_kernel()) {
                let region = module.function(&kernel.name());
                if let Some(region) = region.and_then(|it| isolation::refused_by(it, &refusals)) {
                    refused.push(region);
                    kernel.make_callable();
                }
            }
            if refused.len() == earlier {
                return Err(Error::Refused(refusals));
            }
        }
    }

    fn prepare(
        module: Module,
        runtime: HashSet<String>,
        checks_bounds: bool,
        dump: Dump<'_>,
    ) -> Result<Self> {
        let (kernels, exported, descriptors) = Default::default();
        let checks = checks_bounds.then(Default::default);
        let mut program = Self { module, runtime, kernels, exported, descriptors, checks };
        run(COMMON, &mut program, module, "common", dump).map(|()| program)
    }

    /// `None` if no kernel is wanted.
    pub fn lower(
        &self,
        target: Target,
        is_wanted: impl Fn(&str, &Survey) -> bool,
        dump: Dump<'_>,
    ) -> Result<Option<Lowering>> {
        let wanted: Vec<_> = self.kernels.iter().filter(|(name, it)| is_wanted(name, it)).collect();
        if wanted.is_empty() {
            return Ok(None);
        }
        let module = self.module.duplicate();
        let draft = |(name, _): &(String, _)| Draft {
            name: name.clone(),
            entry: module.function(name).expect("a kernel has its function"),
            parts: None,
            finish: None,
            loops_over_threads: false,
            extents: Vec::new(),
            threads: None,
            stack_bytes: None,
        };
        let mut lowering = Lowering {
            module,
            target,
            drafts: wanted.into_iter().map(draft).collect(),
            dropped: Vec::new(),
            scalar: None,
            numbering: self.checks.clone().unwrap_or_default(),
        };
        let name =
            format!("{}{}", target.shape.name(), if target.is_for_cpu { "-cpu" } else { "" });
        run(FOR_EACH_TARGET, &mut lowering, module, &name, dump)?;
        if target.checks_bounds {
            run(FOR_CHECKING, &mut lowering, module, &name, dump)?;
        }
        Ok(Some(lowering))
    }
}

fn run<T>(
    passes: &[Pass<T>],
    state: &mut T,
    module: Module,
    stage: &str,
    dump: Dump<'_>,
) -> Result<()> {
    for (name, pass) in passes {
        pass(state)?;
        dump(&format!("{stage}-{name}"), &module);
        if let Some(why) = module.verify() {
            return Err(Error::Internal(format!(
                "the pass {stage}-{name} left broken code: {why}"
            )));
        }
    }
    Ok(())
}
