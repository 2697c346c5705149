//! Binary operations and comparisons.

use super::scalar::Scalar;
use super::{Emitter, Result};
use crate::llvm::{Opcode, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    pub fn apply(self, scalar: Scalar, value: &str) -> String {
        match self {
            Self::Signed => scalar.signed(value),
            Self::Unsigned => scalar.unsigned(value),
        }
    }
}

/// `left operator right` for integers of any width.
pub fn compare(scalar: Scalar, sign: Sign, left: &str, operator: &str, right: &str) -> String {
    let (left, right) = (sign.apply(scalar, left), sign.apply(scalar, right));
    match (scalar, sign) {
        (Scalar::Wide(_), Sign::Signed) => format!("wide_scmp({left}, {right}) {operator} 0"),
        (Scalar::Wide(_), Sign::Unsigned) => format!("wide_ucmp({left}, {right}) {operator} 0"),
        _ => format!("{left} {operator} {right}"),
    }
}

/// `may_not_overflow` lets the driver's compiler widen loop counters, as C's signed types do.
pub fn integer_operation(
    scalar: Scalar,
    opcode: Opcode,
    may_not_overflow: bool,
    left: &str,
    right: &str,
) -> String {
    let (operator, function) = match opcode {
        Opcode::Add => ("+", "add"),
        Opcode::Sub => ("-", "sub"),
        Opcode::Mul => ("*", "mul"),
        Opcode::UDiv => ("/", "udiv"),
        Opcode::SDiv => ("/", "sdiv"),
        Opcode::URem => ("%", "urem"),
        Opcode::SRem => ("%", "srem"),
        Opcode::Shl => ("<<", "shl"),
        Opcode::LShr => (">>", "lshr"),
        Opcode::AShr => (">>", "ashr"),
        Opcode::And => return format!("{left} & {right}"),
        Opcode::Or => return format!("{left} | {right}"),
        _ => return format!("{left} ^ {right}"),
    };
    let is_shift = matches!(opcode, Opcode::Shl | Opcode::LShr | Opcode::AShr);
    let is_signed = matches!(opcode, Opcode::SDiv | Opcode::SRem | Opcode::AShr)
        || (may_not_overflow && !is_shift && matches!(scalar, Scalar::Integer(32 | 64)));
    let sign = if is_signed { Sign::Signed } else { Sign::Unsigned };
    let left = sign.apply(scalar, left);
    scalar.wrap(&match (scalar, is_shift) {
        (Scalar::Wide(_), true) => format!("wide_{function}({left}, (uint)({right}).x)"),
        (Scalar::Wide(_), false) => {
            format!("wide_{function}({left}, {})", sign.apply(scalar, right))
        }
        (_, true) => format!("{left} {operator} {}", scalar.unsigned(right)),
        (_, false) => format!("{left} {operator} {}", sign.apply(scalar, right)),
    })
}

impl Emitter<'_> {
    fn binary_operands(&mut self, value: Value) -> Result<(Scalar, String, String)> {
        let (left, right) = (value.operand(0), value.operand(1));
        Ok((self.scalar_type(left.ty())?, self.scalar(left)?, self.scalar(right)?))
    }

    pub(super) fn integer_operation(&mut self, value: Value) -> Result<String> {
        let (scalar, left, right) = self.binary_operands(value)?;
        let exact = value.has_no_signed_wrap();
        // OpenCL's shifts promise nothing about overflow, so this one goes back to a product.
        let small_shift =
            value.operand(1).integer().filter(|&by| by < u64::from(scalar.bits() - 1));
        Ok(match (value.opcode(), small_shift) {
            (Opcode::Shl, Some(by)) if exact => {
                integer_operation(scalar, Opcode::Mul, true, &left, &scalar.literal(1 << by))
            }
            (opcode, _) => integer_operation(scalar, opcode, exact, &left, &right),
        })
    }

    /// One operation to a statement, so the driver contracts none that clang did not.
    pub(super) fn float_operation(&mut self, value: Value) -> Result<String> {
        let (_, left, right) = self.binary_operands(value)?;
        Ok(match value.opcode() {
            Opcode::FAdd => format!("{left} + {right}"),
            Opcode::FSub => format!("{left} - {right}"),
            Opcode::FMul => format!("{left} * {right}"),
            Opcode::FDiv => format!("{left} / {right}"),
            _ => format!("fmod({left}, {right})"),
        })
    }

    pub(super) fn compare_integers(&mut self, value: Value) -> Result<String> {
        const FIRST_PREDICATE: u32 = 32;
        const OPERATORS: [&str; 10] = ["==", "!=", ">", ">=", "<", "<=", ">", ">=", "<", "<="];
        const FIRST_SIGNED: usize = 6;
        let (scalar, left, right) = self.binary_operands(value)?;
        let index = (value.predicate() - FIRST_PREDICATE) as usize;
        let sign = if index >= FIRST_SIGNED { Sign::Signed } else { Sign::Unsigned };
        Ok(match scalar {
            Scalar::Pointer if sign == Sign::Signed => {
                format!("(long){left} {} (long){right}", OPERATORS[index])
            }
            _ => compare(scalar, sign, &left, OPERATORS[index], &right),
        })
    }

    /// Predicates 8 to 15 are the negations of 7 to 0.
    pub(super) fn compare_floats(&mut self, value: Value) -> Result<String> {
        let (_, a, b) = self.binary_operands(value)?;
        let ordered = |predicate| match predicate {
            0 => "false".into(),
            1 => format!("{a} == {b}"),
            2 => format!("{a} > {b}"),
            3 => format!("{a} >= {b}"),
            4 => format!("{a} < {b}"),
            5 => format!("{a} <= {b}"),
            6 => format!("({a} < {b}) | ({a} > {b})"),
            _ => format!("({a} == {a}) & ({b} == {b})"),
        };
        Ok(match value.predicate() {
            predicate @ ..8 => ordered(predicate),
            predicate => format!("!({})", ordered(15 - predicate)),
        })
    }
}
