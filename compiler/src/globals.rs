//! Lays all of a program's variables out in one buffer, and works out its initial bytes.

use crate::intrinsics::Intrinsic;
use crate::llvm::{Module, Opcode, Value, ValueKind, Variable};
use crate::refusal::{Refusal, quoted};
use ompzc_loader::opencl_image::{self as image, Globals, heap};
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// Each target has its own module, so everything is known by name.
pub struct Layout {
    pub table: Globals,
    offsets: HashMap<String, u64>,
}

/// What stands for a function's address. It is the same in every image, lies apart from all memory, and is
/// even, since C++ marks a pointer to a virtual member by its lowest bit.
pub fn number_of_function(name: &str) -> u64 {
    1 << 61 | BuildHasherDefault::<DefaultHasher>::default().hash_one(name) >> 8 << 4
}

/// A constant pointer or integer.
enum Scalar {
    Bits(Vec<u64>),
    InBuffer(u64),
}

impl Layout {
    /// `used` has every function and variable that is mentioned, some of them from several modules.
    pub fn of(used: &[Value], exported: &HashSet<String>) -> Result<Self, Refusal> {
        let mut names = HashSet::new();
        let used: Vec<_> = used.iter().filter(|each| names.insert(each.name())).collect();
        let mut variables: Vec<_> = (used.iter().filter_map(|each| each.as_variable()))
            .filter(|variable| !variable.is_per_team())
            .filter_map(|variable| Some((variable, variable.initializer()?)))
            .collect();
        // Blank variables go last, where they take no room in the image.
        variables.sort_by_key(|(_, initializer)| initializer.is_blank());
        let mut layout =
            Self { table: Globals { alignment: 1, ..Globals::default() }, offsets: HashMap::new() };
        for &(variable, _) in &variables {
            layout.place(variable, exported.contains(&variable.name()));
        }
        if names.contains(Intrinsic::Heap.symbol()) {
            layout.table.has_heap = true;
            layout.table.bytes = layout.table.bytes.next_multiple_of(heap::GRANULE);
            layout.table.alignment = layout.table.alignment.max(heap::GRANULE);
        }
        for (variable, initializer) in variables {
            let name = variable.name();
            layout.write(variable.module(), layout.offsets[&name], initializer).ok_or_else(
                || {
                    Refusal::new(format!(
                        "the initial value of {} cannot be made on the device",
                        quoted(&name)
                    ))
                },
            )?;
        }
        Ok(layout)
    }

    pub fn offset_of(&self, variable: &str) -> Option<u64> {
        self.offsets.get(variable).copied()
    }

    fn place(&mut self, variable: Variable, is_exported: bool) {
        // Narrow atomics work on the word around them, which must not be another variable's.
        let alignment = variable.alignment().max(4);
        let (offset, bytes) = (self.table.bytes.next_multiple_of(alignment), variable.bytes());
        self.table.bytes = offset + bytes.max(1).next_multiple_of(4);
        self.table.alignment = self.table.alignment.max(alignment);
        self.offsets.insert(variable.name(), offset);
        if is_exported {
            let (name, read_only) = (variable.name(), variable.is_read_only());
            self.table.variables.push(image::Variable { name, offset, bytes, read_only });
        }
    }

    fn write(&mut self, module: Module, offset: u64, constant: Value) -> Option<()> {
        let ty = constant.ty();
        if constant.is_blank() {
            return Some(());
        }
        if let Some(count) = ty.member_count() {
            return (0..count).try_for_each(|index| {
                self.write(module, offset + module.offset_of(ty, index), constant.member(index)?)
            });
        }
        let bytes = ty.bits().map_or(module.size_of(ty), |bits| bits.div_ceil(8).into()) as usize;
        let bits = match self.evaluate(module, constant)? {
            Scalar::Bits(bits) => bits,
            Scalar::InBuffer(target) => {
                self.table.relocations.push((bytes == 8).then_some(offset)?);
                vec![target]
            }
        };
        // Constants are written in the order of their offsets.
        self.table.initial.resize(offset as usize, 0);
        self.table.initial.extend(bits.into_iter().flat_map(u64::to_le_bytes).take(bytes));
        Some(())
    }

    fn evaluate(&self, module: Module, constant: Value) -> Option<Scalar> {
        match (constant.kind(), constant.opcode()) {
            (ValueKind::Variable, _) => match self.offset_of(&constant.name()) {
                Some(offset) => Some(Scalar::InBuffer(offset)),
                // Only the run-time type information in virtual tables may be missing.
                None => constant.name().starts_with("_ZT").then_some(Scalar::Bits(vec![0])),
            },
            (ValueKind::Function, _) => {
                Some(Scalar::Bits(vec![number_of_function(&constant.name())]))
            }
            (_, Opcode::AddrSpaceCast | Opcode::PtrToInt | Opcode::IntToPtr) => {
                self.evaluate(module, constant.operand(0))
            }
            (_, Opcode::GetElementPtr) => {
                let steps = module.steps_of(constant);
                let added = steps.variable.is_empty().then_some(steps.constant)?;
                Some(match self.evaluate(module, constant.operand(0))? {
                    Scalar::Bits(bits) => Scalar::Bits(vec![bits[0].wrapping_add_signed(added)]),
                    Scalar::InBuffer(offset) => Scalar::InBuffer(offset.wrapping_add_signed(added)),
                })
            }
            _ => constant.literal_bits().map(Scalar::Bits),
        }
    }
}
