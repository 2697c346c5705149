//! Binary operations and comparisons.

use super::scalar::{Operand, Scalar};
use crate::llvm::{Opcode, Predicate, Relation, Value};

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
    let ty = scalar.name();
    match (scalar, sign) {
        (Scalar::Wide(_), Sign::Signed) => format!("{ty}_scmp({left}, {right}) {operator} 0"),
        (Scalar::Wide(_), Sign::Unsigned) => format!("{ty}_ucmp({left}, {right}) {operator} 0"),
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
    let operator = operator(opcode).expect("callers pass a binary operation");
    if matches!(opcode, Opcode::And | Opcode::Or | Opcode::Xor) {
        return format!("{left} {operator} {right}");
    }
    // The prelude names its functions as LLVM does.
    let function = format!("{}_{opcode:?}", scalar.name()).to_lowercase();
    let is_shift = matches!(opcode, Opcode::Shl | Opcode::LShr | Opcode::AShr);
    let is_signed = matches!(opcode, Opcode::SDiv | Opcode::SRem | Opcode::AShr)
        || (may_not_overflow && !is_shift && matches!(scalar, Scalar::Integer(32 | 64)));
    let sign = if is_signed { Sign::Signed } else { Sign::Unsigned };
    let left = sign.apply(scalar, left);
    scalar.wrap(&match (scalar, is_shift) {
        (Scalar::Wide(_), true) => format!("{function}({left}, (uint)({right}).s0)"),
        (Scalar::Wide(_), false) => {
            format!("{function}({left}, {})", sign.apply(scalar, right))
        }
        (_, true) => format!("{left} {operator} {}", scalar.unsigned(right)),
        (_, false) => format!("{left} {operator} {}", sign.apply(scalar, right)),
    })
}

/// C's operator. It is right for a signed operation only if the operands are signed.
pub fn operator(opcode: Opcode) -> Option<&'static str> {
    use Opcode::*;
    Some(match opcode {
        Add | FAdd => "+",
        Sub | FSub => "-",
        Mul | FMul => "*",
        UDiv | SDiv | FDiv => "/",
        URem | SRem => "%",
        Shl => "<<",
        LShr | AShr => ">>",
        And => "&",
        Or => "|",
        Xor => "^",
        _ => return None,
    })
}

/// One operation to a statement, so the driver contracts none that clang did not.
pub fn binary(value: Value, left: &Operand, right: &Operand) -> Option<String> {
    let (scalar, opcode) = (left.scalar, value.opcode());
    if opcode == Opcode::FRem {
        return Some(format!("fmod({left}, {right})"));
    }
    let operator = operator(opcode)?;
    if matches!(scalar, Scalar::Float | Scalar::Double) {
        return Some(format!("{left} {operator} {right}"));
    }
    let is_exact = value.as_instruction().is_some_and(|it| it.has_no_signed_wrap());
    // OpenCL's shifts promise nothing about overflow, so this one goes back to a product.
    let small_shift =
        value.operand(1).integer().filter(|&by| by < u64::from(scalar.bits().min(64) - 1));
    Some(match (opcode, small_shift) {
        (Opcode::Shl, Some(by)) if is_exact => {
            integer_operation(scalar, Opcode::Mul, true, &left.text, &scalar.literal(1 << by))
        }
        _ => integer_operation(scalar, opcode, is_exact, &left.text, &right.text),
    })
}

fn relational_operator(relation: Relation) -> &'static str {
    match relation {
        Relation::Greater => ">",
        Relation::GreaterOrEqual => ">=",
        Relation::Less => "<",
        Relation::LessOrEqual => "<=",
        Relation::Different => "!=",
        _ => "==",
    }
}

/// For scalars or vectors that OpenCL C compares as LLVM does.
pub fn relation(relation: Relation, is_real: bool, a: &str, b: &str) -> String {
    match relation {
        Relation::Never => format!("({a} < {a})"),
        Relation::Ordered => format!("({a} == {a}) & ({b} == {b})"),
        Relation::Different if is_real => format!("({a} < {b}) | ({a} > {b})"),
        _ => format!("{a} {} {b}", relational_operator(relation)),
    }
}

pub fn comparison(predicate: Predicate, a: &Operand, b: &Operand) -> String {
    let operator = relational_operator(predicate.relation);
    match a.scalar {
        Scalar::Float | Scalar::Double => {
            let holds = relation(predicate.relation, true, &a.text, &b.text);
            if predicate.is_negated { format!("!({holds})") } else { holds }
        }
        Scalar::Pointer if predicate.is_signed => format!("(long){a} {operator} (long){b}"),
        scalar => {
            let sign = if predicate.is_signed { Sign::Signed } else { Sign::Unsigned };
            compare(scalar, sign, &a.text, operator, &b.text)
        }
    }
}
