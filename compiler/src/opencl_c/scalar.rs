//! How OpenCL C holds each of LLVM's scalar types, and the casts that go with that.

use super::common::Result;
use crate::Refusal;
use crate::llvm::{Type, TypeKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    /// Up to 64 bits.
    Integer(u32),
    /// 65 to 1024 bits.
    Wide(u32),
    /// These two are held as their bits.
    Half,
    BFloat,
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

impl Operand {
    /// A short real as a `float`, and any other as it is.
    pub fn widened(self) -> Self {
        let Some(format) = self.scalar.short_format() else { return self };
        Self { scalar: Scalar::Float, text: format!("short_real_from_{format}({self})") }
    }
}

impl Scalar {
    pub fn of(ty: Type) -> Result<Self> {
        match ty.kind() {
            TypeKind::Integer(bits @ ..=64) => Ok(Self::Integer(bits)),
            TypeKind::Integer(bits @ ..=1024) => Ok(Self::Wide(bits)),
            TypeKind::Float => Ok(Self::Float),
            TypeKind::Double => Ok(Self::Double),
            TypeKind::Pointer => Ok(Self::Pointer),
            TypeKind::Half => Ok(Self::Half),
            TypeKind::BFloat => Ok(Self::BFloat),
            TypeKind::LongDouble => {
                Err(Refusal::new("kernels cannot compute with `long double`; use `double`"))
            }
            TypeKind::Integer(bits) => {
                Err(Refusal::new(format!("kernels cannot compute with integers of {bits} bits")))
            }
            _ => Err(Refusal::new("this statement has a value of a type that kernels lack")),
        }
    }

    fn short_format(self) -> Option<&'static str> {
        match self {
            Self::Half => Some("half"),
            Self::BFloat => Some("bfloat"),
            _ => None,
        }
    }

    /// The type in which it is computed.
    pub fn widened(self) -> Self {
        if self.short_format().is_some() { Self::Float } else { self }
    }

    /// A value of this type, from an expression of its [`Self::widened`] one.
    pub fn narrowed(self, expression: String) -> String {
        match self.short_format() {
            Some(format) => format!("short_real_to_{format}({expression})"),
            None => expression,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Integer(bits) | Self::Wide(bits) => bits,
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double | Self::Pointer => 64,
        }
    }

    /// A pointer is into global memory.
    pub fn name(self) -> &'static str {
        match self {
            Self::Integer(1) => "bool",
            Self::Integer(..=8) => "uchar",
            Self::Integer(..=16) | Self::Half | Self::BFloat => "ushort",
            Self::Integer(..=32) => "uint",
            Self::Integer(_) => "ulong",
            Self::Wide(..=128) => "wide",
            Self::Wide(_) => "huge",
            Self::Float => "float",
            Self::Double => "double",
            Self::Pointer => "pointer",
        }
    }

    /// The unsigned and signed types in which an integer of this width is worked on.
    pub fn working_types(self) -> (&'static str, &'static str) {
        if self.bits() <= 32 { ("uint", "int") } else { ("ulong", "long") }
    }

    /// The bits of a wide integer's OpenCL type.
    fn capacity(self) -> u32 {
        if self.bits() <= 128 { 128 } else { 1024 }
    }

    /// Its bits as `ulong`s, the lowest first.
    pub fn limbs(self, value: &str) -> Vec<String> {
        match self {
            Self::Wide(bits) => {
                (0..bits.div_ceil(64)).map(|at| format!("({value}).s{at:x}")).collect()
            }
            _ => vec![format!("(ulong){}", self.encode(value))],
        }
    }

    /// A wide integer. Limbs that are missing are zero.
    pub fn of_limbs(self, mut limbs: Vec<String>) -> String {
        limbs.resize(self.capacity() as usize / 64, "0UL".into());
        format!("(({})({}))", self.name(), limbs.join(", "))
    }

    pub fn long_literal(self, limbs: &[u64]) -> String {
        match self {
            Self::Wide(_) => self.of_limbs(limbs.iter().map(|limb| format!("{limb}UL")).collect()),
            _ => self.literal(limbs[0]),
        }
    }

    /// The integer whose lowest `count` bits are set.
    pub fn low_bits(self, count: u32) -> String {
        let limb =
            |at: u32| u64::MAX.unbounded_shr(64_u32.saturating_sub(count.saturating_sub(64 * at)));
        self.long_literal(&(0..self.bits().div_ceil(64)).map(limb).collect::<Vec<_>>())
    }

    pub fn literal(self, bits: u64) -> String {
        match self {
            Self::Integer(..=32) | Self::Half | Self::BFloat => format!("{bits}U"),
            Self::Integer(_) => format!("{bits}UL"),
            Self::Wide(_) => self.long_literal(&[bits]),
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
            Self::Wide(bits) if bits == self.capacity() => value.into(),
            Self::Wide(bits) => {
                format!("{0}_ashr({0}_shl({value}, {1}), {1})", self.name(), self.capacity() - bits)
            }
            _ => {
                let spare = self.bits().next_multiple_of(32) - self.bits();
                format!("(({signed})(({unsigned}){value} << {spare}) >> {spare})")
            }
        }
    }

    /// An integer expression cut to this width.
    pub fn wrap(self, expression: &str) -> String {
        match self {
            Self::Integer(8 | 16 | 32 | 64) | Self::Half | Self::BFloat => {
                format!("({})({expression})", self.name())
            }
            Self::Wide(bits) if bits == self.capacity() => format!("({expression})"),
            _ => format!("(({expression}) & {})", self.low_bits(self.bits())),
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
