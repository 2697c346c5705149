//! The maths functions that OpenCL C has, under the three names by which clang calls them.

use crate::llvm::{TypeKind, Value};

const SAME_NAME: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh cospi \
    erf erfc exp exp10 exp2 expm1 fabs fdim floor fma fmax fmin fmod hypot ilogb ldexp lgamma log \
    log10 log1p log2 logb nextafter pow pown remainder rint round rsqrt sin sinh sinpi sqrt tan \
    tanh tgamma trunc";

const RENAMED: [(&str, &str); 8] = [
    ("nearbyint", "rint"),
    ("roundeven", "rint"),
    ("scalbn", "ldexp"),
    ("powi", "pown"),
    ("minnum", "fmin"),
    ("maxnum", "fmax"),
    ("minimumnum", "fmin"),
    ("maximumnum", "fmax"),
];

/// OpenCL's name for a declared function: `sinf`, `__ocml_sin_f32` and `llvm.sin.f32` are all `sin`.
pub fn builtin_for(function: Value) -> Option<&'static str> {
    let first = function.parameters().first()?.ty();
    let first = if let TypeKind::Vector(_) = first.kind() { first.member(0) } else { first }.kind();
    if function.is_defined() || !matches!(first, TypeKind::Float | TypeKind::Double) {
        return None;
    }
    let name = function.name();
    let stem = match (name.strip_prefix("llvm."), name.strip_prefix("__ocml_")) {
        (Some(rest), _) => rest.split('.').next()?,
        (_, Some(rest)) => rest.rsplit_once('_')?.0,
        _ if first == TypeKind::Float => name.strip_suffix('f')?,
        _ => &name,
    };
    let renamed = RENAMED.iter().find(|(from, _)| *from == stem).map(|&(_, to)| to);
    renamed.or_else(|| SAME_NAME.split(' ').find(|&each| each == stem))
}

/// Kernels have no `errno`, so these have no effects.
pub fn is_pure_builtin(function: Value) -> bool {
    !function.name().starts_with("llvm.") && builtin_for(function).is_some()
}
