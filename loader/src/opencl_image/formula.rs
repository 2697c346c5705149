//! Integer arithmetic over a launch's arguments, by which the host learns a loop's bounds and
//! other sizes that a kernel will compute.

use serde::{Deserialize, Serialize};

/// Values are kept zero-extended to 64 bits.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Formula {
    /// A scalar's bits, or a pointer's device address.
    Argument(usize),
    Constant(u64),
    /// The device address of the image's globals.
    Globals,
    /// That many bytes, up to 8, of device memory as it is when the kernel starts.
    Load(u32, Box<Formula>),
    /// Applies the operator to two values of the given width in bits.
    Apply(Operator, u32, Box<[Formula; 2]>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    DivideSigned,
    DivideUnsigned,
    ShiftLeft,
    ShiftRightSigned,
    ShiftRightUnsigned,
    And,
    Or,
    Xor,
    MinSigned,
    MaxSigned,
    MinUnsigned,
    MaxUnsigned,
    RemainderSigned,
    RemainderUnsigned,
    /// The comparisons give 1 or 0.
    Equal,
    LessSigned,
    LessUnsigned,
}

/// What a formula can ask about a launch. `None` where the answer cannot be had.
pub trait Inputs {
    fn argument(&mut self, index: usize) -> Option<u64>;
    fn globals(&mut self) -> Option<u64>;
    fn load(&mut self, address: u64, bytes: u32) -> Option<u64>;
}

/// Arguments, with no memory behind them.
impl Inputs for [u64] {
    fn argument(&mut self, index: usize) -> Option<u64> {
        self.get(index).copied()
    }

    fn globals(&mut self) -> Option<u64> {
        None
    }

    fn load(&mut self, _address: u64, _bytes: u32) -> Option<u64> {
        None
    }
}

impl Formula {
    pub fn apply(operator: Operator, bits: u32, left: Self, right: Self) -> Self {
        Self::Apply(operator, bits, Box::new([left, right]))
    }

    /// `None` where the arithmetic is undefined, such as a division by zero.
    pub fn evaluate(&self, inputs: &mut (impl Inputs + ?Sized)) -> Option<u64> {
        match self {
            Self::Argument(index) => inputs.argument(*index),
            Self::Constant(value) => Some(*value),
            Self::Globals => inputs.globals(),
            Self::Load(bytes, address) => {
                let address = address.evaluate(inputs).filter(|_| (1..=8).contains(bytes))?;
                inputs.load(address, *bytes)
            }
            Self::Apply(operator, bits, operands) => {
                let spare = 64u32.checked_sub(*bits).filter(|&spare| spare < 64)?;
                let [left, right] = &**operands;
                let value = operator.on(left.evaluate(inputs)?, right.evaluate(inputs)?, spare)?;
                Some(value << spare >> spare)
            }
        }
    }
}

impl Operator {
    fn on(self, left: u64, right: u64, spare_bits: u32) -> Option<u64> {
        let signed = |value: u64| (value << spare_bits) as i64 >> spare_bits;
        let shift = || u32::try_from(right).ok();
        Some(match self {
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Multiply => left.wrapping_mul(right),
            Self::DivideSigned => signed(left).checked_div(signed(right))? as u64,
            Self::DivideUnsigned => left.checked_div(right)?,
            Self::ShiftLeft => left.checked_shl(shift()?)?,
            Self::ShiftRightSigned => signed(left).checked_shr(shift()?)? as u64,
            Self::ShiftRightUnsigned => left.checked_shr(shift()?)?,
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            Self::MinSigned => signed(left).min(signed(right)) as u64,
            Self::MaxSigned => signed(left).max(signed(right)) as u64,
            Self::MinUnsigned => left.min(right),
            Self::MaxUnsigned => left.max(right),
            Self::RemainderSigned => signed(left).checked_rem(signed(right))? as u64,
            Self::RemainderUnsigned => left.checked_rem(right)?,
            Self::Equal => (left == right).into(),
            Self::LessSigned => (signed(left) < signed(right)).into(),
            Self::LessUnsigned => (left < right).into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Formula::*, Operator::*, *};

    #[test]
    fn arithmetic_has_the_width_of_its_operands() {
        let arguments = &mut [-7i32 as u32 as u64][..];
        let half = Formula::apply(DivideSigned, 32, Argument(0), Constant(2));
        assert_eq!(half.evaluate(arguments), Some(-3i32 as u32 as u64));
        assert_eq!(Formula::apply(Add, 32, Argument(0), Constant(9)).evaluate(arguments), Some(2));
    }

    #[test]
    fn undefined_arithmetic_has_no_value() {
        for (operator, bits, right) in [(DivideUnsigned, 64, 0), (ShiftLeft, 64, 64), (Add, 0, 1)] {
            let formula = Formula::apply(operator, bits, Constant(1), Constant(right));
            assert_eq!(formula.evaluate(&mut [0][..]), None);
        }
    }
}
