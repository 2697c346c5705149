//! Casts that keep a value, and casts that keep its bits.

use super::scalar::{Operand, Scalar};
use super::wide_integers;
use crate::llvm::Opcode;

/// Up to 64 bits of a larger value, as an unsigned expression.
struct Piece {
    text: String,
    start: u32,
    bits: u32,
}

/// The result has the widened type of `to`.
pub fn convert(opcode: Opcode, operand: &Operand, to: Scalar) -> Option<String> {
    let Operand { scalar: from, text } = operand;
    let (unsigned, signed) = to.working_types();
    Some(match (opcode, from, to) {
        (Opcode::FpTrunc, Scalar::Double, Scalar::Half | Scalar::BFloat) => {
            format!("short_real_via_float({text})")
        }
        (_, _, Scalar::Half | Scalar::BFloat) => convert(opcode, operand, Scalar::Float)?,
        (_, Scalar::Wide(_), _) | (_, _, Scalar::Wide(_)) => {
            wide_integers::convert(opcode, *from, text, to)?
        }
        (Opcode::Trunc, ..) => to.wrap(text),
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
        Scalar::Wide(bits) => {
            let piece = |(at, text): (u32, String)| Piece {
                text,
                start: start + at,
                bits: (bits - at).min(64),
            };
            (0..).step_by(64).zip(scalar.limbs(text)).map(piece).collect()
        }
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
            let limbs = (0..bits).step_by(64).map(|at| word(start + at, (bits - at).min(64)));
            scalar.wrap(&scalar.of_limbs(limbs.collect()))
        }
        _ => scalar.decode(&word(start, scalar.bits())),
    }
}
