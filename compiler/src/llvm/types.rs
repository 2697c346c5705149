//! LLVM's types.

use super::api;
use super::support::take_message;
use super::{Type, Value};

/// Aggregates carry their number of members.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TypeKind {
    Void,
    Integer(u32),
    Half,
    BFloat,
    Float,
    Double,
    LongDouble,
    Pointer,
    Struct(u64),
    Array(u64),
    Vector(u64),
    Other,
}

impl Type {
    pub fn kind(self) -> TypeKind {
        match api::GetTypeKind(self.0) {
            0 => TypeKind::Void,
            1 => TypeKind::Half,
            2 => TypeKind::Float,
            3 => TypeKind::Double,
            4..=6 => TypeKind::LongDouble,
            8 => TypeKind::Integer(api::GetIntTypeWidth(self.0)),
            10 => TypeKind::Struct(api::CountStructElementTypes(self.0).into()),
            11 => TypeKind::Array(api::GetArrayLength2(self.0)),
            12 => TypeKind::Pointer,
            13 => TypeKind::Vector(api::GetVectorSize(self.0).into()),
            18 => TypeKind::BFloat,
            _ => TypeKind::Other,
        }
    }

    pub fn bits(self) -> Option<u32> {
        if let TypeKind::Integer(bits) = self.kind() { Some(bits) } else { None }
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == TypeKind::Pointer
    }

    pub fn address_space(self) -> Option<u32> {
        self.is_pointer().then(|| api::GetPointerAddressSpace(self.0))
    }

    /// `None` unless it is a struct, array or vector.
    pub fn member_count(self) -> Option<u64> {
        match self.kind() {
            TypeKind::Struct(count) | TypeKind::Array(count) | TypeKind::Vector(count) => {
                Some(count)
            }
            _ => None,
        }
    }

    pub fn member(self, index: u64) -> Type {
        match self.kind() {
            TypeKind::Struct(_) => Type(api::StructGetTypeAtIndex(self.0, index as u32)),
            _ => Type(api::GetElementType(self.0)),
        }
    }

    pub fn lanes(self) -> Option<u64> {
        if let TypeKind::Vector(lanes) = self.kind() { Some(lanes) } else { None }
    }

    /// The type of a vector's lanes, or this type itself.
    pub fn scalar(self) -> Type {
        if self.lanes().is_some() { self.member(0) } else { self }
    }

    pub fn is_void(self) -> bool {
        self.kind() == TypeKind::Void
    }

    pub fn is_real(self) -> bool {
        matches!(self.kind(), TypeKind::Float | TypeKind::Double)
    }

    /// `_Float16` or `__bf16`.
    pub fn is_short_real(self) -> bool {
        matches!(self.kind(), TypeKind::Half | TypeKind::BFloat)
    }

    /// Whether it is, or has somewhere in it, a type of that kind.
    pub fn contains(self, kind: TypeKind) -> bool {
        match self.kind() {
            TypeKind::Struct(count) => (0..count).any(|index| self.member(index).contains(kind)),
            TypeKind::Array(_) | TypeKind::Vector(_) => self.member(0).contains(kind),
            own => own == kind,
        }
    }

    /// Whether it is that of flang's descriptor of an array.
    pub fn is_descriptor(self) -> bool {
        self.to_string().starts_with("{ ptr, i64, i32, i8, i8, i8, i8, [")
    }

    /// Whether it is a derived type of flang's, which are its only structs with names.
    pub fn is_derived(self) -> bool {
        self.to_string().starts_with('%')
    }

    pub fn poison(self) -> Value {
        Value(api::GetPoison(self.0))
    }

    pub fn array(self, count: u64) -> Type {
        Type(api::ArrayType2(self.0, count))
    }

    pub fn zero(self) -> Value {
        Value(api::ConstNull(self.0))
    }

    /// A constant of this floating-point type.
    pub fn real(self, value: f64) -> Value {
        Value(api::ConstReal(self.0, value))
    }

    /// A constant of this pointer type.
    pub fn address(self, value: u64) -> Value {
        let long = Type(api::IntTypeInContext(api::GetTypeContext(self.0), 64));
        Value(api::ConstIntToPtr(long.constant(value).0, self.0))
    }

    /// A constant of this integer type.
    pub fn constant(self, value: u64) -> Value {
        Value(api::ConstInt(self.0, value, 0))
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&take_message(api::PrintTypeToString(self.0)))
    }
}
