//! No device has `long double`. This removes the uses that need none of its precision, which are those
//! of the distributions in GCC's `<random>`. The rest are refused.

use super::Program;
use crate::Result;
use crate::llvm::{Builder, Function, Instruction, Opcode, TypeKind, Value};

pub fn narrow(program: &mut Program) -> Result<()> {
    for function in program.module.definitions() {
        while operations(function)
            .into_iter()
            .filter(|&it| fold_bit_count(it).or_else(|| shorten(it)).is_some())
            .count()
            > 0
        {
            function.run_passes("instcombine<no-verify-fixpoint>,sccp,simplifycfg")?;
        }
    }
    Ok(())
}

fn operations(function: Function) -> Vec<Instruction> {
    use Opcode::{FAdd, FDiv, FMul, FSub};
    let mut all = function.instructions();
    all.retain(|it| it.is(&[FAdd, FSub, FMul, FDiv]) && it.ty().kind() == TypeKind::LongDouble);
    all
}

/// `log(a) / log(b)` of constants, where only its whole part is used.
fn fold_bit_count(quotient: Instruction) -> Option<()> {
    let is_truncated =
        quotient.users().iter().all(|it| matches!(it.opcode(), Opcode::FpToUi | Opcode::FpToSi));
    (quotient.is(&[Opcode::FDiv]) && is_truncated).then_some(())?;
    let [above, below] = [0, 1].map(|side| {
        let call = quotient.operand(side).as_instruction()?;
        let is_log = call.callee()?.name() == "logl" || call.llvm_intrinsic()?.starts_with("log.");
        call.operand(0).real().filter(|_| is_log).map(f64::log2)
    });
    quotient.replace(quotient.ty().real(above? / below?));
    Some(())
}

/// One operation on `double`s, whose result is rounded to one at once.
fn shorten(operation: Instruction) -> Option<()> {
    let (builder, users) = (Builder::before(operation), operation.using_instructions());
    let double = builder.module.double();
    let short = |value: Value| match value.made_by(Opcode::FpExt) {
        Some(extension) => Some(extension.operand(0)),
        None => value.real().map(|number| double.real(number)),
    };
    users.iter().all(|it| it.is(&[Opcode::FpTrunc])).then_some(())?;
    let resized = |value: Value, opcode, to| {
        if value.ty() == to { value } else { builder.cast(opcode, value, to) }
    };
    let [a, b] = [short(operation.operand(0))?, short(operation.operand(1))?]
        .map(|it| resized(it, Opcode::FpExt, double));
    let result = builder.binary(operation.opcode(), a, b);
    users.into_iter().for_each(|it| it.replace(resized(result, Opcode::FpTrunc, it.ty())));
    operation.erase();
    Some(())
}
