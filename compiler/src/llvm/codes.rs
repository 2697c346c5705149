//! The numbers by which LLVM's C interface names operations.

macro_rules! coded {
    ($(#[$doc:meta])* $type:ident { $($name:ident = $number:literal $(| $later:literal)*),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $type {
            $($name = $number,)*
            Other = 255,
        }

        impl $type {
            pub(super) fn of(number: u32) -> Self {
                match number {
                    $($number $(| $later)* => Self::$name,)*
                    _ => Self::Other,
                }
            }
        }
    };
}

coded! {
    /// `Other` is also that of a value that is neither instruction nor constant expression.
    /// LLVM 23 has one number for a jump and one for a two-way branch.
    Opcode {
        Ret = 1, Br = 2 | 70 | 71, Unreachable = 7,
        Add = 8, FAdd = 9, Sub = 10, FSub = 11, Mul = 12, FMul = 13, UDiv = 14, SDiv = 15, FDiv = 16,
        URem = 17, SRem = 18, FRem = 19, Shl = 20, LShr = 21, AShr = 22, And = 23, Or = 24, Xor = 25,
        Alloca = 26, Load = 27, Store = 28, GetElementPtr = 29,
        Trunc = 30, ZExt = 31, SExt = 32, FpToUi = 33, FpToSi = 34, UiToFp = 35, SiToFp = 36,
        FpTrunc = 37, FpExt = 38, PtrToInt = 39, IntToPtr = 40, BitCast = 41, AddrSpaceCast = 60,
        ICmp = 42, FCmp = 43, Phi = 44, Call = 45, Select = 46,
        ExtractElement = 50, InsertElement = 51, ShuffleVector = 52, ExtractValue = 53,
        InsertValue = 54, Fence = 55, CmpXchg = 56, AtomicRmw = 57, FNeg = 66, Freeze = 68,
        PtrToAddr = 69,
    }
}

coded! {
    AtomicOperation {
        Exchange = 0, Add = 1, Sub = 2, And = 3, Nand = 4, Or = 5, Xor = 6,
        Max = 7, Min = 8, UMax = 9, UMin = 10, FAdd = 11, FSub = 12, FMax = 13, FMin = 14,
    }
}

/// Real numbers that include a NaN are in none of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Never,
    Equal,
    Greater,
    GreaterOrEqual,
    Less,
    LessOrEqual,
    Different,
    Ordered,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Predicate {
    pub relation: Relation,
    /// Of integers.
    pub is_signed: bool,
    /// Of real numbers: the result is true when the relation does not hold.
    pub is_negated: bool,
}

pub(super) const INTEGERS_EQUAL: u32 = 32;

impl Predicate {
    pub(super) fn of(number: u32) -> Self {
        use Relation::*;
        const RELATIONS: [Relation; 8] =
            [Never, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, Different, Ordered];
        let (index, is_signed, is_negated) = match number {
            ..8 => (number, false, false),
            8..16 => (15 - number, false, true),
            INTEGERS_EQUAL => (1, false, false),
            33 => (6, false, false),
            34..38 => (number - 32, false, false),
            _ => (number - 36, true, false),
        };
        Self { relation: RELATIONS[index as usize], is_signed, is_negated }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    External = 0,
    Weak = 5,
    Internal = 8,
    Private = 9,
}
