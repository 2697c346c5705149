//! The calls that are left after inlining: built-ins, intrinsics, and what must be refused.

use super::arithmetic::{Sign, compare, integer_operation};
use super::builtins::builtin_for;
use super::scalar::Scalar;
use super::{Emitter, Result, unsupported};
use crate::llvm::{Opcode, Value, ValueKind};
use crate::refusal::{Refusal, quoted};

/// Intrinsics that only inform the optimiser.
const HINTS: [&str; 7] = [
    "assume",
    "lifetime.",
    "experimental.noalias",
    "invariant.",
    "prefetch",
    "sideeffect",
    "donothing",
];

impl Emitter<'_> {
    pub(super) fn call(&mut self, call: Value) -> Result<Vec<String>> {
        let Some(callee) = call.callee() else {
            let is_assembly =
                call.operands().last().is_some_and(|it| it.kind() == ValueKind::Other);
            return Err(Refusal::new(match is_assembly {
                true => "a kernel cannot have inline assembly",
                false => "OpenCL has no function pointers, and this call's target is not known",
            }));
        };
        let name = callee.name();
        if callee.is_defined() || callee.value_type() != call.called_type() {
            return Err(not_inlined(call, callee));
        }
        if let Some(builtin) = builtin_for(callee) {
            let mut arguments = Vec::new();
            for argument in call.arguments() {
                let (scalar, text) = (self.scalar_type(argument.ty())?, self.scalar(argument)?);
                arguments.push(if let Scalar::Integer(_) = scalar {
                    scalar.signed(&text)
                } else {
                    text
                });
            }
            return Ok(vec![format!("{builtin}({})", arguments.join(", "))]);
        }
        match name.strip_prefix("llvm.") {
            Some(intrinsic) => self.intrinsic(call, intrinsic),
            None => self.runtime_call(call, &name),
        }
    }

    fn arguments(&mut self, call: Value) -> Result<Vec<String>> {
        call.arguments().into_iter().map(|argument| self.scalar(argument)).collect()
    }

    /// The functions that `device/runtime.h` declares.
    fn runtime_call(&mut self, call: Value, name: &str) -> Result<Vec<String>> {
        let text = match name {
            _ if name.starts_with("__cl_") => {
                format!("{}({})", &name["__cl_".len()..], self.arguments(call)?.join(", "))
            }
            "__ompzc_stop" => "return".into(),
            "__ompzc_scratch" | "__ompzc_report" => {
                self.uses.scratch = true;
                self.uses.reports |= name == "__ompzc_report";
                "scratch".into()
            }
            "__ompzc_stack" => format!("arena + {}", self.placement.arena_bytes),
            "__ompzc_stack_bytes" => "stack_bytes".into(),
            "__ompzc_extent" => format!("{} ? extent1 : extent0", self.scalar(call.operand(0))?),
            "__ompzc_record" => {
                let bytes = call.operand(2).integer().ok_or_else(|| unsupported(call))?;
                self.uses.record_bytes = self.uses.record_bytes.max(bytes);
                let (arguments, own) = (self.arguments(call)?, self.placement.team_bytes);
                let (team, thread) = (&arguments[0], &arguments[1]);
                format!(
                    "teams + ({team} * share_bytes + {own} + ({thread} + 1) * arena_bytes - {bytes})"
                )
            }
            _ => return Err(unknown_function(name)),
        };
        self.uses.stack |= name.starts_with("__ompzc_stack");
        if self.leaves(call.ty())?.is_empty() {
            self.statement(format!("{text};"));
        }
        Ok(vec![text])
    }

    fn intrinsic(&mut self, call: Value, name: &str) -> Result<Vec<String>> {
        let stem = name.split('.').next().unwrap_or(name);
        if HINTS.iter().any(|hint| name.starts_with(hint)) {
            return Ok(Vec::new());
        }
        if matches!(stem, "memcpy" | "memmove" | "memset") {
            return self.block_operation(call, stem).map(|()| Vec::new());
        }
        let first = *call.arguments().first().ok_or_else(|| unsupported(call))?;
        // LLVM expands the other reductions of a vector's lanes itself.
        if let Some(function) =
            ["fmin", "fmax"].iter().find(|it| name.starts_with(&format!("vector.reduce.{it}.")))
        {
            let lanes = self.parts(first)?.into_iter();
            return Ok(lanes.reduce(|a, b| format!("{function}({a}, {b})")).into_iter().collect());
        }
        let (scalar, arguments) = (self.scalar_type(first.ty())?, self.arguments(call)?);
        let results = match scalar {
            _ if matches!(stem, "fptosi" | "fptoui") => {
                saturate(stem, self.scalar_type(call.ty())?, &arguments[0]).map(|it| vec![it])
            }
            Scalar::Float | Scalar::Double => float_intrinsic(stem, scalar, &arguments),
            Scalar::Pointer => (stem == "ptrmask")
                .then(|| vec![format!("{0} - ((size_t){0} & ~{1})", arguments[0], arguments[1])]),
            _ if name.contains(".with.overflow") => {
                checked(stem, scalar, &arguments[0], &arguments[1])
            }
            _ => ordering_intrinsic(stem, scalar, &arguments)
                .or_else(|| bit_intrinsic(stem, scalar, &arguments))
                .map(|text| self.scalar_type(call.ty()).map(|result| vec![result.wrap(&text)]))
                .transpose()?,
        };
        results.ok_or_else(|| unsupported(call))
    }
}

fn not_inlined(call: Value, callee: Value) -> Refusal {
    let name = quoted(&callee.name());
    Refusal::new(if callee.value_type() != call.called_type() {
        format!("the call of {name} does not match its definition")
    } else if callee.is_variadic() {
        format!("{name} takes a variable number of arguments, which OpenCL does not allow")
    } else if callee.instructions().iter().any(|each| each.callee() == Some(callee)) {
        format!("{name} is recursive, which OpenCL does not allow")
    } else {
        format!(
            "{name} cannot be inlined: it is recursive, or is reached through a function pointer"
        )
    })
}

fn unknown_function(name: &str) -> Refusal {
    let quoted = quoted(name);
    Refusal::new(match name {
        "printf" => "this `printf` needs a literal format that matches its arguments, \
                     without `%n`, `%L`, `%ls` or numbered arguments"
            .into(),
        _ if name.starts_with("__ompzc_") => {
            "OpenCL has no function pointers, and this call's target is known too late".into()
        }
        _ if name.starts_with("__kmpc_") || name.starts_with("omp_") => {
            format!("the device runtime does not have {quoted}")
        }
        _ => format!("{quoted} is not defined for the device"),
    })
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
