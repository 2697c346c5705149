//! Finishes a flat variant: the loop's indices become the work-item's coordinates.
//!
//! That is right only if the host launches exactly the loop's iterations. The trip count that clang
//! passes is worked out from the host's variables, which a mapping may have made differ from the
//! device's. So the bounds must be formulas over the launch's arguments, or the variant is dropped.

use super::Variant;
use crate::llvm::{Builder, Module, Opcode, Value, ValueKind};
use ompzc_loader::opencl_image::formula::{Formula, Operator};

const MAX_FORMULA_STEPS: u32 = 96;

/// Arguments of `__ompzc_coordinate`.
const STRIDE: usize = 0;
const DEPTH: usize = 1;
const IS_QUOTIENT: usize = 2;
const COMPUTED: usize = 3;

/// False if the variant cannot be flat after all.
pub fn finish(module: Module, variant: &mut Variant) -> bool {
    let function = variant.function;
    let iterations = function.calls_of("__ompzc_iteration");
    let Some(count) = common_formula(function, &iterations) else { return false };
    let coordinates = function.calls_of("__ompzc_coordinate");
    let at_depth = |depth| -> Vec<_> {
        coordinates
            .iter()
            .copied()
            .filter(|call| call.operand(DEPTH).integer() == Some(depth))
            .collect()
    };
    let strides: Vec<_> =
        (0..).map_while(|depth| common_formula(function, &at_depth(depth))).collect();

    let grid =
        Grid { builder: Builder::at_entry(module, function), dimensions: strides.len() as u64 + 1 };
    for call in &iterations {
        call.replace_uses(grid.position_within(0));
    }
    for call in &coordinates {
        let depth = call.operand(DEPTH).integer().filter(|&depth| depth < strides.len() as u64);
        call.replace_uses(match (depth, call.operand(IS_QUOTIENT).integer()) {
            (Some(depth), Some(1)) => grid.coordinate(depth),
            (Some(depth), Some(0)) => grid.position_within(depth + 1),
            _ => call.operand(COMPUTED),
        });
    }
    // Only now: the builder's place may be one of them.
    iterations.into_iter().chain(coordinates).for_each(Value::erase);
    variant.extents = [vec![count], strides].concat();
    true
}

/// The NDRange seen as a loop nest. Depth 0, the outermost loop, is its last dimension.
struct Grid {
    builder: Builder,
    dimensions: u64,
}

impl Grid {
    fn coordinate(&self, depth: u64) -> Value {
        self.builder.call_runtime("__ompzc_work_item", &[self.dimension(depth)])
    }

    fn dimension(&self, depth: u64) -> Value {
        self.builder.long(self.dimensions - 1 - depth)
    }

    /// The number of this iteration among those of the loops from `depth` inwards.
    fn position_within(&self, depth: u64) -> Value {
        (depth + 1..self.dimensions).fold(self.coordinate(depth), |outer, depth| {
            let extent = self.builder.call_runtime("__ompzc_loop_extent", &[self.dimension(depth)]);
            let scaled = self.builder.binary(Opcode::Mul, outer, extent);
            self.builder.binary(Opcode::Add, scaled, self.coordinate(depth))
        })
    }
}

/// The formula for the first argument of the calls, if they have one and agree on it.
fn common_formula(function: Value, calls: &[Value]) -> Option<Formula> {
    let parameters = function.parameters();
    let mut formulas = calls.iter().map(|call| {
        Reader { parameters: &parameters, steps_left: MAX_FORMULA_STEPS }.read(call.operand(STRIDE))
    });
    let first = formulas.next()??;
    formulas.all(|other| other.as_ref() == Some(&first)).then_some(first)
}

struct Reader<'a> {
    parameters: &'a [Value],
    steps_left: u32,
}

impl Reader<'_> {
    fn read(&mut self, value: Value) -> Option<Formula> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        let bits = value.ty().bits().filter(|&bits| bits <= 64)?;
        let with =
            |operator, left, right| Formula::apply(operator, bits, left, Formula::Constant(right));
        match (value.kind(), value.opcode()) {
            (ValueKind::Literal, _) => value.integer().map(Formula::Constant),
            (ValueKind::Argument, _) => {
                let index = self.parameters.iter().position(|&each| each == value)?;
                Some(with(Operator::Or, Formula::Argument(index), 0))
            }
            (_, Opcode::ZExt | Opcode::Freeze) => self.read(value.operand(0)),
            (_, Opcode::Trunc) => Some(with(Operator::Or, self.read(value.operand(0))?, 0)),
            (_, Opcode::SExt) => {
                let gained = u64::from(bits - value.operand(0).ty().bits()?);
                let raised = with(Operator::ShiftLeft, self.read(value.operand(0))?, gained);
                Some(with(Operator::ShiftRightSigned, raised, gained))
            }
            _ => {
                let operator = operator_of(value)?;
                Some(Formula::apply(
                    operator,
                    bits,
                    self.read(value.operand(0))?,
                    self.read(value.operand(1))?,
                ))
            }
        }
    }
}

fn operator_of(value: Value) -> Option<Operator> {
    let intrinsic = |name| value.callee().is_some_and(|callee| callee.name().starts_with(name));
    Some(match value.opcode() {
        Opcode::Add => Operator::Add,
        Opcode::Sub => Operator::Subtract,
        Opcode::Mul => Operator::Multiply,
        Opcode::SDiv => Operator::DivideSigned,
        Opcode::UDiv => Operator::DivideUnsigned,
        Opcode::Shl => Operator::ShiftLeft,
        Opcode::AShr => Operator::ShiftRightSigned,
        Opcode::LShr => Operator::ShiftRightUnsigned,
        Opcode::And => Operator::And,
        Opcode::Or => Operator::Or,
        Opcode::Xor => Operator::Xor,
        _ if intrinsic("llvm.smin.") => Operator::MinSigned,
        _ if intrinsic("llvm.smax.") => Operator::MaxSigned,
        _ => return None,
    })
}
