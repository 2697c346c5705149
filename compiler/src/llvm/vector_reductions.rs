//! Expands the intrinsics that combine a vector's lanes. LLVM's pass for that has no name before
//! version 21.

use super::{Builder, Instruction, Module, Opcode, Value, api};
use crate::Result;

impl Module {
    /// Leaves the least and the greatest of real numbers that may be NaN.
    pub fn expand_vector_reductions(self) -> Result<()> {
        if api::version() >= 21 {
            return self.run_passes("function(expand-reductions)");
        }
        for function in self.functions() {
            let name = function.name();
            let Some(rest) = name.strip_prefix("llvm.vector.reduce.") else { continue };
            for call in function.call_sites() {
                fold(call, rest.split('.').next().unwrap_or(rest)).inspect(|&it| call.replace(it));
            }
        }
        Ok(())
    }
}

/// From the first lane to the last, which every such intrinsic allows.
fn fold(call: Instruction, operation: &str) -> Option<Value> {
    let opcode = match operation {
        "add" => Some(Opcode::Add),
        "mul" => Some(Opcode::Mul),
        "and" => Some(Opcode::And),
        "or" => Some(Opcode::Or),
        "xor" => Some(Opcode::Xor),
        "fadd" => Some(Opcode::FAdd),
        "fmul" => Some(Opcode::FMul),
        "smin" | "smax" | "umin" | "umax" => None,
        _ => return None,
    };
    let (builder, module, ty) = (Builder::before(call), call.module(), call.ty());
    let combine = |left, right| match opcode {
        Some(opcode) => builder.binary(opcode, left, right),
        None => {
            let name = format!("llvm.{operation}.{ty}");
            *builder.call(module.declared(&name, ty, &[ty, ty]), &[left, right])
        }
    };
    // Those of real numbers take a first value before the vector.
    let mut values = call.arguments();
    let vector = values.pop()?;
    values.extend((0..vector.ty().lanes()?).map(|index| builder.lane(vector, index)));
    values.into_iter().reduce(combine)
}
