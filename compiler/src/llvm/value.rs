//! What all values have in common, and constants.

use super::api::{self, Ref};
use super::support::{chain, copy_text, take_message};
use super::{Instruction, Opcode, Type, TypeKind, Value, ValueKind};
use num_bigint::BigInt;
use std::collections::HashSet;

impl Value {
    pub fn kind(self) -> ValueKind {
        // LLVM 23 put constants of its byte types in the middle of the list.
        const BYTE: u32 = 19;
        let number = match api::GetValueKind(self.0) {
            number if number < BYTE || api::version() < 23 => number,
            BYTE => return ValueKind::Other,
            number => number - 1,
        };
        match number {
            0 => ValueKind::Argument,
            5 => ValueKind::Function,
            8 => ValueKind::Variable,
            10 => ValueKind::Expression,
            11..=13 | 15..=20 => ValueKind::Literal,
            14 | 25 => ValueKind::Undefined,
            24 => ValueKind::Instruction,
            _ => ValueKind::Other,
        }
    }

    /// Whether it means the same in every function.
    pub fn is_constant(self) -> bool {
        !matches!(self.kind(), ValueKind::Argument | ValueKind::Instruction)
    }

    pub fn opcode(self) -> Opcode {
        match self.kind() {
            ValueKind::Instruction => Opcode::of(api::GetInstructionOpcode(self.0)),
            ValueKind::Expression => Opcode::of(api::GetConstOpcode(self.0)),
            _ => Opcode::Other,
        }
    }

    /// The instruction that it is, if that has this opcode.
    pub fn made_by(self, opcode: Opcode) -> Option<Instruction> {
        self.as_instruction().filter(|instruction| instruction.opcode() == opcode)
    }

    pub fn ty(self) -> Type {
        Type(api::TypeOf(self.0))
    }

    pub fn name(self) -> String {
        let mut len = 0;
        copy_text(api::GetValueName2(self.0, &mut len), len)
    }

    /// A name that is taken gets a suffix.
    pub fn set_name(self, name: &str) {
        api::SetValueName2(self.0, name.as_ptr().cast(), name.len());
    }

    pub fn operand(self, index: usize) -> Value {
        assert!(index < self.operand_count(), "`{self}` has no operand {index}");
        Value(api::GetOperand(self.0, index as u32))
    }

    pub fn operands(self) -> Vec<Value> {
        (0..self.operand_count() as u32).map(|at| Value(api::GetOperand(self.0, at))).collect()
    }

    fn operand_count(self) -> usize {
        use ValueKind::{Expression, Instruction, Literal, Variable};
        const ALIAS: u32 = 6;
        let has_some = matches!(self.kind(), Instruction | Expression | Literal | Variable)
            || api::GetValueKind(self.0) == ALIAS;
        if has_some { api::GetNumOperands(self.0) as usize } else { 0 }
    }

    /// Each once. Literals keep no list of them.
    pub fn users(self) -> Vec<Value> {
        let uses = chain(api::GetFirstUse(self.0), api::GetNextUse);
        let mut seen = HashSet::new();
        uses.map(|each| Value(api::GetUser(each))).filter(|&user| seen.insert(user)).collect()
    }

    pub fn using_instructions(self) -> Vec<Instruction> {
        self.users().into_iter().filter_map(Value::as_instruction).collect()
    }

    pub fn replace_uses(self, with: Value) {
        api::ReplaceAllUsesWith(self.0, with.0);
    }

    /// What is left without any of the given casts around it.
    pub fn without(self, casts: &[Opcode]) -> Value {
        if casts.contains(&self.opcode()) { self.operand(0).without(casts) } else { self }
    }

    pub fn without_space_casts(self) -> Value {
        self.without(&[Opcode::AddrSpaceCast])
    }

    /// What an address was derived from, by offsets and casts alone.
    pub fn base(self) -> Value {
        self.without(&[Opcode::AddrSpaceCast, Opcode::GetElementPtr])
    }

    /// The type that a `getelementptr` steps through.
    pub fn indexed_type(self) -> Type {
        assert_eq!(self.opcode(), Opcode::GetElementPtr);
        Type(api::GetGEPSourceElementType(self.0))
    }

    /// Whether it is a direct call of the named function.
    pub fn calls(self, name: &str) -> bool {
        self.as_instruction().and_then(Instruction::callee).is_some_and(|it| it.name() == name)
    }

    /// The zero-extended value of an integer literal of up to 64 bits.
    pub fn integer(self) -> Option<u64> {
        let fits = self.kind() == ValueKind::Literal && self.ty().bits()? <= 64;
        fits.then(|| api::ConstIntGetZExtValue(self.0))
    }

    pub fn signed_integer(self) -> Option<i64> {
        let (value, spare) = (self.integer()?, 64 - self.ty().bits()?);
        Some((value << spare) as i64 >> spare)
    }

    /// The value of a floating-point literal, if a `double` holds it exactly.
    pub fn real(self) -> Option<f64> {
        let is_real = self.ty().is_real() || self.ty().kind() == TypeKind::LongDouble;
        (is_real && self.kind() == ValueKind::Literal).then_some(())?;
        let mut loses = 0;
        Some(api::ConstRealGetDouble(self.0, &mut loses)).filter(|_| loses == 0)
    }

    /// The bits of a scalar literal, 64 at a time and the lowest first.
    pub fn literal_bits(self) -> Option<Vec<u64>> {
        let as_integer = |bits| {
            let ty = api::IntTypeInContext(self.context(), bits);
            Value(api::ConstBitCast(self.0, ty)).literal_bits()
        };
        match self.ty().kind() {
            _ if self.kind() != ValueKind::Literal => None,
            TypeKind::Pointer => Some(vec![0]),
            TypeKind::Half | TypeKind::BFloat => as_integer(16),
            TypeKind::Float => as_integer(32),
            TypeKind::Double => as_integer(64),
            TypeKind::Integer(..=64) => Some(vec![self.integer()?]),
            // The C interface gives wider integers only as text, such as `i128 -1`.
            TypeKind::Integer(bits) => {
                let value: BigInt = self.to_string().rsplit(' ').next()?.parse().ok()?;
                let (_, mut limbs) = (value & ((BigInt::from(1) << bits) - 1_u8)).to_u64_digits();
                limbs.resize(bits.div_ceil(64) as usize, 0);
                Some(limbs)
            }
            _ => None,
        }
    }

    /// Whether it is a constant, and any bytes that it defines are zero.
    pub fn is_blank(self) -> bool {
        self.kind() == ValueKind::Undefined || api::IsNull(self.0) != 0
    }

    /// `None` unless it is a constant aggregate.
    pub fn member(self, index: u64) -> Option<Value> {
        self.ty().member_count().filter(|_| self.is_constant())?;
        api::GetAggregateElement(self.0, index as u32).present().map(Value)
    }

    pub(super) fn context(self) -> Ref {
        api::GetTypeContext(self.ty().0)
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(take_message(api::PrintValueToString(self.0)).trim())
    }
}
