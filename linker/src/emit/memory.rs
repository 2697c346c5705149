//! Addresses, loads, stores and block operations.

use super::conversions::{byte_of, from_bytes};
use super::scalar::Scalar;
use super::values::Leaf;
use super::vectors::Vector;
use super::{Emitter, Result, unsupported};
use crate::llvm::{Type, TypeKind, Value};

/// The memory that a load or store touches.
struct Access {
    base: String,
    qualifiers: String,
    alignment: u64,
    leaves: Vec<Leaf>,
}

impl Access {
    fn place(&self, scalar: Scalar, offset: u64) -> String {
        let is_aligned = (self.alignment | offset).is_multiple_of(u64::from(scalar.bits() / 8));
        let kind = if is_aligned { "any" } else { "packed" };
        let address =
            if offset == 0 { self.base.clone() } else { format!("({} + {offset})", self.base) };
        format!("*({} {kind}_{} *){address}", self.qualifiers, scalar.name())
    }

    /// `None` unless it is an OpenCL vector whose lanes are aligned.
    fn vector_place(&self, ty: Type) -> Option<String> {
        let vector =
            Vector::of(ty).filter(|it| self.alignment >= u64::from(it.element.bits() / 8))?;
        Some(format!("*({} any_{} *){}", self.qualifiers, vector.name(), self.base))
    }

    fn bytes(&self, leaf: Leaf) -> impl Iterator<Item = String> {
        let count = leaf.scalar.bits().div_ceil(8).into();
        (0..count).map(move |index: u64| self.place(Scalar::Integer(8), leaf.offset + index))
    }
}

fn is_native(scalar: Scalar) -> bool {
    matches!(scalar.bits(), 8 | 16 | 32 | 64)
}

impl Emitter<'_> {
    pub(super) fn address(&mut self, value: Value) -> Result<String> {
        self.scalar_type(value.ty())?;
        let mut text = self.pointer(value.operand(0))?;
        let steps = self.module.steps_of(value);
        let is_subscript = steps.variable.len() == 1 && steps.constant == 0;
        let mut terms = Vec::new();
        for (index, size) in steps.variable {
            let index = self.scalar_type(index.ty())?.signed(&self.scalar(index)?);
            // Intel's vectoriser sees consecutive elements in a subscript, but not in a byte offset.
            if is_subscript && matches!(size, 2 | 4 | 8) {
                let space = self.placement.space_of(value).name();
                let element = Scalar::Integer(size as u32 * 8).name();
                return Ok(format!(
                    "({space} uchar *)(({space} packed_{element} *){text} + (long){index})"
                ));
            }
            terms.push(format!("(long){index} * {size}"));
        }
        terms.extend((steps.constant != 0).then(|| format!("(long){}UL", steps.constant as u64)));
        if !terms.is_empty() {
            text += &format!(" + ({})", terms.join(" + "));
        }
        Ok(text)
    }

    fn access(&mut self, instruction: Value, address: Value, ty: Type) -> Result<Access> {
        let leaves = self.leaves(ty)?;
        // Such vectors are packed bit by bit, and such pointers have 32 bits in LLVM's layout.
        let is_packed = matches!(ty.kind(), TypeKind::Vector(_)) && !is_native(leaves[0].scalar);
        if is_packed || (ty.is_pointer() && self.module.size_of(ty) != 8) {
            return Err(unsupported(instruction));
        }
        let space = self.placement.space_of(address);
        let volatile = if instruction.is_volatile() { "volatile " } else { "" };
        let qualifiers = format!("{volatile}{}", space.name());
        Ok(Access {
            base: self.pointer(address)?,
            qualifiers,
            alignment: instruction.alignment(),
            leaves,
        })
    }

    pub(super) fn load(&mut self, load: Value) -> Result<Vec<String>> {
        let access = self.access(load, load.operand(0), load.ty())?;
        if let Some(place) = access.vector_place(load.ty()) {
            return Ok(vec![place]);
        }
        let has_pointers = access.leaves.iter().any(|leaf| leaf.scalar == Scalar::Pointer);
        self.uses.stored_pointers |=
            has_pointers && self.placement.may_hold_foreign_addresses(load.operand(0));
        let read = |&leaf: &Leaf| match is_native(leaf.scalar) {
            true => access.place(leaf.scalar, leaf.offset),
            false => from_bytes(leaf.scalar, access.bytes(leaf)),
        };
        Ok(access.leaves.iter().map(read).collect())
    }

    pub(super) fn store(&mut self, store: Value) -> Result<()> {
        let value = store.operand(0);
        let access = self.access(store, store.operand(1), value.ty())?;
        if let Some(place) = access.vector_place(value.ty()) {
            let whole = self.wholes(value)?.concat();
            self.statement(format!("{place} = {whole};"));
            return Ok(());
        }
        for (&leaf, text) in access.leaves.iter().zip(self.parts(value)?) {
            if is_native(leaf.scalar) {
                self.statement(format!("{} = {text};", access.place(leaf.scalar, leaf.offset)));
                continue;
            }
            for (index, place) in (0..).zip(access.bytes(leaf)) {
                self.statement(format!("{place} = {};", byte_of(leaf.scalar, &text, index)));
            }
        }
        Ok(())
    }

    /// `memcpy`, `memmove` or `memset`: whole units first, then the bytes that are left.
    pub(super) fn block_operation(&mut self, call: Value, name: &str) -> Result<()> {
        let (to, from, length) = (call.operand(0), call.operand(1), call.operand(2));
        let (target, source, bytes) =
            (self.pointer(to)?, self.pointer(from)?, self.scalar(length)?);
        let [to_space, from_space] = [to, from].map(|each| self.placement.space_of(each).name());
        let step = |size: u64, at: &str| {
            let unit = Scalar::Integer(size as u32 * 8).name();
            let value = match name {
                "memset" => format!("({unit})(0x0101010101010101UL * {source})"),
                _ => format!("*({from_space} any_{unit} *)({source} + {at})"),
            };
            format!("*({to_space} any_{unit} *)({target} + {at}) = {value};")
        };
        let source_alignment = if name == "memset" { 8 } else { call.argument_alignment(1) };
        let unit = call.argument_alignment(0).min(source_alignment).min(8);
        let whole = format!("{bytes} / {unit} * {unit}");
        let mut text =
            format!("for (ulong at = 0; at < {whole}; at += {unit}) {}", step(unit, "at"));
        if unit > 1 && !length.integer().is_some_and(|length| length.is_multiple_of(unit)) {
            text += &format!(" for (ulong at = {whole}; at < {bytes}; at++) {}", step(1, "at"));
        }
        if name == "memmove" && to_space == from_space {
            let backwards = format!("for (ulong at = {bytes}; at > 0; at--) {}", step(1, "at - 1"));
            text = format!("if ({target} > {source}) {{ {backwards} }} else {{ {text} }}");
        }
        self.statement(text);
        Ok(())
    }
}
