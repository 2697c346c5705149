//! Turns each target region into self-contained functions, one for each [`Shape`].
//!
//! 1. While the code still has the form that clang gave it, calls that the device runtime cannot
//!    serve by itself are rewritten: [`loops`], [`objects`], [`reductions`], [`printf`], [`regions`].
//! 2. [`survey`] reads from each region's call graph which shapes suit it.
//! 3. Each variant gets a function into which everything is inlined, since OpenCL has neither
//!    function pointers nor generic pointers. [`team`] and [`flat`] finish the shapes of those names.
//! 4. LLVM optimises the result.

mod flat;
mod inline;
mod loops;
mod objects;
mod printf;
mod reductions;
mod regions;
mod resumable;
mod survey;
mod symbols;
mod team;
pub mod vectorise;

use crate::Result;
use crate::llvm::{Builder, Module, Type, Value};
use inline::{Bound, inline_everything};
use ompzc_loader::opencl_image::{Parallelism, Shape, formula::Formula};

/// Leaves only two-way branches, and loops that have one entry, as OpenCL requires.
const TIDY: &str = "expand-reductions,dce,lower-switch,fix-irreducible";

pub struct Program {
    pub kernels: Vec<Kernel>,
    pub constructor: Option<Kernel>,
}

pub struct Kernel {
    pub name: String,
    pub parallelism: Parallelism,
    /// The solo variant is first.
    pub variants: Vec<Variant>,
}

pub struct Variant {
    pub shape: Shape,
    /// Takes the region's arguments, without clang's hidden first one.
    pub function: Value,
    pub extents: Vec<Formula>,
}

pub fn lower(module: Module) -> Result<Program> {
    let roots = symbols::prepare(module)?;
    module.run_passes("function(sroa,instsimplify,early-cse)")?;
    loops::rewrite(module);
    objects::rewrite_allocations(module);
    reductions::rewrite(module)?;
    objects::rewrite_run_time_sizes(module);
    printf::rewrite(module);
    regions::mark(module)?;

    let plan = |root| Kernel::plan(module, root);
    let mut kernels = roots.kernels.into_iter().map(plan).collect::<Result<Vec<_>>>()?;
    let mut constructor = roots.constructor.map(plan).transpose()?;
    let mut all: Vec<_> = kernels.iter_mut().chain(&mut constructor).collect();
    finish_variants(module, &mut all)?;

    let variants = all.iter().flat_map(|kernel| &kernel.variants);
    let functions: Vec<_> = variants.map(|each| each.function).collect();
    functions.iter().copied().for_each(vectorise::protect_locals);
    symbols::keep_only(module, &functions)?;
    module.run_passes(&format!("default<O2>,function({TIDY}),globaldce"))?;
    if cfg!(debug_assertions) {
        module.verify()?;
    }
    Ok(Program { kernels, constructor })
}

impl Kernel {
    /// Each variant starts as a call of `root`.
    fn plan(module: Module, root: Value) -> Result<Self> {
        let survey = survey::Survey::of(root)?;
        let name = root.name();
        let hidden = root.parameters().into_iter().take(1).map(|_| module.integer(64).constant(0));
        let types: Vec<Type> = root.parameters().iter().skip(1).map(|each| each.ty()).collect();
        let variant = |shape: Shape| {
            let function = module.add_function(&format!("{name}.{}", shape.name()), &types, false);
            let builder = Builder::at_end(module, function.append_block());
            builder.call(root, &hidden.clone().chain(function.parameters()).collect::<Vec<_>>());
            builder.finish();
            Variant { shape, function, extents: Vec::new() }
        };
        let variants = survey.shapes().into_iter().map(variant).collect();
        Ok(Self { name, parallelism: survey.parallelism, variants })
    }
}

fn finish_variants(module: Module, kernels: &mut [&mut Kernel]) -> Result<()> {
    let variants = kernels.iter_mut().flat_map(|kernel| &mut kernel.variants);
    let (mut teams, others): (Vec<_>, Vec<_>) =
        variants.partition(|each| each.shape == Shape::Group);
    let bound = |variant: &Variant| Bound { function: variant.function, shape: variant.shape };

    inline_everything(module, &teams.iter().map(|each| bound(each)).collect::<Vec<_>>())?;
    let parts: Vec<_> =
        teams.iter().map(|each| team::Parts::split(module, each.function)).collect();
    regions::run_the_rest_serially(module);
    let mut functions: Vec<_> = others.iter().map(|each| bound(each)).collect();
    functions.extend(parts.iter().flat_map(team::Parts::functions));
    inline_everything(module, &functions)?;
    for (variant, parts) in teams.iter_mut().zip(parts) {
        variant.function = parts.join(module)?;
    }

    for variant in teams.iter().chain(&others) {
        let builder = Builder::at_entry(module, variant.function);
        builder.call_runtime("__ompzc_start", &[]);
    }
    inline::inline_only(module)?;
    for variant in teams.iter().chain(&others) {
        inline::bind_thread(module, bound(variant))?;
    }
    for kernel in kernels {
        kernel.variants.retain_mut(|each| each.shape != Shape::Flat || flat::finish(module, each));
    }
    inline::inline_only(module)
}
