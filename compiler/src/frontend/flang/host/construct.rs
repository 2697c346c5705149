//! A call of the runtime for a construct, and the parallel arrays that describe its items.

use crate::llvm::{Block, Function, Instruction, Module, Opcode, Type, Value, Variable};

/// What flang calls an item that is implicit, or only a part of an array.
pub const UNKNOWN: &str = "unknown";

pub const TO: u64 = 0x1;
pub const FROM: u64 = 0x2;
pub const TARGET_PARAM: u64 = 0x20;
pub const RETURN_PARAM: u64 = 0x40;
pub const PTR_AND_OBJ: u64 = 0x10;
pub const PRIVATE: u64 = 0x80;
pub const LITERAL: u64 = 0x100;
pub const IMPLICIT: u64 = 0x200;
const MEMBER_OF_SHIFT: u32 = 48;

pub struct Construct {
    pub call: Instruction,
    types: Option<Variable>,
    pub names: Option<Variable>,
    pub items: Vec<Item>,
    /// The call that runs a target region on the host instead.
    pub fallback: Option<Instruction>,
}

#[derive(Clone, Copy)]
pub struct Item {
    pub flags: u64,
    /// The stores that fill its places in the arrays.
    pub base: Option<Instruction>,
    pub begin: Option<Instruction>,
    pub mapper: Option<Instruction>,
    /// Only a size that is computed has a store.
    pub size: Option<Instruction>,
    /// Its size, if that is constant.
    pub bytes: Option<u64>,
}

impl Item {
    pub fn parent(self) -> Option<usize> {
        ((self.flags >> MEMBER_OF_SHIFT) as usize).checked_sub(1)
    }
}

/// Flang passes a small value as a pointer, which it reads from where it has stored the value.
#[derive(Clone, Copy)]
pub struct ByValue {
    pub variable: Value,
    pub store: Instruction,
}

impl ByValue {
    pub const BYTES: u64 = 8;

    pub fn behind(argument: Value) -> Option<Self> {
        let slot = argument.made_by(Opcode::Load)?.operand(0);
        let slot = Some(slot).filter(|it| it.name().starts_with(".casted"))?;
        let store = slot.using_instructions().into_iter().find(|it| it.is(&[Opcode::Store]))?;
        Some(Self { variable: store.operand(0).made_by(Opcode::Load)?.operand(0), store })
    }
}

impl Construct {
    pub fn all_of(module: Module) -> Vec<Self> {
        let functions = module.functions().into_iter();
        let entries = functions.filter(|it| it.name().starts_with("__tgt_target_"));
        entries.flat_map(Function::call_sites).filter_map(Self::of).collect()
    }

    fn of(call: Instruction) -> Option<Self> {
        let is_region = call.calls("__tgt_target_kernel");
        // The map types and the names follow each other, among the arguments or in their struct.
        let array = |at: usize| match is_region {
            true => launched_with(call, 32 + 8 * at as i64),
            false => call.arguments().get(6 + at).copied(),
        };
        let [types, names] = [0, 1].map(|at| array(at).and_then(Value::as_variable));
        let [bases, begins, mappers] = [".offload_baseptrs", ".offload_ptrs", ".offload_mappers"]
            .map(|it| array_before(call, it));
        let (sizes, constants) = is_region.then(|| sizes_of(call)).flatten().unwrap_or_default();
        let item = |(flags, at): (Value, i64)| {
            let [base, begin, mapper, size] =
                [bases, begins, mappers, sizes].map(|array| store_to(array?, at));
            let bytes = size.map(|it| it.operand(0)).or(constants.get(at as usize / 8).copied());
            let bytes = bytes.and_then(Value::integer);
            Some(Item { flags: flags.integer()?, base, begin, mapper, size, bytes })
        };
        let flags = types.map(Variable::elements).unwrap_or_default();
        let items = flags.into_iter().zip((0..).step_by(8)).map(item).collect::<Option<_>>()?;
        let fallback = is_region.then(|| fallback_of(call)).flatten();
        Some(Self { call, types, names, items, fallback })
    }

    /// The call that hands a `nowait` construct's task to libomp.
    pub fn submission(&self) -> Option<Instruction> {
        let mut users = task_of(self.call)?.using_instructions().into_iter();
        users.find(|it| it.calls("__kmpc_omp_task") || it.calls("__kmpc_omp_task_with_deps"))
    }

    /// The base addresses that a region is launched with. A task has its own copy of them.
    pub fn launched_bases(&self) -> Option<Value> {
        launched_with(self.call, 8)
    }

    /// With what `set_flags` has changed.
    pub fn flags(&self, item: usize) -> Option<u64> {
        self.types?.elements()[item].integer()
    }

