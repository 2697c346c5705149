//! Finds the formula by which the host can work out one of a kernel's integers.

use super::effects::Effects;
use super::flow::reach;
use crate::llvm::{Function, Instruction, Opcode, Relation, Value, ValueKind, Variable};
use ompzc_loader::opencl_image::formula::{Formula, Operator};

const MAX_STEPS: u32 = 256;

/// A formula that may still refer to variables, whose offsets are settled last.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Term {
    Known(Formula),
    Address(String),
    Load(u32, Box<Term>),
    Apply(Operator, u32, Box<[Term; 2]>),
}

impl Term {
    pub fn constant(value: u64) -> Self {
        Self::Known(Formula::Constant(value))
    }

    pub fn apply(self, operator: Operator, bits: u32, right: Self) -> Self {
        Self::Apply(operator, bits, Box::new([self, right]))
    }

    /// Its low bits.
    fn cut(self, bits: u32) -> Self {
        self.apply(Operator::Or, bits, Self::constant(0))
    }

    fn extend_sign(self, from: u32, to: u32) -> Self {
        let gained = || Self::constant((to - from).into());
        self.apply(Operator::ShiftLeft, to, gained()).apply(
            Operator::ShiftRightSigned,
            to,
            gained(),
        )
    }

    /// `None` if a variable has no offset.
    pub fn resolve(&self, offset_of: &impl Fn(&str) -> Option<u64>) -> Option<Formula> {
        Some(match self {
            Self::Known(formula) => formula.clone(),
            Self::Address(name) => Formula::apply(
                Operator::Add,
                64,
                Formula::Globals,
                Formula::Constant(offset_of(name)?),
            ),
            Self::Load(bytes, address) => {
                Formula::Load(*bytes, Box::new(address.resolve(offset_of)?))
            }
            Self::Apply(operator, bits, both) => Formula::apply(
                *operator,
                *bits,
                both[0].resolve(offset_of)?,
                both[1].resolve(offset_of)?,
            ),
        })
    }
}

/// Whether a formula may read the device's memory, which can cost the host a wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loads {
    Allowed,
    Forbidden,
}

/// The first parameters of `kernel` are the launch's arguments.
pub fn term_for(value: Value, kernel: Function, loads: Loads) -> Option<Term> {
    Reader { kernel, loads, steps_left: MAX_STEPS }.read(value)
}

struct Reader {
    kernel: Function,
    loads: Loads,
    steps_left: u32,
}

fn bits_of(value: Value) -> Option<u32> {
    if value.ty().is_pointer() { Some(64) } else { value.ty().bits().filter(|&bits| bits <= 64) }
}

impl Reader {
    fn read(&mut self, value: Value) -> Option<Term> {
        use Opcode::*;
        self.steps_left = self.steps_left.checked_sub(1)?;
        let bits = bits_of(value)?;
        match (value.kind(), value.opcode()) {
            (ValueKind::Literal, _) => value.integer().map(Term::constant),
            (ValueKind::Argument, _) => {
                let index = self.kernel.parameters().iter().position(|&each| each == value)?;
                Some(Term::Known(Formula::Argument(index)).cut(bits))
            }
            (ValueKind::Variable, _) => {
                let is_global = |variable: &Variable| !variable.is_per_team();
                value.as_variable().filter(is_global).map(|it| Term::Address(it.name()))
            }
            (_, ZExt | Freeze | AddrSpaceCast | IntToPtr) => self.read(value.operand(0)),
            (_, Trunc | PtrToInt | PtrToAddr) => Some(self.read(value.operand(0))?.cut(bits)),
            (_, SExt) => self.read_signed(value.operand(0), bits),
            (_, GetElementPtr) => self.read_address(value),
            (_, Select) => {
                let mask = self.read_signed(value.operand(0), bits)?;
                let [yes, no] = [self.read(value.operand(1))?, self.read(value.operand(2))?];
                let change =
                    yes.apply(Operator::Xor, bits, no.clone()).apply(Operator::And, bits, mask);
                Some(no.apply(Operator::Xor, bits, change))
            }
            (_, ICmp) => self.read_comparison(value.as_instruction()?),
            (_, Load) => self.read_memory(value.as_instruction()?, bits),
            _ if value
                .as_instruction()?
                .llvm_intrinsic()
                .is_some_and(|it| it.starts_with("abs.")) =>
            {
                let signed = self.read(value.operand(0))?;
                let negated = Term::constant(0).apply(Operator::Subtract, bits, signed.clone());
                Some(signed.apply(Operator::MaxSigned, bits, negated))
            }
            _ => {
                let operator = operator_of(value.as_instruction()?)?;
                Some(self.read(value.operand(0))?.apply(
                    operator,
                    bits,
                    self.read(value.operand(1))?,
                ))
            }
        }
    }

