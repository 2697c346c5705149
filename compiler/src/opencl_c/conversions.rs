//! Casts that keep a value, and casts that keep its bits.

use super::scalar::{Operand, Scalar};
use crate::llvm::Opcode;

/// Up to 64 bits of a larger value, as an unsigned expression.
struct Piece {
    text: String,
    start: u32,
    bits: u32,
}

pub fn convert(
    opcode: Opcode,
    Operand { scalar: from, text }: &Operand,
    to: Scalar,
) -> Option<String> {
    use Scalar::{Integer, Wide};
    let (unsigned, signed) = to.working_types();
    Some(match (opcode, from, to) {
        (Opcode::Trunc, Wide(_), Integer(_)) => to.wrap(&format!("({text}).x")),
        (Opcode::Trunc, ..) => to.wrap(text),
        (Opcode::ZExt, Integer(_), Wide(_)) => format!("(wide)((ulong){text}, 0UL)"),
        (Opcode::ZExt, Wide(_), _) => text.clone(),
        (Opcode::SExt, Integer(_), Wide(_)) => {
            to.wrap(&format!("wide_ashr((wide)(0UL, (ulong)(long){}), 64)", from.signed(text)))
        }
        (Opcode::SExt, Wide(_), _) => to.wrap(&from.signed(text)),
        (_, Wide(_), _) | (_, _, Wide(_)) => return None,
        (Opcode::SExt, ..) => to.wrap(&format!("({signed}){}", from.signed(text))),
        (Opcode::FpToSi, ..) => to.wrap(&format!("({signed}){text}")),
        (Opcode::FpToUi, ..) => to.wrap(&format!("({unsigned}){text}")),
        (Opcode::SiToFp, ..) => format!("({}){}", to.name(), from.signed(text)),
        (Opcode::PtrToInt | Opcode::PtrToAddr, ..) => to.wrap(&from.encode(text)),
        (Opcode::IntToPtr, ..) => to.decode(text),
        (Opcode::ZExt | Opcode::UiToFp | Opcode::FpTrunc | Opcode::FpExt, ..) => {
            format!("({}){text}", to.name())
        }
        _ => return None,
    })
}

/// The scalars of `to`'s types that have the same bits as `from`'s.
pub fn reinterpret(
    from: impl Iterator<Item = Operand>,
    to: impl Iterator<Item = Scalar>,
) -> Vec<String> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    for Operand { scalar, text } in from {
        pieces.extend(split(scalar, &text, start));
        start += scalar.bits();
    }
    start = 0;
    let take = |scalar: Scalar| {
        start += scalar.bits();
        join(scalar, &pieces, start - scalar.bits())
    };
    to.map(take).collect()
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
