//! What all values have in common, and constants, variables and functions.

use super::api::{self, Ref};
use super::{Block, Type, TypeKind, chain, copy_text, run_passes, take_message};
use crate::Result;

/// The attribute index that stands for the function itself.
pub(super) const FUNCTION_INDEX: u32 = u32::MAX;
const AMDGPU_KERNEL_CONVENTION: u32 = 91;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(super) Ref);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueKind {
    Argument,
    Instruction,
    Function,
    Alias,
    Variable,
    Expression,
    /// `undef` or `poison`.
    Undefined,
    /// A number, a null pointer, or an aggregate of constants.
    Literal,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    External = 0,
    Weak = 5,
    Internal = 8,
}

impl Value {
    pub fn kind(self) -> ValueKind {
        match api::GetValueKind(self.0) {
            0 => ValueKind::Argument,
            5 => ValueKind::Function,
            6 => ValueKind::Alias,
            8 => ValueKind::Variable,
            10 => ValueKind::Expression,
            11..=13 | 15..=20 => ValueKind::Literal,
            14 | 25 => ValueKind::Undefined,
            24 => ValueKind::Instruction,
            _ => ValueKind::Other,
        }
    }

    pub fn ty(self) -> Type {
        Type(api::TypeOf(self.0))
    }

    pub fn name(self) -> String {
        let mut len = 0;
        copy_text(api::GetValueName2(self.0, &mut len), len)
    }

    pub fn operand(self, index: usize) -> Value {
        Value(api::GetOperand(self.0, index as u32))
    }

    pub fn operands(self) -> Vec<Value> {
        (0..api::GetNumOperands(self.0) as usize).map(|index| self.operand(index)).collect()
    }

    pub fn set_operand(self, index: usize, operand: Value) {
        api::SetOperand(self.0, index as u32, operand.0);
    }

    pub fn users(self) -> Vec<Value> {
        let uses = chain(api::GetFirstUse(self.0), api::GetNextUse);
        let mut seen = std::collections::HashSet::new();
        uses.map(|each| Value(api::GetUser(each))).filter(|&user| seen.insert(user)).collect()
    }

    pub fn replace_uses(self, with: Value) {
        api::ReplaceAllUsesWith(self.0, with.0);
    }

    /// Of a variable, an `alloca` or a memory access. A variable may leave it 0.
    pub fn alignment(self) -> u64 {
        api::GetAlignment(self.0).into()
    }

    pub fn set_alignment(self, bytes: u64) {
        api::SetAlignment(self.0, bytes as u32);
    }

    /// The zero-extended value of an integer literal of up to 64 bits.
    pub fn integer(self) -> Option<u64> {
        let fits = self.kind() == ValueKind::Literal && self.ty().bits()? <= 64;
        fits.then(|| api::ConstIntGetZExtValue(self.0))
    }

    /// The bits of a scalar literal.
    pub fn literal_bits(self) -> Option<u128> {
        let as_integer = |bits| {
            let ty = api::IntTypeInContext(api::GetTypeContext(self.ty().0), bits);
            Value(api::ConstBitCast(self.0, ty)).integer().map(u128::from)
        };
        match self.ty().kind() {
            _ if self.kind() != ValueKind::Literal => None,
            TypeKind::Pointer => Some(0),
            TypeKind::Float => as_integer(32),
            TypeKind::Double => as_integer(64),
            TypeKind::Integer(..=64) => self.integer().map(u128::from),
            // The C interface gives wider integers only as text, such as `i128 -1`.
            TypeKind::Integer(bits @ ..=128) => {
                let value: i128 = self.to_string().rsplit(' ').next()?.parse().ok()?;
                Some(value as u128 & u128::MAX >> (128 - bits))
            }
            _ => None,
        }
    }

    /// Of a constant: whether any bytes that it defines are zero.
    pub fn is_blank(self) -> bool {
        self.kind() == ValueKind::Undefined || api::IsNull(self.0) != 0
    }

