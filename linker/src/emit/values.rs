//! The OpenCL C for an operand: one expression for each scalar in it.

use super::scalar::Scalar;
use super::vectors::{Vector, lane_count};
use super::{Emitter, Result, unsupported};
use crate::llvm::{Opcode, Type, TypeKind, Value, ValueKind};
use crate::refusal::{Refusal, quoted};

/// One scalar of a value, and where it lies when the value is in memory.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub scalar: Scalar,
    pub offset: u64,
}

impl Emitter<'_> {
    pub(super) fn leaves(&mut self, ty: Type) -> Result<Vec<Leaf>> {
        if ty.kind() == TypeKind::Void {
            return Ok(Vec::new());
        }
        let Some(count) = ty.member_count() else {
            return Ok(vec![Leaf { scalar: self.scalar_type(ty)?, offset: 0 }]);
        };
        let mut all = Vec::new();
        for index in 0..count {
            let start = self.module.offset_of(ty, index);
            let inner = self.leaves(ty.member(index))?;
            all.extend(inner.into_iter().map(|leaf| Leaf { offset: start + leaf.offset, ..leaf }));
        }
        Ok(all)
    }

    pub(super) fn scalar_type(&mut self, ty: Type) -> Result<Scalar> {
        let in_lanes = self.lane.is_some() && lane_count(ty).is_some();
        let scalar = Scalar::of(if in_lanes { ty.member(0) } else { ty })?;
        if scalar == Scalar::Double {
            self.uses.extensions.insert("cl_khr_fp64");
        }
        Ok(scalar)
    }

    /// Each expression can be an operand without more parentheses.
    pub(super) fn parts(&mut self, value: Value) -> Result<Vec<String>> {
        if let Some(names) = self.names.get(&value) {
            return Ok(names.clone());
        }
        if let Some(address) = self.placement.address_of(value) {
            return Ok(vec![address.into()]);
        }
        match value.kind() {
            ValueKind::Instruction => self.declare(value),
            ValueKind::Expression => {
                Ok(self.expression(value)?.into_iter().map(|each| format!("({each})")).collect())
            }
            ValueKind::Variable => self.global_variable(value).map(|address| vec![address]),
            ValueKind::Function => {
                Ok(vec![format!("((pointer){}UL)", self.layout.number_of(value))])
            }
            ValueKind::Literal | ValueKind::Undefined => self.constant(value),
            _ => Err(unsupported(value)),
        }
    }

    pub(super) fn scalar(&mut self, value: Value) -> Result<String> {
        self.scalar_type(value.ty())?;
        let lane = lane_count(value.ty()).and(self.lane).unwrap_or(0);
        Ok(self.parts(value)?.remove(lane))
    }

    /// A pointer that can be followed or added to, even if it is a null literal.
    pub(super) fn pointer(&mut self, value: Value) -> Result<String> {
        let text = self.scalar(value)?;
        Ok(if text == "0" { "((pointer)0)".into() } else { text })
    }

    fn declare(&mut self, instruction: Value) -> Result<Vec<String>> {
        let (number, leaves) = (self.names.len(), self.leaves(instruction.ty())?);
        let space = self.placement.space_of(instruction).name();
        let describe = |(index, leaf): (usize, &Leaf)| {
            let name =
                if leaves.len() == 1 { format!("v{number}") } else { format!("v{number}_{index}") };
            match leaf.scalar {
                Scalar::Pointer => (format!("{space} uchar *"), name),
                scalar => (format!("{} ", scalar.name()), name),
            }
        };
        let mut variables: Vec<_> = leaves.iter().enumerate().map(describe).collect();
        let mut names: Vec<_> = variables.iter().map(|(_, name)| name.clone()).collect();
        if let Some(vector) = Vector::of(instruction.ty()) {
            variables = vec![(format!("{} ", vector.name()), format!("v{number}"))];
            names = (0..vector.lanes).map(|lane| format!("v{number}.s{lane:x}")).collect();
        }
        for (ty, name) in variables {
            self.declarations += &format!("  {ty}{name};\n");
            if instruction.opcode() == Opcode::Phi {
                self.declarations += &format!("  {ty}next_{name};\n");
            }
        }
        self.names.insert(instruction, names.clone());
        Ok(names)
    }

    fn global_variable(&mut self, variable: Value) -> Result<String> {
        let offset = self.layout.offset_of(variable).ok_or_else(|| {
            let name = quoted(&variable.name());
            Refusal::new(format!("{name} is not defined for the device; it needs `declare target`"))
        })?;
        self.uses.globals = true;
        Ok(format!("(globals + {offset})"))
    }

    /// Undefined values become zero.
    fn constant(&mut self, value: Value) -> Result<Vec<String>> {
        if value.is_blank() {
            return Ok(self
                .leaves(value.ty())?
                .iter()
                .map(|leaf| leaf.scalar.literal(0))
                .collect());
        }
        let Some(count) = value.ty().member_count() else {
            let scalar = self.scalar_type(value.ty())?;
            return Ok(vec![
                scalar.literal(value.literal_bits().ok_or_else(|| unsupported(value))?),
            ]);
        };
        let mut all = Vec::new();
        for index in 0..count {
            all.extend(self.parts(value.member(index).ok_or_else(|| unsupported(value))?)?);
        }
        Ok(all)
    }

    /// The value of an instruction or constant expression that has no effect.
    pub(super) fn expression(&mut self, value: Value) -> Result<Vec<String>> {
        use Opcode::*;
        match value.opcode() {
            Freeze | AddrSpaceCast => self.parts(value.operand(0)),
            BitCast => self.reinterpret(value),
            Select if lane_count(value.operand(0).ty()).is_none() => self.select(value),
            ExtractValue | InsertValue => self.member_access(value),
            ExtractElement | InsertElement | ShuffleVector => self.lane_access(value),
            _ => self.lanewise(value, Self::scalar_operation),
        }
    }

    fn scalar_operation(&mut self, value: Value) -> Result<Vec<String>> {
        use Opcode::*;
        let single = match value.opcode() {
            Select => {
                let [test, yes, no] = [0, 1, 2].map(|index| self.scalar(value.operand(index)));
                format!("{} ? {} : {}", test?, yes?, no?)
            }
            GetElementPtr => self.address(value)?,
            ICmp => self.compare_integers(value)?,
            FCmp => self.compare_floats(value)?,
            FNeg => format!("-{}", self.scalar(value.operand(0))?),
            Add | Sub | Mul | UDiv | SDiv | URem | SRem | Shl | LShr | AShr | And | Or | Xor => {
                self.integer_operation(value)?
            }
            FAdd | FSub | FMul | FDiv | FRem => self.float_operation(value)?,
            Trunc | ZExt | SExt | FpToUi | FpToSi | UiToFp | SiToFp | FpTrunc | FpExt
            | PtrToInt | PtrToAddr | IntToPtr => self.convert(value)?,
            _ => return Err(unsupported(value)),
        };
        Ok(vec![single])
    }

    fn select(&mut self, value: Value) -> Result<Vec<String>> {
        let test = self.scalar(value.operand(0))?;
        let (yes, no) = (self.wholes(value.operand(1))?, self.wholes(value.operand(2))?);
        Ok(yes.iter().zip(no).map(|(yes, no)| format!("{test} ? {yes} : {no}")).collect())
    }

    fn member_access(&mut self, value: Value) -> Result<Vec<String>> {
        let (mut ty, mut start) = (value.operand(0).ty(), 0);
        for index in value.indices().into_iter().map(u64::from) {
            for earlier in 0..index {
                start += self.leaves(ty.member(earlier))?.len();
            }
            ty = ty.member(index);
        }
        let member = start..start + self.leaves(ty)?.len();
        let mut all = self.parts(value.operand(0))?;
        if value.opcode() == Opcode::ExtractValue {
            return Ok(all[member].to_vec());
        }
        all.splice(member, self.parts(value.operand(1))?);
        Ok(all)
    }

    fn lane_access(&mut self, value: Value) -> Result<Vec<String>> {
        let mut lanes = self.parts(value.operand(0))?;
        let second = self.parts(value.operand(1))?;
        let known = value.operands().pop().and_then(Value::integer).map(|lane| lane as usize);
        Ok(match (value.opcode(), known.filter(|&lane| lane < lanes.len())) {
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
                let index = self.scalar(value.operand(2))?;
                let pick = |(lane, old)| format!("{index} == {lane} ? {} : {old}", second[0]);
                lanes.iter().enumerate().map(pick).collect()
            }
            _ => {
                lanes.extend(second);
                let count = self.leaves(value.ty())?.len();
                (0..count)
                    .map(|lane| lanes[value.shuffled_lane(lane).unwrap_or(0)].clone())
                    .collect()
            }
        })
    }
}
