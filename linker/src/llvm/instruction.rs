//! Instructions and the blocks that hold them.

use super::api::{self, Ref};
use super::value::{FUNCTION_INDEX, attribute_kind};
use super::{Type, Value, ValueKind, chain, copy_text};

macro_rules! opcodes {
    ($($name:ident = $number:literal),* $(,)?) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Opcode {
            $($name = $number,)*
            /// Any other instruction, or a value that is neither instruction nor expression.
            Other = 0,
        }

        impl Opcode {
            fn of(number: u32) -> Self {
                match number {
                    $($number => Self::$name,)*
                    _ => Self::Other,
                }
            }
        }
    };
}

opcodes! {
    Ret = 1, Br = 2, Unreachable = 7,
    Add = 8, FAdd = 9, Sub = 10, FSub = 11, Mul = 12, FMul = 13, UDiv = 14, SDiv = 15, FDiv = 16,
    URem = 17, SRem = 18, FRem = 19, Shl = 20, LShr = 21, AShr = 22, And = 23, Or = 24, Xor = 25,
    Alloca = 26, Load = 27, Store = 28, GetElementPtr = 29,
    Trunc = 30, ZExt = 31, SExt = 32, FpToUi = 33, FpToSi = 34, UiToFp = 35, SiToFp = 36,
    FpTrunc = 37, FpExt = 38, PtrToInt = 39, IntToPtr = 40, BitCast = 41, AddrSpaceCast = 60,
    ICmp = 42, FCmp = 43, Phi = 44, Call = 45, Select = 46,
    ExtractElement = 50, InsertElement = 51, ShuffleVector = 52, ExtractValue = 53, InsertValue = 54,
    Fence = 55, CmpXchg = 56, AtomicRmw = 57, FNeg = 66, Freeze = 68, PtrToAddr = 69,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block(pub(super) Ref);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceLine {
    pub function: String,
    pub file: String,
    pub line: u32,
}

impl Block {
    pub fn instructions(self) -> Vec<Value> {
        chain(api::GetFirstInstruction(self.0), api::GetNextInstruction).map(Value).collect()
    }

    pub fn first(self) -> Value {
        Value(api::GetFirstInstruction(self.0))
    }

    pub fn phis(self) -> Vec<Value> {
        let all = chain(api::GetFirstInstruction(self.0), api::GetNextInstruction).map(Value);
        all.take_while(|each| each.opcode() == Opcode::Phi).collect()
    }

    pub fn terminator(self) -> Value {
        Value(api::GetBasicBlockTerminator(self.0))
    }
}

impl Value {
    pub fn opcode(self) -> Opcode {
        match self.kind() {
            ValueKind::Instruction => Opcode::of(api::GetInstructionOpcode(self.0)),
            ValueKind::Expression => Opcode::of(api::GetConstOpcode(self.0)),
            _ => Opcode::Other,
        }
    }

    pub fn block(self) -> Block {
        Block(api::GetInstructionParent(self.0))
    }

    pub fn function(self) -> Value {
        Value(api::GetBasicBlockParent(self.block().0))
    }

    pub fn next(self) -> Option<Value> {
        api::GetNextInstruction(self.0).present().map(Value)
    }

    pub fn erase(self) {
        api::InstructionEraseFromParent(self.0);
    }

    /// Replaces and erases an instruction.
    pub fn replace(self, with: Value) {
        self.replace_uses(with);
        self.erase();
    }

    /// What is left without any of the given casts around it.
    pub fn without(self, casts: &[Opcode]) -> Value {
        if casts.contains(&self.opcode()) { self.operand(0).without(casts) } else { self }
    }

    pub fn without_space_casts(self) -> Value {
        self.without(&[Opcode::AddrSpaceCast])
    }

    /// The function of a direct call. `None` for any other value.
    pub fn callee(self) -> Option<Value> {
        let called = (self.opcode() == Opcode::Call).then(|| Value(api::GetCalledValue(self.0)))?;
        (called.kind() == ValueKind::Function).then_some(called)
    }

    pub fn calls(self, name: &str) -> bool {
        self.callee().is_some_and(|callee| callee.name() == name)
    }

    /// The function type that a call assumes.
    pub fn called_type(self) -> Type {
        Type(api::GetCalledFunctionType(self.0))
    }

    pub fn arguments(self) -> Vec<Value> {
        (0..api::GetNumArgOperands(self.0) as usize).map(|index| self.operand(index)).collect()
    }

    /// What a call promises about a pointer argument.
    pub fn argument_alignment(self, index: u32) -> u64 {
        let attribute = api::GetCallSiteEnumAttribute(self.0, index + 1, attribute_kind("align"));
        attribute.present().map_or(1, api::GetEnumAttributeValue)
    }

    pub fn remove_call_attribute(self, name: &str) {
        api::RemoveCallSiteEnumAttribute(self.0, FUNCTION_INDEX, attribute_kind(name));
    }

    /// Of a two-way branch. `None` for any other instruction.
    pub fn condition(self) -> Option<Value> {
        let forks = self.opcode() == Opcode::Br && api::GetNumSuccessors(self.0) == 2;
        forks.then(|| Value(api::GetCondition(self.0)))
    }

    /// Of a terminator.
    pub fn successors(self) -> Vec<Block> {
        (0..api::GetNumSuccessors(self.0)).map(|at| Block(api::GetSuccessor(self.0, at))).collect()
    }

    pub fn set_condition(self, condition: Value) {
        api::SetCondition(self.0, condition.0);
    }

    /// The value that a phi takes when control comes from `block`.
    pub fn incoming(self, block: Block) -> Option<Value> {
        let from = |index| Block(api::GetIncomingBlock(self.0, index as u32));
        self.operands().into_iter().enumerate().find(|&(i, _)| from(i) == block).map(|(_, v)| v)
    }

    pub fn allocated_type(self) -> Type {
        Type(api::GetAllocatedType(self.0))
    }

    /// The type that a `getelementptr` steps through.
    pub fn indexed_type(self) -> Type {
        Type(api::GetGEPSourceElementType(self.0))
    }

    /// An `LLVMIntPredicate` or `LLVMRealPredicate`.
    pub fn predicate(self) -> u32 {
        match self.opcode() {
            Opcode::ICmp => api::GetICmpPredicate(self.0),
            _ => api::GetFCmpPredicate(self.0),
        }
    }

    pub fn has_no_signed_wrap(self) -> bool {
        self.kind() == ValueKind::Instruction
            && matches!(self.opcode(), Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl)
            && api::GetNSW(self.0) != 0
    }

    pub fn is_volatile(self) -> bool {
        api::GetVolatile(self.0) != 0
    }

    /// Of a memory access.
    pub fn is_atomic(self) -> bool {
        self.ordering() != 0
    }

    /// Of a memory access: whether it orders the accesses around it.
    pub fn is_fenced(self) -> bool {
        const MONOTONIC: u32 = 2;
        self.ordering() > MONOTONIC
    }

    fn ordering(self) -> u32 {
        match self.opcode() {
            Opcode::CmpXchg => api::GetCmpXchgSuccessOrdering(self.0),
            _ => api::GetOrdering(self.0),
        }
    }

    /// An `LLVMAtomicRMWBinOp`.
    pub fn atomic_operation(self) -> u32 {
        api::GetAtomicRMWBinOp(self.0)
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn indices(self) -> Vec<u32> {
        let (first, count) = (api::GetIndices(self.0), api::GetNumIndices(self.0));
        // SAFETY: LLVM keeps that many indices with the instruction.
        unsafe { std::slice::from_raw_parts(first, count as usize) }.to_vec()
    }

    /// The input lane for a lane of a `shufflevector`; `None` if it is undefined.
    pub fn shuffled_lane(self, lane: usize) -> Option<usize> {
        api::GetMaskValue(self.0, lane as u32).try_into().ok()
    }

    /// Where an instruction was written, then each call through which it was inlined.
    pub fn source_lines(self) -> Vec<SourceLine> {
        const SUBPROGRAM_NAME: usize = 2;
        const PARENT_SCOPE: usize = 1;
        let context = api::GetTypeContext(self.ty().0);
        let describe = |location| {
            let (scope, mut len) = (api::DILocationGetScope(location), 0);
            let file = api::DIScopeGetFile(scope).present().map_or(String::new(), |file| {
                copy_text(api::DIFileGetFilename(file, &mut len), len as usize)
            });
            // Lexical blocks have only a file and a parent.
            let mut scope = Value(api::MetadataAsValue(context, scope));
            while api::GetNumOperands(scope.0) as usize <= SUBPROGRAM_NAME {
                scope = scope.operand(PARENT_SCOPE);
            }
            let name = scope.operand(SUBPROGRAM_NAME).0.present();
            let function = name.map_or(String::new(), |name| {
                copy_text(api::GetMDString(name, &mut len), len as usize)
            });
            SourceLine { function, file, line: api::DILocationGetLine(location) }
        };
        chain(api::InstructionGetDebugLoc(self.0), api::DILocationGetInlinedAt)
            .map(describe)
            .collect()
    }
}
