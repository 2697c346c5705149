//! Makes instructions.

use super::api::{self, Ref};
use super::{Block, Module, Opcode, Type, Value};
use std::ffi::c_char;

const UNNAMED: *const c_char = c"".as_ptr();

pub struct Builder {
    raw: Ref,
    pub module: Module,
}

impl Drop for Builder {
    fn drop(&mut self) {
        api::DisposeBuilder(self.raw);
    }
}

impl Builder {
    /// New instructions take the source line of `instruction`.
    pub fn before(module: Module, instruction: Value) -> Self {
        let raw = api::CreateBuilderInContext(module.llvm_context());
        api::PositionBuilderBefore(raw, instruction.0);
        Self { raw, module }
    }

    pub fn at_end(module: Module, block: Block) -> Self {
        let raw = api::CreateBuilderInContext(module.llvm_context());
        api::PositionBuilderAtEnd(raw, block.0);
        Self { raw, module }
    }

    pub fn at_entry(module: Module, function: Value) -> Self {
        Self::before(module, function.entry().first())
    }

    /// Moves an instruction here.
    pub fn take(&self, instruction: Value) {
        api::InstructionRemoveFromParent(instruction.0);
        api::InsertIntoBuilder(self.raw, instruction.0);
    }

    /// Converts each argument to its parameter's type.
    pub fn call(&self, function: Value, arguments: &[Value]) -> Value {
        let mut arguments = arguments.to_vec();
        for (argument, parameter) in arguments.iter_mut().zip(function.parameters()) {
            *argument = self.convert(*argument, parameter.ty());
        }
        let (all, count) = (arguments.as_ptr().cast(), arguments.len() as u32);
        Value(api::BuildCall2(self.raw, function.value_type().0, function.0, all, count, UNNAMED))
    }

    /// Calls a function of the device runtime.
    pub fn call_runtime(&self, name: &str, arguments: &[Value]) -> Value {
        let function = self.module.function(name);
        self.call(function.unwrap_or_else(|| panic!("the device runtime lacks {name}")), arguments)
    }

    /// Private memory, as a pointer into any address space.
    pub fn alloca(&self, ty: Type, alignment: u64) -> Value {
        let object = Value(api::BuildAlloca(self.raw, ty.0, UNNAMED));
        object.set_alignment(alignment);
        self.convert(object, self.module.pointer())
    }

    pub fn load(&self, ty: Type, address: Value) -> Value {
        Value(api::BuildLoad2(self.raw, ty.0, address.0, UNNAMED))
    }

    pub fn store(&self, value: Value, address: Value) {
        api::BuildStore(self.raw, value.0, address.0);
    }

    pub fn address(&self, ty: Type, base: Value, indices: &[Value]) -> Value {
        let (all, count) = (indices.as_ptr().cast(), indices.len() as u32);
        Value(api::BuildGEP2(self.raw, ty.0, base.0, all, count, UNNAMED))
    }

    pub fn offset(&self, base: Value, bytes: u64) -> Value {
        self.address(self.module.integer(8), base, &[self.long(bytes)])
    }

    pub fn long(&self, value: u64) -> Value {
        self.module.integer(64).constant(value)
    }

    pub fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        Value(api::BuildBinOp(self.raw, opcode as u32, left.0, right.0, UNNAMED))
    }

    /// Keeps the bits of an integer, a pointer or a `double`. Integers are zero-extended.
    pub fn convert(&self, value: Value, to: Type) -> Value {
        let from = value.ty();
        let opcode = match (from.bits(), to.bits()) {
            _ if from == to => return value,
            (Some(from), Some(to)) if from < to => Opcode::ZExt,
            (Some(_), Some(_)) => Opcode::Trunc,
            _ if from.is_pointer() && to.is_pointer() => Opcode::AddrSpaceCast,
            _ if from.is_pointer() => Opcode::PtrToInt,
            _ if to.is_pointer() => Opcode::IntToPtr,
            _ => Opcode::BitCast,
        };
        Value(api::BuildCast(self.raw, opcode as u32, value.0, to.0, UNNAMED))
    }

    pub fn jump(&self, to: Block) {
        api::BuildBr(self.raw, to.0);
    }

    /// Goes to `cases[value - 1]`, or to `default`.
    pub fn switch(&self, value: Value, default: Block, cases: &[Block]) {
        let switch = api::BuildSwitch(self.raw, value.0, default.0, cases.len() as u32);
        for (number, case) in (1..).zip(cases) {
            api::AddCase(switch, value.ty().constant(number).0, case.0);
        }
    }

    pub fn finish(&self) {
        api::BuildRetVoid(self.raw);
    }
}