    pub fn set_flags(&self, item: usize, flags: u64) {
        let Some(types) = self.types else { return };
        let mut all = types.elements();
        all[item] = all[item].ty().constant(flags);
        types.set_elements(&all);
    }

    /// Its record `;file;text;line;column;;`, cut around the text.
    pub fn name(&self, item: usize) -> Option<[String; 3]> {
        let record = self.names?.initializer()?.member(item as u64)?.as_variable()?.text()?;
        let mut fields = record.strip_suffix(";;")?.rsplitn(4, ';');
        let (column, line, text, file) =
            (fields.next()?, fields.next()?, fields.next()?, fields.next()?);
        Some([format!("{file};"), text.into(), format!(";{line};{column};;")])
    }

    pub fn quoted_name(&self, item: usize) -> Option<String> {
        self.name(item).filter(|it| it[1] != UNKNOWN).map(|[_, text, _]| format!("`{text}`"))
    }

    /// The items that are a kernel's arguments, each with the parameter that takes it on the host.
    pub fn parameters(&self) -> Vec<(usize, Value)> {
        let body = self.fallback.and_then(Instruction::callee);
        let items = (0..self.items.len()).filter(|&it| self.items[it].flags & TARGET_PARAM != 0);
        // The loop's bounds come first, and have no items.
        items
            .rev()
            .zip(body.map(Function::parameters).unwrap_or_default().into_iter().rev())
            .collect()
    }
}

fn fallback_of(launch: Instruction) -> Option<Instruction> {
    let id = launch.operand(4).name();
    let name = id.strip_prefix('.')?.strip_suffix(".region_id")?;
    let after = launch.block().successors().into_iter().flat_map(|it| it.instructions());
    after.into_iter().find(|it| it.calls(name))
}

/// A region's array of sizes if it computes any, and the constant ones.
fn sizes_of(launch: Instruction) -> Option<(Option<Value>, Vec<Value>)> {
    if let Some(constants) = launched_with(launch, 24)?.as_variable() {
        return Some((None, constants.elements()));
    }
    let array = array_before(launch, ".offload_sizes");
    let users = array.map(Value::using_instructions).unwrap_or_default();
    let mut copies = users.into_iter().filter(|it| it.llvm_intrinsic().is_some());
    let constants = copies.find_map(|it| it.operand(1).as_variable());
    Some((array, constants.map(Variable::elements).unwrap_or_default()))
}

/// The field at this offset in the struct of a launch's arguments.
fn launched_with(launch: Instruction, offset: i64) -> Option<Value> {
    store_to(launch.operand(5), offset).map(|it| it.operand(0))
}

fn store_to(object: Value, offset: i64) -> Option<Instruction> {
    let steps =
        object.using_instructions().into_iter().filter(|it| it.is(&[Opcode::GetElementPtr]));
    let places = steps.filter(|it| it.module().steps_of(**it).constant == offset);
    let is_store = |it: &Instruction| it.is(&[Opcode::Store]) && it.operand(1).base() == object;
    places.flat_map(|it| it.using_instructions()).find(is_store)
}

/// A `nowait` construct is called by a task, and fills its arrays before it makes that.
fn array_before(call: Instruction, prefix: &str) -> Option<Value> {
    let only_predecessor = |it: &Block| match it.predecessors()[..] {
        [only] => Some(only),
        _ => None,
    };
    let in_block = |block: Block| {
        let earlier = block.instructions().into_iter().take_while(|&it| it != call);
        let objects = earlier.filter(|it| it.is(&[Opcode::GetElementPtr])).map(|it| it.base());
        objects.filter(|it| it.name().starts_with(prefix)).last()
    };
    let mut blocks = std::iter::successors(Some(call.block()), only_predecessor);
    blocks.find_map(in_block).or_else(|| array_before(task_of(call)?, prefix))
}

/// The allocation of the task that makes this call.
fn task_of(call: Instruction) -> Option<Instruction> {
    let [proxy] = call.function().call_sites()[..] else { return None };
    let mut users = proxy.function().using_instructions().into_iter();
    users.find(|it| it.calls("__kmpc_omp_target_task_alloc"))
}

/// The type of the descriptor that starts at `address`, if it can be told.
pub fn descriptor_type(address: Value) -> Option<Type> {
    let ty = match address.opcode() {
        Opcode::GetElementPtr => address.indexed_type(),
        Opcode::Alloca => address.as_instruction()?.allocated_type(),
        _ if address.is_constant() => address.as_variable()?.value_type(),
        // A dummy argument's shows in how its fields are reached.
        _ => {
            let mut users = address.using_instructions().into_iter();
            users.find(|it| it.is(&[Opcode::GetElementPtr]))?.indexed_type()
        }
    };
    ty.is_descriptor().then_some(ty)
}
