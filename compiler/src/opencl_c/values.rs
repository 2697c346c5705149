//! The OpenCL C for an operand, and for an instruction that has no effect.

use super::common::{Result, unsupported};
use super::function::Printer;
use super::scalar::{Operand, Scalar};
use super::types::{Vector, leaves};
use super::{arithmetic, conversions};
use crate::globals::number_of_function;
use crate::llvm::{Instruction, Opcode, Value, ValueKind};
use crate::refusal::{Refusal, quoted};

impl Printer<'_> {
    /// One expression for each scalar in a value. Each can be an operand without more parentheses.
    pub(super) fn parts(&self, value: Value) -> Result<Vec<String>> {
        let count = leaves(self.module(), value.ty())?.len();
        if let Some(name) = self.names.get(&value) {
            return Ok(match Vector::of(value.ty()) {
                Some(vector) => (0..count).map(|lane| vector.lane(name, lane)).collect(),
                None if count == 1 => vec![name.clone()],
                None => (0..count).map(|index| format!("{name}_{index}")).collect(),
            });
        }
        match value.kind() {
            _ if count == 0 => Ok(Vec::new()),
            ValueKind::Expression => {
                Ok(self.scalars_of(value)?.into_iter().map(|each| format!("({each})")).collect())
            }
            ValueKind::Variable => {
                let offset = self.layout.offset_of(&value.name()).ok_or_else(|| {
                    let name = quoted(&value.name());
                    Refusal::new(format!(
                        "{name} is not defined for the device; it needs `declare target`"
                    ))
                })?;
                Ok(vec![format!("(globals + {offset})")])
            }
            ValueKind::Function => {
                Ok(vec![format!("((pointer){}UL)", number_of_function(&value.name()))])
            }
            ValueKind::Literal | ValueKind::Undefined => self.constant(value),
            _ => Err(unsupported(value)),
        }
    }

    /// The fewest expressions that make up a value: one for an OpenCL vector.
    pub(super) fn wholes(&self, value: Value) -> Result<Vec<String>> {
        Ok(match (Vector::of(value.ty()), self.names.get(&value)) {
            (Some(_), Some(name)) => vec![name.clone()],
            (Some(vector), None) => vec![format!("({})", vector.of_lanes(&self.parts(value)?))],
            (None, _) => self.parts(value)?,
        })
    }

    /// One lane of a vector. A scalar is the same in every lane.
    pub(super) fn lane(&self, value: Value, lane: usize) -> Result<Operand> {
        let scalar = Scalar::of(value.ty().scalar())?;
        Ok(Operand {
            scalar,
            text: self.parts(value)?.swap_remove(value.ty().lanes().map_or(0, |_| lane)),
        })
    }

    pub(super) fn operand(&self, value: Value) -> Result<Operand> {
        Scalar::of(value.ty()).and_then(|_| self.lane(value, 0))
    }

    /// A pointer that can be followed or added to, even if it is a null literal.
    pub(super) fn pointer(&self, value: Value, lane: usize) -> Result<String> {
        let text = self.lane(value, lane)?.text;
        let is_literal = matches!(value.kind(), ValueKind::Literal | ValueKind::Undefined);
        Ok(if is_literal { format!("((pointer){text})") } else { text })
    }

    /// Undefined values become zero.
    fn constant(&self, value: Value) -> Result<Vec<String>> {
        if value.is_blank() {
            return Ok(leaves(self.module(), value.ty())?
                .iter()
                .map(|it| it.scalar.literal(0))
                .collect());
        }
        let Some(count) = value.ty().member_count() else {
            let bits = value.literal_bits().ok_or_else(|| unsupported(value))?;
            return Ok(vec![Scalar::of(value.ty())?.long_literal(&bits)]);
        };
        let member = |index| self.parts(value.member(index).ok_or_else(|| unsupported(value))?);
        Ok((0..count).map(member).collect::<Result<Vec<_>>>()?.concat())
    }

    /// An expression for each of an instruction's variables, or for each of its scalars.
    pub(super) fn expression(&self, value: Value) -> Result<Vec<String>> {
        match value.as_instruction().map(|it| self.whole_operation(it)).transpose()?.flatten() {
            Some(whole) => Ok(vec![whole]),
            None => self.scalars_of(value),
        }
    }

    fn scalars_of(&self, value: Value) -> Result<Vec<String>> {
        use Opcode::*;
        match (value.opcode(), value.as_instruction()) {
            (Freeze | AddrSpaceCast, _) => self.parts(value.operand(0)),
            (BitCast, _) => {
                let scalars = |it: Value| {
                    leaves(self.module(), it.ty()).map(|all| all.into_iter().map(|it| it.scalar))
                };
                let from = scalars(value.operand(0))?.zip(self.parts(value.operand(0))?);
                Ok(conversions::reinterpret(
                    from.map(|(scalar, text)| Operand { scalar, text }),
                    scalars(value)?,
                ))
            }
            (Select, _) if value.operand(0).ty().lanes().is_none() => {
                let (test, yes) = (self.operand(value.operand(0))?, self.parts(value.operand(1))?);
                let pairs = yes.into_iter().zip(self.parts(value.operand(2))?);
                Ok(pairs.map(|(yes, no)| format!("{test} ? {yes} : {no}")).collect())
            }
            (ExtractValue | InsertValue, Some(access)) => self.member_access(access),
            (ExtractElement | InsertElement | ShuffleVector, Some(access)) => {
                self.lane_access(access)
            }
            _ => (0..value.ty().lanes().unwrap_or(1) as usize)
                .map(|it| self.operation(value, it))
                .collect(),
        }
    }

    fn operation(&self, value: Value, lane: usize) -> Result<String> {
        use Opcode::*;
        if value.opcode() == GetElementPtr {
            return self.address(value, lane);
        }
        let operands = value.operands().into_iter().map(|each| self.lane(each, lane));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        if let (Select, [test, yes, no]) = (value.opcode(), &operands[..]) {
            return Ok(format!("{test} ? {yes} : {no}"));
        }
        let result = Scalar::of(value.ty().scalar())?;
        let operands: Vec<_> = operands.into_iter().map(Operand::widened).collect();
        let text = match (value.opcode(), &operands[..]) {
            (FNeg, [a]) => Some(format!("-{a}")),
            (ICmp | FCmp, [a, b]) => {
                value.as_instruction().map(|it| arithmetic::comparison(it.predicate(), a, b))
            }
            (_, [a, b]) => arithmetic::binary(value, a, b),
            (opcode, [a]) => conversions::convert(opcode, a, result),
            _ => None,
        };
        text.map(|it| result.narrowed(it)).ok_or_else(|| unsupported(value))
    }

    fn member_access(&self, access: Instruction) -> Result<Vec<String>> {
        let count = |ty| leaves(self.module(), ty).map(|all| all.len());
        let (mut ty, mut start) = (access.operand(0).ty(), 0);
        for index in access.indices().into_iter().map(u64::from) {
            start += (0..index).map(|earlier| count(ty.member(earlier))).sum::<Result<usize>>()?;
            ty = ty.member(index);
        }
        let (member, mut all) = (start..start + count(ty)?, self.parts(access.operand(0))?);
        if access.is(&[Opcode::ExtractValue]) {
            return Ok(all[member].to_vec());
        }
        all.splice(member, self.parts(access.operand(1))?);
        Ok(all)
    }

    fn lane_access(&self, access: Instruction) -> Result<Vec<String>> {
        let mut lanes = self.parts(access.operand(0))?;
        let second = self.parts(access.operand(1))?;
        let known = access.operands().pop().and_then(Value::integer).map(|lane| lane as usize);
        Ok(match (access.opcode(), known.filter(|&lane| lane < lanes.len())) {
            (Opcode::ExtractElement, Some(lane)) => vec![lanes.remove(lane)],
            (Opcode::InsertElement, Some(lane)) => {
                lanes.splice(lane..=lane, second);
                lanes
            }
            (Opcode::ExtractElement, None) => {
                let pick =
                    |rest, (lane, each)| format!("{} == {lane} ? {each} : {rest}", second[0]);
                vec![lanes.iter().enumerate().skip(1).fold(lanes[0].clone(), pick)]
            }
            (Opcode::InsertElement, None) => {
                let index = self.operand(access.operand(2))?;
                let pick = |(lane, old)| format!("{index} == {lane} ? {} : {old}", second[0]);
                lanes.iter().enumerate().map(pick).collect()
            }
            _ => {
                lanes.extend(second);
                let all = 0..access.ty().lanes().unwrap_or(0) as usize;
                all.map(|lane| lanes[access.shuffled_lane(lane).unwrap_or(0)].clone()).collect()
            }
        })
    }
}
