//! Vectors. One that OpenCL has is a single variable, and the common operations on it are single
//! operations. Everything else is done a lane at a time.

use super::builtins::builtin_for;
use super::scalar::Scalar;
use super::{Emitter, Result};
use crate::llvm::{Opcode, Type, TypeKind, Value, ValueKind};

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
        let is_number =
            matches!(element, Scalar::Integer(8 | 16 | 32 | 64) | Scalar::Float | Scalar::Double);
        is_number.then_some(Self { element, lanes })
    }

    pub fn name(self) -> String {
        format!("{}{}", self.element.name(), self.lanes)
    }

    pub fn of_lanes(self, lanes: &[String]) -> String {
        format!("({})({})", self.name(), lanes.join(", "))
    }

    fn as_signed(self, value: &str) -> String {
        format!("as_{}({value})", &self.name()[1..])
    }
}

pub fn lane_count(ty: Type) -> Option<u64> {
    if let TypeKind::Vector(lanes) = ty.kind() { Some(lanes) } else { None }
}

impl Emitter<'_> {
    /// The fewest expressions that make up a value: one for an OpenCL vector.
    pub(super) fn wholes(&mut self, value: Value) -> Result<Vec<String>> {
        let parts = self.parts(value)?;
        Ok(match (Vector::of(value.ty()), value.kind()) {
            (Some(_), ValueKind::Instruction) => vec![parts[0].trim_end_matches(".s0").into()],
            (Some(vector), _) => vec![format!("({})", vector.of_lanes(&parts))],
            (None, _) => parts,
        })
    }

    /// The result of an instruction that acts on each lane alike. `each` gives it for scalars.
    pub(super) fn lanewise(
        &mut self,
        value: Value,
        each: fn(&mut Self, Value) -> Result<Vec<String>>,
    ) -> Result<Vec<String>> {
        let Some(lanes) = lane_count(value.ty()) else { return each(self, value) };
        if let Some(whole) = self.whole_operation(value)? {
            return Ok(vec![whole]);
        }
        let mut results = Vec::new();
        for lane in 0..lanes as usize {
            let outer = self.lane.replace(lane);
            results.extend(each(self, value)?);
            self.lane = outer;
        }
        Ok(results)
    }

    /// `None` unless all of them are OpenCL vectors.
    fn whole_operands(&mut self, operands: &[Value]) -> Result<Option<Vec<String>>> {
        if operands.iter().any(|each| Vector::of(each.ty()).is_none()) {
            return Ok(None);
        }
        let all = operands.iter().map(|&each| self.wholes(each)).collect::<Result<Vec<_>>>()?;
        Ok(Some(all.concat()))
    }

    fn whole_operation(&mut self, value: Value) -> Result<Option<String>> {
        use Opcode::*;
        let Some(result) = Vector::of(value.ty()) else { return Ok(None) };
        let operands = match value.opcode() {
            Call => value.arguments(),
            Select if matches!(value.operand(0).opcode(), ICmp | FCmp) => {
                [value.operand(0).operands(), value.operands().split_off(1)].concat()
            }
            _ => value.operands(),
        };
        let Some(texts) = self.whole_operands(&operands)? else { return Ok(None) };
        let Some(source) = operands.first().and_then(|first| Vector::of(first.ty())) else {
            return Ok(None);
        };
        let name = result.name();
        Ok(match (value.opcode(), &texts[..]) {
            (FNeg, [a]) => Some(format!("-{a}")),
            (FpExt | FpTrunc | ZExt | Trunc | UiToFp, [a]) => Some(format!("convert_{name}({a})")),
            (SiToFp | SExt, [a]) => Some(format!("convert_{name}({})", source.as_signed(a))),
            (FpToSi, [a]) => Some(format!("as_{name}(convert_{}({a}))", &name[1..])),
            (AShr, [a, b]) => {
                Some(format!("as_{name}({} >> {})", result.as_signed(a), result.as_signed(b)))
            }
            (Select, [a, b, yes, no]) if source.element.bits() == result.element.bits() => {
                comparison(value.operand(0), source, a, b)
                    .map(|test| format!("select({no}, {yes}, {test})"))
            }
            (Call, _) => value.callee().and_then(|callee| whole_call(callee, result, &texts)),
            (opcode, [a, b]) => operator(opcode).map(|operator| format!("{a} {operator} {b}")),
            _ => None,
        })
    }
}

fn operator(opcode: Opcode) -> Option<&'static str> {
    Some(match opcode {
        Opcode::Add | Opcode::FAdd => "+",
        Opcode::Sub | Opcode::FSub => "-",
        Opcode::Mul | Opcode::FMul => "*",
        Opcode::FDiv => "/",
        Opcode::And => "&",
        Opcode::Or => "|",
        Opcode::Xor => "^",
        Opcode::Shl => "<<",
        Opcode::LShr => ">>",
        _ => return None,
    })
}

fn comparison(test: Value, operands: Vector, a: &str, b: &str) -> Option<String> {
    const OPERATORS: [&str; 4] = [">", ">=", "<", "<="];
    let (index, is_signed) = match test.predicate() {
        ordered @ 2..=5 => (ordered - 2, false),
        unsigned @ 34..=37 => (unsigned - 34, false),
        signed @ 38..=41 => (signed - 38, true),
        _ => return None,
    };
    let [a, b] = [a, b].map(|each| if is_signed { operands.as_signed(each) } else { each.into() });
    Some(format!("{a} {} {b}", OPERATORS[index as usize]))
}

fn whole_call(callee: Value, result: Vector, arguments: &[String]) -> Option<String> {
    let name = callee.name();
    Some(match (name.strip_prefix("llvm.")?.split('.').next()?, arguments) {
        ("fmuladd", [a, b, c]) => format!("{a} * {b} + {c}"),
        (stem @ ("umin" | "umax"), [a, b]) => format!("{}({a}, {b})", &stem[1..]),
        (stem @ ("smin" | "smax"), [a, b]) => {
            format!(
                "as_{}({}({}, {}))",
                result.name(),
                &stem[1..],
                result.as_signed(a),
                result.as_signed(b)
            )
        }
        // Its second argument is signed.
        ("ldexp", _) => return None,
        _ => format!("{}({})", builtin_for(callee)?, arguments.join(", ")),
    })
}
