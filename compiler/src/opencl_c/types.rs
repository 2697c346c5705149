//! How a value is held: as one OpenCL vector, or as a variable for each scalar in it.

use super::common::Result;
use super::scalar::Scalar;
use crate::llvm::{Module, Type, TypeKind};

/// One scalar of a value, and where it lies when the value is in memory.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub scalar: Scalar,
    pub offset: u64,
}

pub fn leaves(module: Module, ty: Type) -> Result<Vec<Leaf>> {
    if ty.is_void() {
        return Ok(Vec::new());
    }
    let Some(count) = ty.member_count() else {
        return Ok(vec![Leaf { scalar: Scalar::of(ty)?, offset: 0 }]);
    };
    let mut all = Vec::new();
    for index in 0..count {
        let start = module.offset_of(ty, index);
        let inner = leaves(module, ty.member(index))?;
        all.extend(inner.into_iter().map(|leaf| Leaf { offset: start + leaf.offset, ..leaf }));
    }
    Ok(all)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Vector {
    pub element: Scalar,
    pub lanes: u64,
}

impl Vector {
    /// `None` unless OpenCL has the type.
    pub fn of(ty: Type) -> Option<Self> {
        let TypeKind::Vector(lanes @ (2 | 4 | 8 | 16)) = ty.kind() else { return None };
        let element = Scalar::of(ty.member(0)).ok()?;
        let is_number = matches!(
            element,
            Scalar::Integer(1 | 8 | 16 | 32 | 64) | Scalar::Float | Scalar::Double
        );
        is_number.then_some(Self { element, lanes })
    }

    pub fn is_mask(self) -> bool {
        self.element == Scalar::Integer(1)
    }

    pub fn name(self) -> String {
        if self.is_mask() {
            self.signed_name()
        } else {
            format!("{}{}", self.element.name(), self.lanes)
        }
    }

    /// Of signed integers as wide as its elements.
    pub(super) fn signed_name(self) -> String {
        let element = match self.element.bits() {
            8 => "char",
            16 => "short",
            64 => "long",
            _ => "int",
        };
        format!("{element}{}", self.lanes)
    }

    pub fn lane(self, name: &str, lane: usize) -> String {
        if self.is_mask() {
            format!("({name}.s{lane:x} != 0)")
        } else {
            format!("{name}.s{lane:x}")
        }
    }

    pub fn of_lanes(self, lanes: &[String]) -> String {
        let each = |lane: &String| match self.is_mask() {
            true => format!("-(int)(({lane}) & 1)"),
            false => lane.clone(),
        };
        let lanes = if lanes.iter().all(|lane| *lane == lanes[0]) { &lanes[..1] } else { lanes };
        format!("({})({})", self.name(), lanes.iter().map(each).collect::<Vec<_>>().join(", "))
    }

    pub(super) fn as_signed(self, value: &str) -> String {
        format!("as_{}({value})", self.signed_name())
    }

    pub(super) fn with_bits(self, value: &str) -> String {
        format!("as_{}({value})", self.name())
    }
}
