//! Integers of more than 64 bits, which are OpenCL vectors of `ulong` limbs. `wide.cl` and `huge.cl` have
//! their arithmetic.

use super::scalar::Scalar;
use crate::llvm::Opcode;

/// A cast to or from one.
pub fn convert(opcode: Opcode, from: Scalar, text: &str, to: Scalar) -> Option<String> {
    let (source, target) = (from.name(), to.name());
    Some(match opcode {
        Opcode::Trunc | Opcode::ZExt | Opcode::PtrToInt | Opcode::IntToPtr => match to {
            Scalar::Wide(_) => to.wrap(&to.of_limbs(from.limbs(text))),
            _ => to.decode(&from.limbs(text)[0]),
        },
        Opcode::SExt => {
            let mut limbs = match from {
                Scalar::Wide(_) => from.limbs(&from.signed(text)),
                _ => vec![format!("(ulong)(long){}", from.signed(text))],
            };
            let sign = format!("(ulong)((long){} >> 63)", limbs.last()?);
            limbs.resize(to.bits().div_ceil(64) as usize, sign);
            to.wrap(&to.of_limbs(limbs))
        }
        Opcode::UiToFp => format!("{source}_to_{target}({text})"),
        Opcode::SiToFp => {
            let signed = from.signed(text);
            format!("({source}_sign({signed}).s0 ? -1 : 1) * {source}_to_{target}({source}_abs({signed}))")
        }
        Opcode::FpToUi => to.wrap(&format!("{target}_from_{source}({text})")),
        Opcode::FpToSi => to.wrap(&format!(
            "{target}_negate_if({target}_from_{source}(fabs({text})), ({target})({text} < 0 ? ~0UL : 0UL))"
        )),
        _ => return None,
    })
}

/// The intrinsics that count or reorder bits.
pub fn bit_intrinsic(stem: &str, scalar: Scalar, a: &str) -> Option<String> {
    let (ty, bits) = (scalar.name(), scalar.bits());
    let reversed = |function: &str| {
        let limbs = scalar.limbs(a).into_iter().rev().map(|limb| format!("{function}({limb})"));
        format!(
            "{ty}_lshr({}, {})",
            scalar.of_limbs(limbs.collect()),
            bits.next_multiple_of(64) - bits
        )
    };
    let count = match stem {
        "bswap" => return Some(reversed("reverse_bytes")),
        "bitreverse" => return Some(reversed("reverse_bits")),
        "ctpop" => scalar
            .limbs(a)
            .iter()
            .map(|it| format!("popcount({it})"))
            .collect::<Vec<_>>()
            .join(" + "),
        "ctlz" => format!("{bits} - {ty}_length({a})"),
        "cttz" => format!("min({ty}_length(~{a} & {ty}_sub({a}, {ty}_of(1))), {bits})"),
        _ => return None,
    };
    Some(format!("{ty}_of({count})"))
}
