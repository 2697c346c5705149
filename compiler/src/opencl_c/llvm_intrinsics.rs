//! LLVM's intrinsics that are not one of OpenCL's built-ins.

use super::arithmetic::{Sign, compare, integer_operation};
use super::scalar::{Operand, Scalar};
use super::wide_integers;
use crate::llvm::Opcode;

/// Those that only inform the optimiser.
const HINTS: [&str; 10] = [
    "assume",
    "fake.use",
    "var.annotation",
    "amdgcn.sched.",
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

/// Those whose result is their first operand.
const IDENTITIES: [&str; 7] =
    ["annotation", "ptr", "expect", "launder", "strip", "threadlocal", "arithmetic"];

/// LLVM expands the other reductions of a vector's lanes itself.
pub fn reduce_lanes(name: &str, lanes: Vec<Operand>) -> Option<String> {
    let (stem, scalar) =
        (name.strip_prefix("vector.reduce.f")?.split('.').next()?, lanes.first()?.scalar);
    let function = ["min", "max"]
        .contains(&stem)
        .then(|| format!("f{stem}"))
        .unwrap_or(format!("real_{stem}"));
    // A macro repeats its operands, so the tree is kept shallow.
    let mut level: Vec<_> = lanes.into_iter().map(|lane| lane.widened().text).collect();
    while level.len() > 1 {
        level = level
            .chunks(2)
            .map(|pair| format!("{function}({}, {})", pair[0], pair[pair.len() - 1]))
            .collect();
    }
    level.pop().map(|it| scalar.narrowed(it))
}

/// An expression for each scalar of the result, in its widened type. The first has the type `result`.
pub fn on_scalars(name: &str, operands: &[Operand], result: Scalar) -> Option<Vec<String>> {
    let (stem, scalar) = (name.split('.').next()?, operands.first()?.scalar);
    let arguments: Vec<_> = operands.iter().map(|each| each.clone().widened().text).collect();
    match scalar.widened() {
        _ if IDENTITIES.contains(&stem) => Some(arguments[..1].to_vec()),
        _ if name.starts_with("is.fpclass.") => {
            Some(vec![is_in_classes(&operands[0], &arguments[1])])
        }
        _ if matches!(stem, "fptosi" | "fptoui") => {
            saturate(stem, result, &arguments[0]).map(|it| vec![it])
        }
        Scalar::Float | Scalar::Double => float_intrinsic(stem, &arguments),
        Scalar::Pointer => (stem == "ptrmask")
            .then(|| vec![format!("{0} - ((size_t){0} & ~{1})", arguments[0], arguments[1])]),
        _ if name.contains(".with.overflow") => checked(stem, scalar, &arguments[0], &arguments[1]),
        _ => ordering_intrinsic(stem, scalar, &arguments)
            .or_else(|| bit_intrinsic(stem, scalar, &arguments))
            .or_else(|| composed_intrinsic(stem, scalar, &arguments))
            .map(|text| vec![result.wrap(&text)]),
    }
}

fn is_in_classes(Operand { scalar, text }: &Operand, classes: &str) -> String {
    let fraction = match scalar {
        Scalar::BFloat => 7,
        Scalar::Half => 10,
        Scalar::Float => f32::MANTISSA_DIGITS - 1,
        _ => f64::MANTISSA_DIGITS - 1,
    };
    let (bits, top) = (scalar.encode(text), scalar.bits() - 1);
    let magnitude = (1_u64 << top) - 1;
    let infinity = magnitude >> fraction << fraction;
    format!(
        "(float_class({bits} >> {top}, {bits} & {magnitude}UL, {infinity}UL, {fraction}) & {classes}) != 0"
    )
}

fn float_intrinsic(stem: &str, arguments: &[String]) -> Option<Vec<String>> {
    Some(match (stem, arguments) {
        ("fmuladd", [a, b, c]) => vec![format!("{a} * {b} + {c}")],
        ("canonicalize", [a]) => vec![a.clone()],
        ("lround" | "llround", [a]) => vec![format!("(long)round({a})")],
        ("lrint" | "llrint", [a]) => vec![format!("(long)rint({a})")],
        ("sincos", [a]) => vec![format!("sin({a})"), format!("cos({a})")],
        ("sincospi", [a]) => vec![format!("sinpi({a})"), format!("cospi({a})")],
        ("modf", [a]) => {
            vec![format!("copysign(isinf({a}) ? 0 : {a} - trunc({a}), {a})"), format!("trunc({a})")]
        }
        ("frexp", [a]) => {
            let exponent = format!("({a} == 0 || !isfinite({a}) ? 0 : ilogb({a}) + 1)");
            vec![format!("ldexp({a}, -{exponent})"), exponent]
        }
        ("minimum" | "maximum", [a, b]) => vec![format!("real_{stem}({a}, {b})")],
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
    let Some(spare) = 64u32.checked_sub(scalar.bits()) else {
        return checked_by_comparing(stem, scalar, a, b);
    };
    let raised = |value| format!("(ulong){value} << {spare}");
    let (opcode, second) = match &stem[1..] {
        "add" => (Opcode::Add, raised(b)),
        "sub" => (Opcode::Sub, raised(b)),
        _ => (Opcode::Mul, format!("(ulong)(long){}", sign_of(stem).apply(scalar, b))),
    };
    let overflows = format!("{stem}_overflows({}, {second})", raised(a));
    Some(vec![integer_operation(scalar, opcode, false, a, b), overflows])
}

/// The same at any width, and for shifts too.
fn checked_by_comparing(stem: &str, scalar: Scalar, a: &str, b: &str) -> Option<Vec<String>> {
    let (sign, zero) = (sign_of(stem), &scalar.literal(0));
    let apply =
        |opcode, a: &str, b: &str| format!("({})", integer_operation(scalar, opcode, false, a, b));
    let holds = |a: &str, operator, b: &str| format!("({})", compare(scalar, sign, a, operator, b));
    let is_signed = sign == Sign::Signed;
    let opcode = match &stem[1..] {
        "add" => Opcode::Add,
        "sub" => Opcode::Sub,
        "mul" => Opcode::Mul,
        "shl" => Opcode::Shl,
        _ => return None,
    };
    let result = apply(opcode, a, b);
    let overflows = match opcode {
        Opcode::Add => format!("{} != {}", holds(&result, "<", a), holds(b, "<", zero)),
        Opcode::Sub => format!("{} != {}", holds(&result, ">", a), holds(b, "<", zero)),
        Opcode::Shl => {
            holds(&apply(if is_signed { Opcode::AShr } else { Opcode::LShr }, &result, b), "!=", a)
        }
        // The lowest number divided by -1 is itself again.
        _ => format!(
            "{} && ({} || ({}))",
            holds(a, "!=", zero),
            holds(&apply(if is_signed { Opcode::SDiv } else { Opcode::UDiv }, &result, a), "!=", b),
            [a, b, &result].map(|it| holds(it, "<", zero)).join(" && "),
        ),
    };
    Some(vec![result, overflows])
}

/// Those that no built-in does at this width.
fn composed_intrinsic(stem: &str, scalar: Scalar, arguments: &[String]) -> Option<String> {
    let apply =
        |opcode, a: &str, b: &str| format!("({})", integer_operation(scalar, opcode, false, a, b));
    let (zero, bits) = (scalar.literal(0), scalar.bits());
    match (stem, arguments) {
        ("fshl" | "fshr", [a, b, by]) => {
            let width = scalar.literal(bits.into());
            let by = apply(Opcode::URem, by, &width);
            let rest = apply(Opcode::Sub, &width, &by);
            let (unmoved, up, down) =
                if stem == "fshl" { (a, &by, &rest) } else { (b, &rest, &by) };
            let (high, low) = (apply(Opcode::Shl, a, up), apply(Opcode::LShr, b, down));
            Some(format!(
                "{} ? {unmoved} : {high} | {low}",
                compare(scalar, Sign::Unsigned, &by, "==", &zero)
            ))
        }
        ("uadd" | "usub" | "ushl" | "sadd" | "ssub" | "sshl", [a, b]) => {
            let [result, overflows] = checked_by_comparing(stem, scalar, a, b)?.try_into().ok()?;
            let (most, is_negative) =
                (scalar.low_bits(bits - 1), compare(scalar, Sign::Signed, a, "<", &zero));
            let limit = match sign_of(stem) {
                Sign::Signed => format!("({is_negative} ? ~{most} : {most})"),
                Sign::Unsigned => scalar.low_bits(if stem == "usub" { 0 } else { bits }),
            };
            Some(format!("({overflows}) ? {limit} : {result}"))
        }
        (_, [a, ..]) if bits > 64 => wide_integers::bit_intrinsic(stem, scalar, a),
        _ => None,
    }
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
        ("uadd" | "usub" | "sadd" | "ssub", [a, b]) => {
            let ty = if sign_of(stem) == Sign::Signed { signed } else { unsigned };
            format!("{}_sat(({ty})({a} << {spare}), ({ty})({b} << {spare})) >> {spare}", &stem[1..])
        }
        _ => return None,
    })
}
