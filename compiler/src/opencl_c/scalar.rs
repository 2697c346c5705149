//! How OpenCL C holds each of LLVM's scalar types, and the casts that go with that.

use super::common::Result;
use crate::Refusal;
use crate::llvm::{Type, TypeKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    /// Up to 64 bits.
    Integer(u32),
    /// 65 to 128 bits.
    Wide(u32),
    Float,
    Double,
    Pointer,
}

/// An expression that needs no more parentheses, and its type.
#[derive(Clone)]
pub struct Operand {
    pub scalar: Scalar,
    pub text: String,
}

impl std::fmt::Display for Operand {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl Scalar {
    pub fn of(ty: Type) -> Result<Self> {
        match ty.kind() {
            TypeKind::Integer(bits @ ..=64) => Ok(Self::Integer(bits)),
            TypeKind::Integer(bits @ ..=128) => Ok(Self::Wide(bits)),
            TypeKind::Float => Ok(Self::Float),
            TypeKind::Double => Ok(Self::Double),
            TypeKind::Pointer => Ok(Self::Pointer),
            _ => {
                let name = match ty.to_string().as_str() {
                    "x86_fp80" | "fp128" => "long double".into(),
                    "half" => "_Float16".into(),
                    other => other.to_owned(),
                };
                Err(Refusal::new(format!("kernels cannot compute with the type `{name}`")))
            }
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Integer(bits) | Self::Wide(bits) => bits,
            Self::Float => 32,
            Self::Double | Self::Pointer => 64,
        }
    }

    /// A pointer is into global memory.
    pub fn name(self) -> &'static str {
        match self {
            Self::Integer(1) => "bool",
            Self::Integer(..=8) => "uchar",
            Self::Integer(..=16) => "ushort",
            Self::Integer(..=32) => "uint",
            Self::Integer(_) => "ulong",
            Self::Wide(_) => "wide",
            Self::Float => "float",
            Self::Double => "double",
            Self::Pointer => "pointer",
        }
    }

    /// The unsigned and signed types in which an integer of this width is worked on.
    pub fn working_types(self) -> (&'static str, &'static str) {
        if self.bits() <= 32 { ("uint", "int") } else { ("ulong", "long") }
    }

    pub fn literal(self, bits: u128) -> String {
        match self {
            Self::Integer(..=32) => format!("{bits}U"),
            Self::Integer(_) => format!("{bits}UL"),
            Self::Wide(_) => format!("(wide)({}UL, {}UL)", bits as u64, bits >> 64),
            Self::Float => format!("as_float({bits:#x}U)"),
            Self::Double => format!("as_double({bits:#x}UL)"),
            Self::Pointer => "0".into(),
        }
    }

    /// An integer in its unsigned working type.
    pub fn unsigned(self, value: &str) -> String {
        match self {
            Self::Integer(..=16) => format!("(uint){value}"),
            _ => value.into(),
        }
    }

    /// An integer sign-extended to its signed working type.
    pub fn signed(self, value: &str) -> String {
        let (unsigned, signed) = self.working_types();
        match self {
            Self::Integer(8) => format!("(int)(char){value}"),
            Self::Integer(16) => format!("(int)(short){value}"),
            Self::Integer(32 | 64) => format!("({signed}){value}"),
            Self::Wide(bits) => format!("wide_ashr(wide_shl({value}, {0}), {0})", 128 - bits),
            _ => {
                let spare = self.bits().next_multiple_of(32) - self.bits();
                format!("(({signed})(({unsigned}){value} << {spare}) >> {spare})")
            }
        }
    }

    /// An integer expression cut to this width.
    pub fn wrap(self, expression: &str) -> String {
        match self {
            Self::Integer(8 | 16 | 32 | 64) => format!("({})({expression})", self.name()),
            Self::Wide(128) => format!("({expression})"),
            _ => format!("(({expression}) & {})", self.literal(u128::MAX >> (128 - self.bits()))),
        }
    }

    /// The bits of a value of up to 64 bits, as an unsigned integer.
    pub fn encode(self, value: &str) -> String {
        match self {
            Self::Float => format!("as_uint({value})"),
            Self::Double => format!("as_ulong({value})"),
            Self::Pointer => format!("(ulong){value}"),
            _ => value.into(),
        }
    }

    /// The value that has the low bits of an unsigned expression.
    pub fn decode(self, bits: &str) -> String {
        match self {
            Self::Float => format!("as_float((uint)({bits}))"),
            Self::Double => format!("as_double((ulong)({bits}))"),
            Self::Pointer => format!("(pointer)(ulong)({bits})"),
            _ => self.wrap(bits),
        }
    }
}
