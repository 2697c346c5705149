//! Vectors. One that OpenCL has is a single variable, and the common operations on it are single
//! operations. Everything else is done a lane at a time.
//!
//! A vector of truth values is one of `int`s, each 0 or -1.

use super::function::Printer;
use super::scalar::Scalar;
use super::{Result, arithmetic};
use crate::builtins::builtin_for;
use crate::llvm::{Instruction, Opcode, Type, TypeKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Vector {
    pub element: Scalar,
    pub lanes: u64,
}

impl Vector {
    /// `None` unless OpenCL has the type.
    pub fn of(ty: Type) -> Option<Self> {
        let TypeKind::Vector(lanes @ (2 | 4 | 8 | 16)) = ty.kind() else { return None };
        let element = Scalar::of(ty.member(0)).ok()?;
        let is_number = matches!(
            element,
            Scalar::Integer(1 | 8 | 16 | 32 | 64) | Scalar::Float | Scalar::Double
        );
        is_number.then_some(Self { element, lanes })
    }

    pub fn is_mask(self) -> bool {
        self.element == Scalar::Integer(1)
    }

    pub fn name(self) -> String {
        if self.is_mask() {
            self.signed_name()
        } else {
            format!("{}{}", self.element.name(), self.lanes)
        }
    }

    /// Of signed integers as wide as its elements.
    fn signed_name(self) -> String {
        let element = match self.element.bits() {
            8 => "char",
            16 => "short",
            64 => "long",
            _ => "int",
        };
        format!("{element}{}", self.lanes)
    }

    pub fn lane(self, name: &str, lane: usize) -> String {
        if self.is_mask() {
            format!("({name}.s{lane:x} != 0)")
        } else {
            format!("{name}.s{lane:x}")
        }
    }

    pub fn of_lanes(self, lanes: &[String]) -> String {
        let each = |lane: &String| match self.is_mask() {
            true => format!("-(int)(({lane}) & 1)"),
            false => lane.clone(),
        };
        let lanes = if lanes.iter().all(|lane| *lane == lanes[0]) { &lanes[..1] } else { lanes };
        format!("({})({})", self.name(), lanes.iter().map(each).collect::<Vec<_>>().join(", "))
    }

    fn as_signed(self, value: &str) -> String {
        format!("as_{}({value})", self.signed_name())
    }

    fn from_bits(self, value: &str) -> String {
        format!("as_{}({value})", self.name())
    }
}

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
        SExt => result.from_bits(&convert(&source.as_signed(a), &result.signed_name())),
        FpToSi => result.from_bits(&convert(a, &result.signed_name())),
        BitCast if !source.is_mask() => result.from_bits(a),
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
            result.from_bits(&format!("{} {} {}", signed().0, operator?, signed().1))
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
