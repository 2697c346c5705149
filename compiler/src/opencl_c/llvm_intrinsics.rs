//! LLVM's intrinsics that are not one of OpenCL's built-ins.

use super::arithmetic::{Sign, compare, integer_operation};
use super::scalar::{Operand, Scalar};
use crate::llvm::Opcode;

/// Those that only inform the optimiser.
const HINTS: [&str; 7] = [
    "assume",
    "lifetime.",
    "experimental.noalias",
    "invariant.",
    "prefetch",
    "sideeffect",
    "donothing",
];

pub fn is_hint(name: &str) -> bool {
    HINTS.iter().any(|hint| name.starts_with(hint))
}

/// LLVM expands the other reductions of a vector's lanes itself.
pub fn reduce_lanes(name: &str, lanes: Vec<String>) -> Option<String> {
    let function =
        ["fmin", "fmax"].iter().find(|it| name.starts_with(&format!("vector.reduce.{it}.")))?;
    lanes.into_iter().reduce(|a, b| format!("{function}({a}, {b})"))
}

/// An expression for each scalar of the result, whose first has the type `result`.
pub fn on_scalars(name: &str, operands: &[Operand], result: Scalar) -> Option<Vec<String>> {
    let (stem, scalar) = (name.split('.').next()?, operands.first()?.scalar);
    let arguments: Vec<_> = operands.iter().map(|each| each.text.clone()).collect();
    match scalar {
        _ if matches!(stem, "fptosi" | "fptoui") => {
            saturate(stem, result, &arguments[0]).map(|it| vec![it])
        }
        Scalar::Float | Scalar::Double => float_intrinsic(stem, scalar, &arguments),
        Scalar::Pointer => (stem == "ptrmask")
            .then(|| vec![format!("{0} - ((size_t){0} & ~{1})", arguments[0], arguments[1])]),
        _ if name.contains(".with.overflow") => checked(stem, scalar, &arguments[0], &arguments[1]),
        _ => ordering_intrinsic(stem, scalar, &arguments)
            .or_else(|| bit_intrinsic(stem, scalar, &arguments))
            .map(|text| vec![result.wrap(&text)]),
    }
}

fn float_intrinsic(stem: &str, scalar: Scalar, arguments: &[String]) -> Option<Vec<String>> {
    Some(match (stem, arguments) {
        ("fmuladd", [a, b, c]) => vec![format!("{a} * {b} + {c}")],
        ("canonicalize" | "arithmetic", [a]) => vec![a.clone()],
        ("lround" | "llround", [a]) => vec![format!("(long)round({a})")],
        ("lrint" | "llrint", [a]) => vec![format!("(long)rint({a})")],
        ("sincos", [a]) => vec![format!("sin({a})"), format!("cos({a})")],
        ("modf", [a]) => {
            vec![format!("copysign(isinf({a}) ? 0 : {a} - trunc({a}), {a})"), format!("trunc({a})")]
        }
        ("frexp", [a]) => {
            let exponent = format!("({a} == 0 || !isfinite({a}) ? 0 : ilogb({a}) + 1)");
            vec![format!("ldexp({a}, -{exponent})"), exponent]
        }
        ("minimum" | "maximum", [a, b]) => {
            let (wins, sign) = if stem == "minimum" { ("<", "") } else { (">", "!") };
            vec![format!(
                "isnan({a}) || {a} {wins} {b} || ({a} == {b} && {sign}signbit({a})) ? {a} : {b}"
            )]
        }
        ("is", [a, classes]) => {
            let (infinity, fraction) = match scalar {
                Scalar::Float => (f32::INFINITY.to_bits().into(), f32::MANTISSA_DIGITS - 1),
                _ => (f64::INFINITY.to_bits(), f64::MANTISSA_DIGITS - 1),
            };
            let (bits, top) = (scalar.encode(a), scalar.bits() - 1);
            let magnitude = format!("{bits} << 1 >> 1");
            vec![format!(
                "(float_class({bits} >> {top}, {magnitude}, {infinity}UL, {fraction}) & {classes}) != 0"
            )]
        }
        _ => return None,
    })
}

