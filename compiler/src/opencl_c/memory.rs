//! Addresses, loads, stores and block operations.

use super::common::Result;
use super::conversions::reinterpret;
use super::function::Printer;
use super::scalar::{Operand, Scalar};
use super::types::Vector;
use super::types::{Leaf, leaves};
use crate::Refusal;
use crate::llvm::{Instruction, Type, Value};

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
        let vector = Vector::of(ty)
            .filter(|it| !it.is_mask() && self.alignment >= u64::from(it.element.bits() / 8))?;
        Some(format!("*({} any_{} *){}", self.qualifiers, vector.name(), self.base))
    }

    /// Its scalars, in the runs that are packed bit by bit. Only a vector's lanes share one.
    fn runs(&self, ty: Type) -> std::slice::Chunks<'_, Leaf> {
        let is_packed = ty.lanes().is_some() && !is_native(self.leaves[0].scalar);
        self.leaves.chunks(if is_packed { self.leaves.len() } else { 1 })
    }

    /// The places that a run takes: itself if OpenCL has its type, or else its bytes.
    fn places(&self, run: &[Leaf]) -> Vec<Operand> {
        let (scalar, count) = match run[0].scalar {
            native if is_native(native) => (native, 1),
            other => (Scalar::Integer(8), (run.len() as u64 * u64::from(other.bits())).div_ceil(8)),
        };
        (0..count)
            .map(|at| Operand { scalar, text: self.place(scalar, run[0].offset + at) })
            .collect()
    }
}

fn is_native(scalar: Scalar) -> bool {
    matches!(scalar.bits(), 8 | 16 | 32 | 64)
}

impl Printer<'_> {
    pub(super) fn address(&self, value: Value, lane: usize) -> Result<String> {
        let mut text = self.pointer(value.operand(0), lane)?;
        let steps = self.module().steps_of(value);
        let is_subscript = steps.variable.len() == 1 && steps.constant == 0;
        let mut terms = Vec::new();
        for (index, size) in steps.variable {
            let index = self.lane(index, lane)?;
            let index = index.scalar.signed(&index.text);
            // Intel's vectoriser sees consecutive elements in a subscript, but not in a byte offset.
            if is_subscript && matches!(size, 2 | 4 | 8) {
                let (space, element) =
                    (self.space_of(value), Scalar::Integer(size as u32 * 8).name());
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

    fn access(&self, instruction: Instruction, address: Value, ty: Type) -> Result<Access> {
        let leaves = leaves(self.module(), ty)?;
        // Such a pointer has 32 bits in LLVM's layout.
        if ty.is_pointer() && self.module().size_of(ty) != 8 {
            return Err(Refusal::new(
                "kernels cannot store a pointer that has one of AMD's address spaces",
            ));
        }
        let volatile =
            if instruction.is_volatile() || instruction.is_atomic() { "volatile " } else { "" };
        let qualifiers = format!("{volatile}{}", self.space_of(address));
        Ok(Access {
            base: self.pointer(address, 0)?,
            qualifiers,
            alignment: instruction.alignment(),
            leaves,
        })
    }

    pub(super) fn load(&self, load: Instruction) -> Result<Vec<String>> {
        let access = self.access(load, load.operand(0), load.ty())?;
        if let Some(place) = access.vector_place(load.ty()) {
            return Ok(vec![place]);
        }
        let read = |run: &[Leaf]| match &access.places(run)[..] {
            [whole] if whole.scalar == run[0].scalar => vec![whole.text.clone()],
            bytes => reinterpret(bytes.iter().cloned(), run.iter().map(|leaf| leaf.scalar)),
        };
        Ok(access.runs(load.ty()).flat_map(read).collect())
    }

    pub(super) fn store(&self, store: Instruction) -> Result<Vec<String>> {
        let value = store.operand(0);
        let access = self.access(store, store.operand(1), value.ty())?;
        if let Some(place) = access.vector_place(value.ty()) {
            return Ok(vec![format!("{place} = {};", self.wholes(value)?.concat())]);
        }
        let mut parts = self.parts(value)?.into_iter();
        let write = |run: &[Leaf]| {
            let places = access.places(run);
            let own = run
                .iter()
                .zip(&mut parts)
                .map(|(leaf, text)| Operand { scalar: leaf.scalar, text });
            let values = match is_native(run[0].scalar) {
                true => own.map(|it| it.text).collect(),
                false => reinterpret(own, places.iter().map(|it| it.scalar)),
            };
            places
                .iter()
                .zip(values)
                .map(|(place, value)| format!("{place} = {value};"))
                .collect::<Vec<_>>()
        };
        Ok(access.runs(value.ty()).flat_map(write).collect())
    }

    /// `memcpy`, `memmove` or `memset`: whole units first, then the bytes that are left.
    pub(super) fn block_operation(&self, call: Instruction, name: &str) -> Result<String> {
        let (to, from, length) = (call.operand(0), call.operand(1), call.operand(2));
        let source =
            if name == "memset" { self.operand(from)?.text } else { self.pointer(from, 0)? };
        let (target, bytes) = (self.pointer(to, 0)?, self.operand(length)?);
        let [to_space, from_space] = [to, from].map(|each| self.space_of(each));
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
        Ok(text)
    }
}