    /// Of a constant aggregate.
    pub fn member(self, index: u64) -> Option<Value> {
        self.ty().member_count()?;
        api::GetAggregateElement(self.0, index as u32).present().map(Value)
    }
}

/// Variables and functions.
impl Value {
    pub fn is_defined(self) -> bool {
        api::IsDeclaration(self.0) == 0
    }

    /// Whether it has a name outside its module.
    pub fn is_exported(self) -> bool {
        const PRIVATE: u32 = 9;
        ![Linkage::Internal as u32, PRIVATE].contains(&api::GetLinkage(self.0))
    }

    pub fn set_linkage(self, linkage: Linkage) {
        if self.kind() != ValueKind::Alias {
            api::SetComdat(self.0, Ref::NULL);
        }
        api::SetVisibility(self.0, 0);
        api::SetLinkage(self.0, linkage as u32);
    }

    pub fn value_type(self) -> Type {
        Type(api::GlobalGetValueType(self.0))
    }

    pub fn initializer(self) -> Option<Value> {
        api::GetInitializer(self.0).present().map(Value)
    }

    pub fn set_initializer(self, constant: Value) {
        api::SetInitializer(self.0, constant.0);
    }

    pub fn is_read_only(self) -> bool {
        api::IsGlobalConstant(self.0) != 0
    }

    pub fn delete_variable(self) {
        api::DeleteGlobal(self.0);
    }
}

/// Functions.
impl Value {
    pub fn is_kernel(self) -> bool {
        api::GetFunctionCallConv(self.0) == AMDGPU_KERNEL_CONVENTION
    }

    pub fn make_callable(self) {
        api::SetFunctionCallConv(self.0, 0);
    }

    pub fn is_variadic(self) -> bool {
        api::IsFunctionVarArg(self.value_type().0) != 0
    }

    pub fn parameters(self) -> Vec<Value> {
        (0..api::CountParams(self.0)).map(|index| Value(api::GetParam(self.0, index))).collect()
    }

    pub fn blocks(self) -> Vec<Block> {
        chain(api::GetFirstBasicBlock(self.0), api::GetNextBasicBlock).map(Block).collect()
    }

    pub fn entry(self) -> Block {
        Block(api::GetFirstBasicBlock(self.0))
    }

    pub fn append_block(self) -> Block {
        let context = api::GetTypeContext(self.ty().0);
        Block(api::AppendBasicBlockInContext(context, self.0, c"".as_ptr()))
    }

    pub fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    /// Its calls of the named function.
    pub fn calls_of(self, name: &str) -> Vec<Value> {
        self.instructions().into_iter().filter(|each| each.calls(name)).collect()
    }

    /// An attribute that has a value gets 0, which for `memory` means `none`.
    pub fn add_attribute(self, name: &str) {
        let context = api::GetTypeContext(self.ty().0);
        let attribute = api::CreateEnumAttribute(context, attribute_kind(name), 0);
        api::AddAttributeAtIndex(self.0, FUNCTION_INDEX, attribute);
    }

    pub fn remove_attribute(self, name: &str) {
        let (text, len) = (name.as_ptr().cast(), name.len() as u32);
        match attribute_kind(name) {
            0 => api::RemoveStringAttributeAtIndex(self.0, FUNCTION_INDEX, text, len),
            kind => api::RemoveEnumAttributeAtIndex(self.0, FUNCTION_INDEX, kind),
        }
    }

    pub fn run_passes(self, passes: &str) -> Result<()> {
        run_passes(api::RunPassesOnFunction, self.0, passes)
    }
}

pub(super) fn attribute_kind(name: &str) -> u32 {
    api::GetEnumAttributeKindForName(name.as_ptr().cast(), name.len())
}

impl std::fmt::Display for Value {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(take_message(api::PrintValueToString(self.0)).trim())
    }
}
