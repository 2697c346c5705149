//! Vectors. One that OpenCL has is a single variable, and the common operations on it are single
//! operations. Everything else is done a lane at a time.
//!
//! A vector of truth values is one of `int`s, each 0 or -1.

use super::arithmetic;
use super::common::Result;
use super::function::Printer;
use super::types::Vector;
use crate::builtins::builtin_for;
use crate::llvm::{Instruction, Opcode};

fn convert(value: &str, to: &str) -> String {
    format!("CONVERT({value}, {to})")
}

impl Printer<'_> {
    /// `None` unless one OpenCL operation on vectors does it.
    pub(super) fn whole_operation(&self, instruction: Instruction) -> Result<Option<String>> {
        let Some(result) = Vector::of(instruction.ty()) else { return Ok(None) };
        let mut operands = instruction.operands();
        // A call's last operand is its callee, and `abs` has a flag.
        operands.truncate(operands.len() - usize::from(instruction.called().is_some()));
        if instruction.llvm_intrinsic().is_some_and(|name| name.starts_with("abs.")) {
            operands.truncate(1);
        }
        let texts =
            operands.iter().map(|&each| self.wholes(each)).collect::<Result<Vec<_>>>()?.concat();
        let vectors: Option<Vec<_>> = operands.iter().map(|each| Vector::of(each.ty())).collect();
        Ok(match (vectors.as_deref(), &texts[..]) {
            (None, [test, yes, no]) if instruction.is(&[Opcode::Select]) => {
                Some(format!("{test} ? {yes} : {no}"))
            }
            (Some(_), _) if instruction.called().is_some() => call(instruction, result, &texts),
            (Some(&[source]), [a]) => unary(instruction.opcode(), source, result, a),
            (Some(&[source, _]), [a, b]) => binary(instruction, source, result, a, b),
            (Some(_), [test, yes, no]) if instruction.is(&[Opcode::Select]) => {
                Some(format!("{} ? {yes} : {no}", convert(test, &result.signed_name())))
            }
            _ => None,
        })
    }
}

fn unary(opcode: Opcode, source: Vector, result: Vector, a: &str) -> Option<String> {
    use Opcode::*;
    let name = result.name();
    Some(match opcode {
        Freeze => a.into(),
        FNeg => format!("-{a}"),
        Trunc if result.is_mask() => format!("-({} & 1)", convert(a, &name)),
        _ if result.is_mask() => return None,
        ZExt | UiToFp if source.is_mask() => convert(&format!("{a} & 1"), &name),
        FpExt | FpTrunc | ZExt | Trunc | UiToFp | FpToUi => convert(a, &name),
        SiToFp => convert(&source.as_signed(a), &name),
        SExt => result.with_bits(&convert(&source.as_signed(a), &result.signed_name())),
        FpToSi => result.with_bits(&convert(a, &result.signed_name())),
        BitCast if !source.is_mask() => result.with_bits(a),
        _ => return None,
    })
}

fn binary(
    instruction: Instruction,
    source: Vector,
    result: Vector,
    a: &str,
    b: &str,
) -> Option<String> {
    use Opcode::*;
    let signed = || (source.as_signed(a), source.as_signed(b));
    let opcode = instruction.opcode();
    let operator = arithmetic::operator(opcode);
    Some(match opcode {
        And | Or | Xor => format!("{a} {} {b}", operator?),
        _ if source.is_mask() => return None,
        ICmp | FCmp => {
            let predicate = instruction.predicate();
            let (a, b) = if predicate.is_signed { signed() } else { (a.into(), b.into()) };
            let holds = arithmetic::relation(predicate.relation, opcode == FCmp, &a, &b);
            format!(
                "{}{}",
                if predicate.is_negated { "~" } else { "" },
                convert(&holds, &result.name())
            )
        }
        AShr | SDiv | SRem => {
            result.with_bits(&format!("{} {} {}", signed().0, operator?, signed().1))
        }
        _ => format!("{a} {} {b}", operator?),
    })
}

fn call(call: Instruction, result: Vector, arguments: &[String]) -> Option<String> {
    let name = call.llvm_intrinsic().filter(|_| !result.is_mask())?;
    Some(match (name.split('.').next()?, arguments) {
        ("fmuladd", [a, b, c]) => format!("{a} * {b} + {c}"),
        ("umin", [a, b]) => format!("{a} < {b} ? {a} : {b}"),
        ("umax", [a, b]) => format!("{a} > {b} ? {a} : {b}"),
        ("smin", [a, b]) => {
            format!("{} < {} ? {a} : {b}", result.as_signed(a), result.as_signed(b))
        }
        ("smax", [a, b]) => {
            format!("{} > {} ? {a} : {b}", result.as_signed(a), result.as_signed(b))
        }
        ("abs", [a]) => format!("abs({})", result.as_signed(a)),
        // These take or give signed integers.
        ("ldexp" | "powi", _) => return None,
        _ => format!("{}({})", builtin_for(call.callee()?)?, arguments.join(", ")),
    })
}