/// `fptosi.sat` and `fptoui.sat`, which LLVM makes of a conversion and a clamp.
fn saturate(stem: &str, result: Scalar, number: &str) -> Option<String> {
    let Scalar::Integer(bits) = result else { return None };
    let most = u64::MAX >> (64 - bits);
    Some(result.wrap(&match stem {
        "fptosi" => format!("clamp(convert_long_sat({number}), -{0}L - 1, {0}L)", most / 2),
        _ => format!("min(convert_ulong_sat({number}), {most}UL)"),
    }))
}

fn sign_of(stem: &str) -> Sign {
    if stem.starts_with('s') { Sign::Signed } else { Sign::Unsigned }
}

/// `sadd.with.overflow` and its kin.
fn checked(stem: &str, scalar: Scalar, a: &str, b: &str) -> Option<Vec<String>> {
    let spare = 64u32.checked_sub(scalar.bits())?;
    let raised = |value| format!("(ulong){value} << {spare}");
    let (opcode, second) = match &stem[1..] {
        "add" => (Opcode::Add, raised(b)),
        "sub" => (Opcode::Sub, raised(b)),
        _ => (Opcode::Mul, format!("(ulong)(long){}", sign_of(stem).apply(scalar, b))),
    };
    let overflows = format!("{stem}_overflows({}, {second})", raised(a));
    Some(vec![integer_operation(scalar, opcode, false, a, b), overflows])
}

/// These work at any width.
fn ordering_intrinsic(stem: &str, scalar: Scalar, arguments: &[String]) -> Option<String> {
    let [a, b] = arguments else { return None };
    let test = |operator| compare(scalar, sign_of(stem), a, operator, b);
    Some(match stem {
        "smin" | "umin" => format!("{} ? {a} : {b}", test("<")),
        "smax" | "umax" => format!("{} ? {a} : {b}", test(">")),
        "scmp" | "ucmp" => format!("(long)(({}) - ({}))", test(">"), test("<")),
        "abs" => {
            let zero = scalar.literal(0);
            let negated = integer_operation(scalar, Opcode::Sub, false, &zero, a);
            format!("{} ? {negated} : {a}", compare(scalar, Sign::Signed, a, "<", &zero))
        }
        _ => return None,
    })
}

/// These work at the top of a 32-bit or 64-bit word.
fn bit_intrinsic(stem: &str, scalar: Scalar, arguments: &[String]) -> Option<String> {
    let Scalar::Integer(bits) = scalar else { return None };
    let (unsigned, signed) = scalar.working_types();
    let spare = bits.next_multiple_of(32) - bits;
    let all: Vec<_> = arguments.iter().map(|each| format!("({unsigned}){each}")).collect();
    Some(match (stem, &all[..]) {
        ("ctpop", [a]) => format!("popcount({a})"),
        ("ctlz", [a, _]) => format!("clz({a}) - {spare}"),
        ("cttz", [a, _]) => format!("{a} ? popcount(~{a} & ({a} - 1)) : {bits}"),
        ("bswap", [a]) => format!("reverse_bytes({a}) >> {}", 64 - bits),
        ("bitreverse", [a]) => format!("reverse_bits({a}) >> {}", 64 - bits),
        ("fshl", [a, b, by]) => {
            format!("{by} % {bits} ? {a} << {by} % {bits} | {b} >> ({bits} - {by} % {bits}) : {a}")
        }
        ("fshr", [a, b, by]) => {
            format!("{by} % {bits} ? {b} >> {by} % {bits} | {a} << ({bits} - {by} % {bits}) : {b}")
        }
        ("uadd" | "usub" | "sadd" | "ssub", [a, b]) => {
            let ty = if sign_of(stem) == Sign::Signed { signed } else { unsigned };
            format!("{}_sat(({ty})({a} << {spare}), ({ty})({b} << {spare})) >> {spare}", &stem[1..])
        }
        _ => return None,
    })
}
