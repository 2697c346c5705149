//! Gathers what `ompzc inspect --kernel` says of a kernel.

use crate::analysis::calls::functions_mentioned_by;
use crate::analysis::survey::Survey;
use crate::llvm::Function;
use crate::passes::vector_notes::loops_of;
use ompzc_loader::opencl_image::notes::{Lack, Notes};
use ompzc_loader::opencl_image::{Devices, Shape, Variant};
use ompzc_loader::symbols::kernel_source;

/// A variant that was begun and given up.
pub struct Rejection {
    pub kernel: String,
    pub shape: Shape,
    pub reason: &'static str,
}

/// `cpu_entry` is the code that a CPU runs when it does not use the flat shape.
pub fn notes(
    (root, survey): (Function, &Survey),
    variants: &[Variant],
    rejections: &[Rejection],
    cpu_entry: Option<Function>,
) -> Notes {
    let name = root.name();
    let lack = |shape, obstacle: Option<&'static str>| {
        let rejected = rejections.iter().find(|it| it.kernel == name && it.shape == shape);
        let reason = obstacle.or(rejected.map(|it| it.reason))?.into();
        let shape = match variants.iter().find(|it| it.shape == shape).map(|it| it.devices) {
            Some(Devices::Gpus) => format!("{} on CPUs", shape.name()),
            Some(Devices::Cpus) => format!("{} on GPUs", shape.name()),
            _ => shape.name().into(),
        };
        Some(Lack { shape, reason })
    };
    let flat = lack(Shape::Flat, survey.obstacle_to_flat());
    let spmd = lack(Shape::Spmd, survey.obstacle_to_spmd()).filter(|_| survey.has_regions);
    Notes {
        file: file_of(root),
        lacks: flat.into_iter().chain(spmd).collect(),
        loops: cpu_entry.map(loops_of).unwrap_or_default(),
    }
}

/// Of the region's own code, which may have been inlined anywhere below the root.
fn file_of(root: Function) -> Option<String> {
    let name = root.name();
    let line: u32 = kernel_source(&name)?.1.parse().ok()?;
    let code = functions_mentioned_by(root).into_iter().flat_map(Function::instructions);
    let outermost = code.filter_map(|it| it.source_lines().pop());
    outermost
        .min_by_key(|at| (!at.function.starts_with(&name), at.line.abs_diff(line)))
        .map(|at| at.file)
}
