//! Makes instructions.

use super::api::{self, Ref};
use super::{Block, Function, Instruction, Module, Opcode, Type, Value};
use std::ffi::c_char;

const UNNAMED: *const c_char = c"".as_ptr();

pub struct Builder {
    raw: Ref,
    pub function: Function,
    pub module: Module,
}

impl Drop for Builder {
    fn drop(&mut self) {
        api::DisposeBuilder(self.raw);
    }
}

impl Builder {
    fn inside(function: Function) -> Self {
        let module = function.module();
        Self { raw: api::CreateBuilderInContext(module.context()), function, module }
    }

    /// New instructions take the source line of `instruction`.
    pub fn before(instruction: Instruction) -> Self {
        let builder = Self::inside(instruction.function());
        api::PositionBuilderBefore(builder.raw, instruction.raw());
        builder
    }

    pub fn after(instruction: Instruction) -> Self {
        Self::before(instruction.next().expect("nothing follows a terminator"))
    }

    pub fn at_end(block: Block) -> Self {
        let builder = Self::inside(block.function());
        builder.move_to_end(block);
        builder
    }

    pub fn at_entry(function: Function) -> Self {
        Self::before(function.entry().first())
    }

    /// Defines a function that is to vanish into its callers, and starts on its code.
    pub fn helper(module: Module, name: &str, parameters: &[Type]) -> Self {
        let function = module.add_function(name, module.void(), parameters);
        function.set_linkage(super::Linkage::Internal);
        function.force_inlining();
        Self::at_end(function.append_block())
    }

    pub fn move_to_end(&self, block: Block) {
        api::PositionBuilderAtEnd(self.raw, block.0);
    }

    pub fn lane(&self, vector: Value, index: u64) -> Value {
        Value(api::BuildExtractElement(self.raw, vector.0, self.long(index).0, UNNAMED))
    }

    pub fn phi(&self, ty: Type, incoming: &[(Value, Block)]) -> Value {
        let phi = api::BuildPhi(self.raw, ty.0, UNNAMED);
        incoming.iter().for_each(|(value, block)| api::AddIncoming(phi, &value.0, &block.0, 1));
        Value(phi)
    }

    /// Moves an instruction here.
    pub fn take(&self, instruction: Instruction) {
        let name = super::support::c_string(&instruction.name());
        api::InstructionRemoveFromParent(instruction.raw());
        api::InsertIntoBuilderWithName(self.raw, instruction.raw(), name.as_ptr());
    }

    /// Repeats an instruction here, with other operands.
    pub fn repeat(&self, instruction: Instruction, operands: &[Value]) -> Value {
        let copy = Instruction::from_raw(api::InstructionClone(instruction.raw()));
        operands.iter().enumerate().for_each(|(index, &each)| copy.set_operand(index, each));
        api::InsertIntoBuilderWithName(self.raw, copy.raw(), UNNAMED);
        *copy
    }

    /// Repeats a call here, with another callee.
    pub fn repeat_call(&self, call: Instruction, callee: Function) -> Instruction {
        let copy = Instruction::from_raw(self.repeat(call, &[]).0);
        api::SetOperand(copy.raw(), call.operands().len() as u32 - 1, callee.raw());
        copy
    }

    /// Converts each argument to its parameter's type.
    pub fn call(&self, function: Function, arguments: &[Value]) -> Instruction {
        let mut arguments = arguments.to_vec();
        for (argument, ty) in arguments.iter_mut().zip(function.parameter_types()) {
            *argument = self.convert(*argument, ty);
        }
        let (all, count) = (arguments.as_ptr().cast(), arguments.len() as u32);
        let ty = function.value_type().0;
        Instruction::from_raw(api::BuildCall2(self.raw, ty, function.raw(), all, count, UNNAMED))
    }

    /// Calls a function of the device runtime.
    pub fn call_runtime(&self, name: &str, arguments: &[Value]) -> Value {
        let function = self.module.function(name);
        *self.call(function.unwrap_or_else(|| panic!("the device runtime lacks {name}")), arguments)
    }

    /// A local variable of the function, as a pointer into any address space.
    pub fn local(&self, ty: Type, alignment: u64) -> Value {
        let entry = self.function.entry();
        let top = Self::at_end(entry);
        if let Some(&first) = entry.instructions().first() {
            api::PositionBuilderBefore(top.raw, first.raw());
        }
        let object = api::BuildAlloca(top.raw, ty.0, UNNAMED);
        api::SetAlignment(object, alignment as u32);
        top.convert(Value(object), self.module.pointer())
    }

    pub fn load(&self, ty: Type, address: Value) -> Value {
        Value(api::BuildLoad2(self.raw, ty.0, address.0, UNNAMED))
    }

    pub fn store(&self, value: Value, address: Value) {
        api::BuildStore(self.raw, value.0, address.0);
    }

    pub fn store_aligned(&self, value: Value, address: Value, alignment: u64) {
        api::SetAlignment(api::BuildStore(self.raw, value.0, address.0), alignment as u32);
    }

    pub fn copy(&self, to: Value, from: Value, bytes: u64, alignment: u64) {
        let alignment = alignment as u32;
        api::BuildMemCpy(self.raw, to.0, alignment, from.0, alignment, self.long(bytes).0);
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

    pub fn negate(&self, real: Value) -> Value {
        Value(api::BuildFNeg(self.raw, real.0, UNNAMED))
    }

    pub fn equal(&self, left: Value, right: Value) -> Value {
        Value(api::BuildICmp(self.raw, super::codes::INTEGERS_EQUAL, left.0, right.0, UNNAMED))
    }

    pub fn select(&self, test: Value, yes: Value, no: Value) -> Value {
        Value(api::BuildSelect(self.raw, test.0, yes.0, no.0, UNNAMED))
    }

    pub fn cast(&self, opcode: Opcode, value: Value, to: Type) -> Value {
        Value(api::BuildCast(self.raw, opcode as u32, value.0, to.0, UNNAMED))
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
        self.cast(opcode, value, to)
    }

    pub fn jump(&self, to: Block) {
        api::BuildBr(self.raw, to.0);
    }

    pub fn branch(&self, test: Value, yes: Block, no: Block) {
        api::BuildCondBr(self.raw, test.0, yes.0, no.0);
    }

    /// Goes to `cases[value - 1]`, or to `default`.
    pub fn switch(&self, value: Value, default: Block, cases: &[Block]) {
        let switch = api::BuildSwitch(self.raw, value.0, default.0, cases.len() as u32);
        for (number, case) in (1..).zip(cases) {
            api::AddCase(switch, value.ty().constant(number).0, case.0);
        }
    }

    /// Returns, with no meaningful result.
    pub fn finish(&self) {
        match self.function.result_type() {
            ty if ty.is_void() => _ = api::BuildRetVoid(self.raw),
            ty => self.finish_with(ty.poison()),
        }
    }

    pub fn finish_with(&self, result: Value) {
        api::BuildRet(self.raw, result.0);
    }

    pub fn unreachable(&self) {
        api::BuildUnreachable(self.raw);
    }
}
