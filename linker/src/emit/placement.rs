//! Chooses the address space of every object and pointer.
//!
//! OpenCL 1.2 must know each pointer's space. So an object stays in private or local memory only if
//! its address is never stored, made an integer, or merged with one in another space. Any other
//! object moves to the launch's scratch block, where it is global like everything else.

use super::Result;
use crate::Refusal;
use crate::globals::{alignment_of_variable, is_team_variable};
use crate::llvm::{Module, Opcode, Value, ValueKind};
use ompzc_loader::opencl_image::{Shape, scratch};
use std::collections::{HashMap, HashSet};

/// CPU drivers keep the private memory of a whole work-group on one thread's stack.
const PRIVATE_BUDGET: u64 = 4 << 10;
/// OpenCL 1.2 promises 32 KiB; half leaves a GPU room for two work-groups on a compute unit.
const LOCAL_BUDGET: u64 = 16 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Private,
    Local,
    Global,
}

impl Space {
    pub fn name(self) -> &'static str {
        match self {
            Self::Private => "private",
            Self::Local => "local",
            Self::Global => "global",
        }
    }
}

pub struct Object {
    pub value: Value,
    pub bytes: u64,
    pub alignment: u64,
    pub space: Space,
    /// The expression for its address.
    pub address: String,
}

#[derive(Default)]
pub struct Placement {
    pub objects: Vec<Object>,
    pub team_bytes: u64,
    pub arena_bytes: u64,
    classes: Classes,
    spaces: HashMap<Value, Space>,
}

impl Placement {
    pub fn of(module: Module, function: Value, shape: Shape) -> Result<Self> {
        let mut classes = Classes::default();
        for instruction in function.instructions() {
            classes.visit(instruction);
        }
        let describe = |&value| describe(module, value, shape);
        let mut objects = classes.objects.iter().map(describe).collect::<Result<Vec<_>>>()?;
        objects.sort_by_key(|object| object.bytes);

        let mut spaces: HashMap<_, _> =
            classes.global.iter().map(|&each| (classes.find(each), Space::Global)).collect();
        let (mut private, mut local) = (0, 0);
        for object in &objects {
            let (used, budget) = match object.space {
                Space::Local => (&mut local, LOCAL_BUDGET),
                _ => (&mut private, PRIVATE_BUDGET),
            };
            *used += object.bytes;
            let space = spaces.entry(classes.find(object.value)).or_insert(object.space);
            if *space != object.space || *used > budget {
                *space = Space::Global;
            }
        }
        let mut placement = Self { classes, spaces, ..Self::default() };
        objects.into_iter().try_for_each(|object| placement.place(object))?;
        placement.team_bytes = placement.team_bytes.next_multiple_of(scratch::ALIGNMENT);
        placement.arena_bytes = placement.arena_bytes.next_multiple_of(scratch::ALIGNMENT);
        Ok(placement)
    }

    fn place(&mut self, mut object: Object) -> Result<()> {
        let space = self.space_of(object.value);
        object.address = format!("object{}", self.objects.len());
        if space == Space::Global {
            if object.alignment > scratch::ALIGNMENT {
                let why =
                    format!("a local variable cannot be aligned to {} bytes", object.alignment);
                return Err(Refusal::new(why).at(object.value));
            }
            let (base, end) = match object.space {
                Space::Local => ("team", &mut self.team_bytes),
                _ => ("arena", &mut self.arena_bytes),
            };
            let offset = end.next_multiple_of(object.alignment);
            *end = offset + object.bytes;
            object.address = format!("({base} + {offset})");
        }
        self.objects.push(Object { space, ..object });
        Ok(())
    }

    pub fn space_of(&self, pointer: Value) -> Space {
        self.spaces.get(&self.classes.find(pointer)).copied().unwrap_or(Space::Global)
    }

    /// Whether an address that is read there may be one that this launch did not write itself.
    pub fn may_hold_foreign_addresses(&self, pointer: Value) -> bool {
        let class = self.classes.find(pointer);
        self.classes.opaque.iter().any(|&each| self.classes.find(each) == class)
    }

