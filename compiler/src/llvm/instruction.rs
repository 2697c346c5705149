//! Instructions. A method that is meant for some opcodes checks for them.

use super::Instruction;
use super::api::{self, Ref};
use super::support::attribute_kind;
use super::{AtomicOperation, Block, Function, Module, Opcode, Predicate, Type, Value};

const ACCESSES: [Opcode; 4] = [Opcode::Load, Opcode::Store, Opcode::AtomicRmw, Opcode::CmpXchg];

impl Instruction {
    pub fn is(self, opcodes: &[Opcode]) -> bool {
        opcodes.contains(&self.opcode())
    }

    #[track_caller]
    fn checked(self, opcodes: &[Opcode]) -> Ref {
        assert!(self.is(opcodes), "`{}` is none of {opcodes:?}", *self);
        self.raw()
    }

    pub fn block(self) -> Block {
        Block(api::GetInstructionParent(self.raw()))
    }

    pub fn function(self) -> Function {
        self.block().function()
    }

    pub fn module(self) -> Module {
        self.function().module()
    }

    /// `None` for a terminator.
    pub fn next(self) -> Option<Instruction> {
        api::GetNextInstruction(self.raw()).present().map(Self::from_raw)
    }

    pub fn erase(self) {
        api::InstructionEraseFromParent(self.raw());
    }

    /// Replaces and erases it.
    pub fn replace(self, with: Value) {
        self.replace_uses(with);
        self.erase();
    }

    pub fn set_operand(self, index: usize, operand: Value) {
        assert_eq!(self.operand(index).ty(), operand.ty());
        api::SetOperand(self.raw(), index as u32, operand.0);
    }

    pub fn replace_operand(self, old: Value, new: Value) {
        for (index, _) in self.operands().into_iter().enumerate().filter(|&(_, it)| it == old) {
            self.set_operand(index, new);
        }
    }

    /// Makes a load, store or atomic update use an address that may be in another space.
    pub fn set_address(self, address: Value) {
        api::SetOperand(self.checked(&ACCESSES), self.is(&[Opcode::Store]).into(), address.0);
    }

    /// Of a load, store or atomic update. `None` for any other instruction.
    pub fn address(self) -> Option<Value> {
        self.is(&ACCESSES).then(|| self.operand(self.is(&[Opcode::Store]).into()))
    }

    /// What a call goes to, which may be a pointer or assembly.
    pub fn called(self) -> Option<Value> {
        self.is(&[Opcode::Call]).then(|| Value(api::GetCalledValue(self.raw())))
    }

    /// The function of a direct call. `None` for any other instruction.
    pub fn callee(self) -> Option<Function> {
        self.called()?.as_function()
    }

    /// The callee, if the module has its code.
    pub fn defined_callee(self) -> Option<Function> {
        self.callee().filter(|callee| callee.is_defined())
    }

    /// The name of the LLVM intrinsic that it calls, without `llvm.`.
    pub fn llvm_intrinsic(self) -> Option<String> {
        self.callee()?.name().strip_prefix("llvm.").map(str::to_owned)
    }

    /// The function type that a call assumes.
    pub fn called_type(self) -> Type {
        Type(api::GetCalledFunctionType(self.checked(&[Opcode::Call])))
    }

    pub fn arguments(self) -> Vec<Value> {
        let mut operands = self.operands();
        operands.truncate(api::GetNumArgOperands(self.checked(&[Opcode::Call])) as usize);
        operands
    }

    /// What a call promises about a pointer argument.
    pub fn argument_alignment(self, index: u32) -> u64 {
        let call = self.checked(&[Opcode::Call]);
        let attribute = api::GetCallSiteEnumAttribute(call, index + 1, attribute_kind("align"));
        attribute.present().map_or(1, api::GetEnumAttributeValue)
    }

    pub fn set_argument_alignment(self, index: u32, alignment: u32) {
        api::SetInstrParamAlignment(self.checked(&[Opcode::Call]), index + 1, alignment);
    }

    /// Of a two-way branch. `None` for any other instruction.
    pub fn condition(self) -> Option<Value> {
        let forks = self.is(&[Opcode::Br]) && api::GetNumSuccessors(self.raw()) == 2;
        forks.then(|| Value(api::GetCondition(self.raw())))
    }

