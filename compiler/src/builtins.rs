//! The maths functions that OpenCL C has, under the three names by which clang calls them.

use crate::llvm::{Function, TypeKind};

/// LLVM has an intrinsic of the same name for these, which it can fold and vectorise.
const INTRINSICS: &str = "acos asin atan atan2 ceil copysign cos cosh exp exp10 exp2 fabs floor fma \
    log log10 log2 pow rint round sin sinh sqrt tan tanh trunc";

const OTHERS: &str = "acosh asinh atanh cbrt cospi erf erfc expm1 fdim fmax fmin fmod hypot ilogb \
    ldexp lgamma log1p logb nextafter pown remainder rsqrt sinpi tgamma";

const RENAMED: [(&str, &str); 11] = [
    ("native_sin", "sin"),
    ("native_cos", "cos"),
    ("native_sqrt", "sqrt"),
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
pub fn builtin_for(function: Function) -> Option<&'static str> {
    let first = function.parameters().first()?.ty().scalar();
    if function.is_defined() || !(first.is_real() || first.is_short_real()) {
        return None;
    }
    let name = function.name();
    let stem = match (name.strip_prefix("llvm."), name.strip_prefix("__ocml_")) {
        (Some("amdgcn.log.f32"), _) => "log2",
        (Some("amdgcn.exp2.f32"), _) => "exp2",
        (Some("amdgcn.rsq.f32" | "amdgcn.rsq.f64"), _) => "rsqrt",
        (Some("amdgcn.sqrt.f32" | "amdgcn.sqrt.f64"), _) => "sqrt",
        (Some(rest), _) => rest.split('.').next()?,
        (_, Some(rest)) => rest.rsplit_once('_')?.0,
        _ if first.kind() == TypeKind::Float => name.strip_suffix('f')?,
        _ => &name,
    };
    let renamed = RENAMED.iter().find(|(from, _)| *from == stem).map(|&(_, to)| to);
    renamed.or_else(|| INTRINSICS.split(' ').chain(OTHERS.split(' ')).find(|&each| each == stem))
}

/// The name of the LLVM intrinsic that does the same as a declared function.
pub fn intrinsic_for(function: Function) -> Option<String> {
    let (stem, arity) = match builtin_for(function)? {
        "fmin" => ("minnum", 2),
        "fmax" => ("maxnum", 2),
        "fma" => ("fma", 3),
        name @ ("atan2" | "copysign" | "pow") => (name, 2),
        name => (INTRINSICS.split(' ').find(|&each| each == name)?, 1),
    };
    let ty = function.result_type();
    let bits = if ty.kind() == TypeKind::Float { 32 } else { 64 };
    (ty.is_real() && function.parameter_types() == vec![ty; arity])
        .then(|| format!("llvm.{stem}.f{bits}"))
}