    fn read_signed(&mut self, value: Value, bits: u32) -> Option<Term> {
        Some(self.read(value)?.extend_sign(bits_of(value)?, bits))
    }

    fn read_address(&mut self, address: Value) -> Option<Term> {
        let steps = self.kernel.module().steps_of(address);
        let mut sum = self.read(address.operand(0))?;
        for (index, size) in steps.variable {
            let step =
                self.read_signed(index, 64)?.apply(Operator::Multiply, 64, Term::constant(size));
            sum = sum.apply(Operator::Add, 64, step);
        }
        Some(sum.apply(Operator::Add, 64, Term::constant(steps.constant as u64)))
    }

    fn read_comparison(&mut self, test: Instruction) -> Option<Term> {
        let (predicate, bits) = (test.predicate(), bits_of(test.operand(0))?);
        let (a, b) = (self.read(test.operand(0))?, self.read(test.operand(1))?);
        let less = if predicate.is_signed { Operator::LessSigned } else { Operator::LessUnsigned };
        let (holds, is_opposite) = match predicate.relation {
            Relation::Less => (a.apply(less, bits, b), false),
            Relation::Greater => (b.apply(less, bits, a), false),
            Relation::GreaterOrEqual => (a.apply(less, bits, b), true),
            Relation::LessOrEqual => (b.apply(less, bits, a), true),
            relation => (a.apply(Operator::Equal, bits, b), relation == Relation::Different),
        };
        Some(holds.apply(Operator::Xor, 1, Term::constant(is_opposite.into())))
    }

    fn read_memory(&mut self, load: Instruction, bits: u32) -> Option<Term> {
        let is_plain = !load.is_atomic() && !load.is_volatile() && bits.is_multiple_of(8);
        (self.loads == Loads::Allowed && is_plain && precedes_all_writes(load)).then_some(())?;
        Some(Term::Load(bits / 8, Box::new(self.read(load.operand(0))?)))
    }
}

/// Whether the memory is still as it was when the kernel started.
fn precedes_all_writes(load: Instruction) -> bool {
    let earlier_blocks = reach(&load.block().predecessors(), |block| block.predecessors());
    let earlier = load.block().instructions().into_iter().take_while(|&each| each != load);
    let mut effects = Effects::default();
    (earlier.chain(earlier_blocks.into_iter().flat_map(|block| block.instructions())))
        .all(|each| !effects.of(each).writes)
}

fn operator_of(instruction: Instruction) -> Option<Operator> {
    Some(match instruction.opcode() {
        Opcode::Add => Operator::Add,
        Opcode::Sub => Operator::Subtract,
        Opcode::Mul => Operator::Multiply,
        Opcode::SDiv => Operator::DivideSigned,
        Opcode::UDiv => Operator::DivideUnsigned,
        Opcode::SRem => Operator::RemainderSigned,
        Opcode::URem => Operator::RemainderUnsigned,
        Opcode::Shl => Operator::ShiftLeft,
        Opcode::AShr => Operator::ShiftRightSigned,
        Opcode::LShr => Operator::ShiftRightUnsigned,
        Opcode::And => Operator::And,
        Opcode::Or => Operator::Or,
        Opcode::Xor => Operator::Xor,
        _ => match instruction.llvm_intrinsic()?.split('.').next()? {
            "smin" => Operator::MinSigned,
            "smax" => Operator::MaxSigned,
            "umin" => Operator::MinUnsigned,
            "umax" => Operator::MaxUnsigned,
            _ => return None,
        },
    })
}
