//! Fuses the multiplications and additions that `-ffp-contract=fast` allows to be.
//!
//! OpenCL C permits that only within one expression, and PoCL does it nowhere else.

use crate::llvm::{Builder, Instruction, Module, Opcode, Type, TypeKind, Value};

pub fn run(module: Module) {
    let instructions =
        module.definitions().into_iter().flat_map(|function| function.instructions());
    let is_sum = |it: &Instruction| it.is(&[Opcode::FAdd, Opcode::FSub]) && it.allows_contraction();
    instructions.filter(is_sum).collect::<Vec<_>>().into_iter().for_each(fuse);
}

fn fuse(sum: Instruction) {
    let as_product = |value: Value| {
        let is_fusable = |it: &Instruction| it.allows_contraction() && it.block() == sum.block();
        value.made_by(Opcode::FMul).filter(|it| is_fusable(it) && it.users().len() == 1)
    };
    let found = (0..2).find_map(|side| Some((side, as_product(sum.operand(side))?)));
    let Some(((side, product), name)) = found.zip(intrinsic_name(sum.ty())) else { return };
    let builder = Builder::before(sum);
    let mut operands = [product.operand(0), product.operand(1), sum.operand(1 - side)];
    if sum.is(&[Opcode::FSub]) {
        let subtracted = &mut operands[if side == 0 { 2 } else { 0 }];
        *subtracted = builder.negate(*subtracted);
    }
    let fused = builder.module.declared(&name, sum.ty(), &[sum.ty(); 3]);
    sum.replace(*builder.call(fused, &operands));
}

fn intrinsic_name(ty: Type) -> Option<String> {
    let lanes = ty.lanes().map(|lanes| format!("v{lanes}")).unwrap_or_default();
    match ty.scalar().kind() {
        TypeKind::Float => Some(format!("llvm.fmuladd.{lanes}f32")),
        TypeKind::Double => Some(format!("llvm.fmuladd.{lanes}f64")),
        _ => None,
    }
}
