//! Casts that keep a value, and casts that keep its bits.

use super::scalar::Scalar;
use super::{Emitter, Result, unsupported};
use crate::llvm::{Opcode, Value};

/// Up to 64 bits of a larger value, as an unsigned expression.
struct Piece {
    text: String,
    start: u32,
    bits: u32,
}

impl Emitter<'_> {
    pub(super) fn convert(&mut self, value: Value) -> Result<String> {
        use Scalar::{Integer, Wide};
        let (from, to) = (self.scalar_type(value.operand(0).ty())?, self.scalar_type(value.ty())?);
        let operand = self.scalar(value.operand(0))?;
        let (unsigned, signed) = to.working_types();
        Ok(match (value.opcode(), from, to) {
            (Opcode::Trunc, Wide(_), Integer(_)) => to.wrap(&format!("({operand}).x")),
            (Opcode::Trunc, ..) => to.wrap(&operand),
            (Opcode::ZExt, Integer(_), Wide(_)) => format!("(wide)((ulong){operand}, 0UL)"),
            (Opcode::ZExt, Wide(_), _) => operand,
            (Opcode::SExt, Integer(_), Wide(_)) => to.wrap(&format!(
                "wide_ashr((wide)(0UL, (ulong)(long){}), 64)",
                from.signed(&operand)
            )),
            (Opcode::SExt, Wide(_), _) => to.wrap(&from.signed(&operand)),
            (_, Wide(_), _) | (_, _, Wide(_)) => return Err(unsupported(value)),
            (Opcode::SExt, ..) => to.wrap(&format!("({signed}){}", from.signed(&operand))),
            (Opcode::FpToSi, ..) => to.wrap(&format!("({signed}){operand}")),
            (Opcode::FpToUi, ..) => to.wrap(&format!("({unsigned}){operand}")),
            (Opcode::SiToFp, ..) => format!("({}){}", to.name(), from.signed(&operand)),
            (Opcode::PtrToInt | Opcode::PtrToAddr, ..) => to.wrap(&from.encode(&operand)),
            (Opcode::IntToPtr, ..) => {
                self.uses.stored_pointers = true;
                to.decode(&operand)
            }
            _ => format!("({}){operand}", to.name()),
        })
    }

    pub(super) fn reinterpret(&mut self, value: Value) -> Result<Vec<String>> {
        let operand = value.operand(0);
        let (mut pieces, mut start) = (Vec::new(), 0);
        for (leaf, text) in self.leaves(operand.ty())?.into_iter().zip(self.parts(operand)?) {
            pieces.extend(split(leaf.scalar, &text, start));
            start += leaf.scalar.bits();
        }
        start = 0;
        let leaves = self.leaves(value.ty())?.into_iter().map(|leaf| {
            start += leaf.scalar.bits();
            join(leaf.scalar, &pieces, start - leaf.scalar.bits())
        });
        Ok(leaves.collect())
    }
}

fn split(scalar: Scalar, text: &str, start: u32) -> Vec<Piece> {
    match scalar {
        Scalar::Wide(bits) => vec![
            Piece { text: format!("({text}).x"), start, bits: 64 },
            Piece { text: format!("({text}).y"), start: start + 64, bits: bits - 64 },
        ],
        _ => vec![Piece { text: scalar.encode(text), start, bits: scalar.bits() }],
    }
}

/// The scalar whose lowest bit is bit `start` of the pieces.
fn join(scalar: Scalar, pieces: &[Piece], start: u32) -> String {
    let word = |start: u32, bits: u32| {
        let overlaps =
            |piece: &&Piece| piece.start < start + bits && start < piece.start + piece.bits;
        let aligned =
            pieces.iter().filter(overlaps).map(|piece| match piece.start.checked_sub(start) {
                Some(0) => format!("(ulong){}", piece.text),
                Some(up) => format!("(ulong){} << {up}", piece.text),
                None => format!("(ulong){} >> {}", piece.text, start - piece.start),
            });
        aligned.collect::<Vec<_>>().join(" | ")
    };
    match scalar {
        Scalar::Wide(bits) => {
            scalar.wrap(&format!("(wide)({}, {})", word(start, 64), word(start + 64, bits - 64)))
        }
        _ => scalar.decode(&word(start, scalar.bits())),
    }
}

/// For integers that are not one of OpenCL's: byte `index` of a value.
pub fn byte_of(scalar: Scalar, text: &str, index: u32) -> String {
    join(Scalar::Integer(8), &split(scalar, text, 0), index * 8)
}

pub fn from_bytes(scalar: Scalar, bytes: impl Iterator<Item = String>) -> String {
    let pieces: Vec<_> =
        (0..).zip(bytes).map(|(at, text)| Piece { text, start: at * 8, bits: 8 }).collect();
    join(scalar, &pieces, 0)
}