    /// The value that a phi takes when control comes from `block`.
    pub fn incoming(self, block: Block) -> Option<Value> {
        let phi = self.checked(&[Opcode::Phi]);
        let mut values = (0..).zip(self.operands());
        values.find(|&(at, _)| Block(api::GetIncomingBlock(phi, at)) == block).map(|(_, it)| it)
    }

    pub fn allocated_type(self) -> Type {
        Type(api::GetAllocatedType(self.checked(&[Opcode::Alloca])))
    }

    /// The size of an `alloca`, unless it is decided at run time.
    pub fn allocated_bytes(self) -> Option<u64> {
        Some(self.operand(0).integer()? * self.module().size_of(self.allocated_type()))
    }

    /// Of an `alloca`, a load or a store.
    pub fn alignment(self) -> u64 {
        api::GetAlignment(self.checked(&[Opcode::Alloca, Opcode::Load, Opcode::Store])).into()
    }

    pub fn predicate(self) -> Predicate {
        Predicate::of(match self.opcode() {
            Opcode::ICmp => api::GetICmpPredicate(self.raw()),
            _ => api::GetFCmpPredicate(self.checked(&[Opcode::FCmp])),
        })
    }

    pub fn has_no_signed_wrap(self) -> bool {
        self.is(&[Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::Shl])
            && api::GetNSW(self.raw()) != 0
    }

    /// Promises that the signed result does not wrap round.
    pub fn set_no_signed_wrap(self) {
        api::SetNSW(self.checked(&[Opcode::Trunc, Opcode::Add, Opcode::Mul]), 1);
    }

    /// Whether it has all the flags of `-ffast-math`. `None` unless it is real arithmetic.
    pub fn is_fast_math(self) -> Option<bool> {
        const ALL_FLAGS: u32 = 127;
        let is_real =
            self.is(&[Opcode::FAdd, Opcode::FSub, Opcode::FMul, Opcode::FDiv, Opcode::FCmp])
                || (self.is(&[Opcode::Call]) && self.ty().is_real());
        is_real.then(|| api::GetFastMathFlags(self.raw()) == ALL_FLAGS)
    }

    /// Whether real arithmetic may be fused with its neighbour.
    pub fn allows_contraction(self) -> bool {
        const CONTRACT: u32 = 1 << 5;
        api::GetFastMathFlags(self.checked(&[Opcode::FAdd, Opcode::FSub, Opcode::FMul])) & CONTRACT
            != 0
    }

    pub fn is_volatile(self) -> bool {
        self.is(&ACCESSES) && api::GetVolatile(self.raw()) != 0
    }

    pub fn is_atomic(self) -> bool {
        self.ordering() != 0
    }

    /// Whether it is an atomic access that orders the accesses around it.
    pub fn is_fenced(self) -> bool {
        const MONOTONIC: u32 = 2;
        self.ordering() > MONOTONIC
    }

    fn ordering(self) -> u32 {
        match self.opcode() {
            Opcode::CmpXchg => api::GetCmpXchgSuccessOrdering(self.raw()),
            Opcode::Load | Opcode::Store | Opcode::AtomicRmw => api::GetOrdering(self.raw()),
            _ => 0,
        }
    }

    pub fn atomic_operation(self) -> AtomicOperation {
        AtomicOperation::of(api::GetAtomicRMWBinOp(self.checked(&[Opcode::AtomicRmw])))
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn indices(self) -> Vec<u32> {
        let raw = self.checked(&[Opcode::ExtractValue, Opcode::InsertValue]);
        let (first, count) = (api::GetIndices(raw), api::GetNumIndices(raw));
        // SAFETY: LLVM keeps that many indices with the instruction.
        unsafe { std::slice::from_raw_parts(first, count as usize) }.to_vec()
    }

    /// The input lane for a lane of a `shufflevector`; `None` if it is undefined.
    pub fn shuffled_lane(self, lane: usize) -> Option<usize> {
        api::GetMaskValue(self.checked(&[Opcode::ShuffleVector]), lane as u32).try_into().ok()
    }
}