    pub fn address_of(&self, value: Value) -> Option<&str> {
        self.objects.iter().find(|object| object.value == value).map(|object| &*object.address)
    }
}

/// An object in the space that it would like. Sizes are whole words, for narrow atomics.
fn describe(module: Module, value: Value, shape: Shape) -> Result<Object> {
    let (bytes, alignment, space) = if is_team_variable(value) {
        let space = if shape == Shape::Group { Space::Local } else { Space::Private };
        (module.size_of(value.value_type()), alignment_of_variable(module, value), space)
    } else {
        let count =
            value.operand(0).integer().ok_or_else(|| super::unsupported(value).at(value))?;
        (count * module.size_of(value.allocated_type()), value.alignment(), Space::Private)
    };
    let (bytes, alignment) = (bytes.max(1).next_multiple_of(4), alignment.max(4));
    Ok(Object { value, bytes, alignment, space, address: String::new() })
}

/// Sets of pointers that must be in one space.
#[derive(Default)]
struct Classes {
    parents: HashMap<Value, Value>,
    seen: HashSet<Value>,
    objects: Vec<Value>,
    /// Pointers that come from, or go to, somewhere that knows only global addresses.
    global: Vec<Value>,
    /// Pointers to memory whose bytes may have come from outside the launch.
    opaque: Vec<Value>,
}

impl Classes {
    fn find(&self, mut pointer: Value) -> Value {
        while let Some(&parent) = self.parents.get(&pointer) {
            pointer = parent;
        }
        pointer
    }

    fn unite(&mut self, pointers: &[Value]) {
        let Some(&first) = pointers.first() else { return };
        let root = self.find(first);
        for &other in pointers {
            let other = self.find(other);
            if other != root {
                self.parents.insert(other, root);
            }
        }
    }

    fn visit(&mut self, value: Value) {
        if !self.seen.insert(value) {
            return;
        }
        let opcode = value.opcode();
        if opcode == Opcode::Alloca || is_team_variable(value) {
            return self.objects.push(value);
        }
        let has_operands = matches!(value.kind(), ValueKind::Instruction | ValueKind::Expression);
        let operands = if has_operands { value.operands() } else { Vec::new() };
        for &operand in operands.iter().filter(|each| each.kind() != ValueKind::Instruction) {
            self.visit(operand);
        }
        // Null and undefined pointers fit any space.
        let is_address = |each: &Value| {
            each.ty().is_pointer()
                && !matches!(each.kind(), ValueKind::Literal | ValueKind::Undefined)
        };
        let result = Some(value).filter(is_address);
        let pointers = |skipped| operands.iter().skip(skipped).copied().filter(is_address);
        let is_intrinsic = value.callee().is_some_and(|callee| callee.name().starts_with("llvm."));
        match opcode {
            // Pointers in a vector are not tracked.
            Opcode::GetElementPtr if result.is_none() => self.global.extend(pointers(0)),
            Opcode::GetElementPtr
            | Opcode::AddrSpaceCast
            | Opcode::Freeze
            | Opcode::Phi
            | Opcode::Select
            | Opcode::ICmp => {
                return self.unite(&pointers(0).chain(result).collect::<Vec<_>>());
            }
            // Intrinsics keep no pointer, and one that returns a pointer derives it from its first.
            Opcode::Call if is_intrinsic => {
                self.opaque.extend(pointers(0).take(1).filter(|_| pointers(0).count() > 1));
                return self
                    .unite(&result.into_iter().chain(pointers(0).take(1)).collect::<Vec<_>>());
            }
            Opcode::Store if operands[0].ty().bits() >= Some(64) => self.opaque.push(operands[1]),
            Opcode::Store => self.global.extend(Some(operands[0]).filter(is_address)),
            Opcode::Load | Opcode::AtomicRmw | Opcode::CmpXchg => self.global.extend(pointers(1)),
            _ => self.global.extend(pointers(0)),
        }
        self.global.extend(result);
        self.opaque.extend(result);
    }
}
