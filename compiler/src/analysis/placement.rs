//! Chooses the address space of every object and pointer of a kernel and its callees.
//!
//! OpenCL 1.2 must know each pointer's space. So an object stays in private or local memory only if
//! its address is never stored, made an integer, or merged with one in another space. Any other
//! object moves to the launch's scratch block, where it is global like everything else.
//!
//! Each function is summed up for its callers, from the leaves of the call graph. Then, from the
//! root, it gets an [`Instance`] for each choice of spaces that it is called with.

use super::calls::bottom_up;
use super::pointer_classes::{Class, Classes, Facts, is_address};
use crate::llvm::{Function, Instruction, Opcode, Value};
use crate::refusal::Refusal;
use ompzc_loader::opencl_image::scratch;
use std::collections::{HashMap, HashSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Space {
    Private,
    Local,
    Global,
}

/// The bytes of objects that may stay out of the scratch block.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub private: u64,
    /// `None` where a team is one work-item, so that its variables are private.
    pub local: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Declared(Space),
    /// At an offset in the team's share of the scratch block.
    TeamShare(u64),
    Arena(u64),
}

#[derive(Clone, Copy)]
pub struct Object {
    pub value: Value,
    /// Whole words, for narrow atomics.
    pub bytes: u64,
    pub alignment: u64,
    pub home: Home,
}

/// A function with a space for each of its pointers.
pub struct Instance {
    pub function: Function,
    spaces: HashMap<Value, Space>,
    /// The instance that each call of a definition goes to.
    pub callees: HashMap<Instruction, usize>,
    /// The team variables that it and its callees name.
    pub team_variables: Vec<Value>,
}

impl Instance {
    /// The function itself stands for its result.
    pub fn space_of(&self, pointer: Value) -> Space {
        self.spaces.get(&pointer).copied().unwrap_or(Space::Global)
    }
}

#[derive(Default)]
pub struct Placement {
    /// The root is last, and each follows its callees.
    pub functions: Vec<Function>,
    /// Likewise.
    pub instances: Vec<Instance>,
    pub objects: Vec<Object>,
    pub private_bytes: u64,
    pub team_bytes: u64,
    pub arena_bytes: u64,
}

/// A function's classes, and the pointers that it shares with its callers.
struct Summary {
    classes: Classes,
    /// Its parameters, itself for its result, and the team variables that it reaches.
    interface: Vec<Value>,
}

struct Placer {
    summaries: HashMap<Function, Summary>,
    /// The space that each object would like.
    wishes: HashMap<Value, Space>,
    made: HashMap<(Function, Vec<Space>), usize>,
    instances: Vec<Instance>,
}

impl Placement {
    pub fn of(root: Function, budget: Budget) -> Result<Self, Refusal> {
        let functions = bottom_up(root)?;
        let mut objects = objects_of(&functions, budget)?;
        let wishes = within_budget(&objects, budget);
        let mut placer = Placer {
            summaries: HashMap::new(),
            wishes,
            made: HashMap::new(),
            instances: Vec::new(),
        };
        functions.iter().for_each(|&function| placer.summarise(function, function == root));
        placer.instantiate(root, None);

        let mut placement = Self { functions, instances: placer.instances, ..Self::default() };
        for object in &mut objects {
            placement.house(object)?;
        }
        placement.team_bytes = placement.team_bytes.next_multiple_of(scratch::ALIGNMENT);
        placement.arena_bytes = placement.arena_bytes.next_multiple_of(scratch::ALIGNMENT);
        Ok(Self { objects, ..placement })
    }

    pub fn root(&self) -> &Instance {
        self.instances.last().expect("the root has an instance")
    }

    /// An object has the same space in every instance. Without recursion, one place serves all calls.
    fn house(&mut self, object: &mut Object) -> Result<(), Refusal> {
        let mut spaces = self.instances.iter().filter_map(|it| it.spaces.get(&object.value));
        let space = spaces.next_back().copied().unwrap_or(Space::Global);
        if space != Space::Global {
            self.private_bytes += if space == Space::Private { object.bytes } else { 0 };
            return Ok(());
        }
        if object.alignment > scratch::ALIGNMENT {
            let why = format!("a local variable cannot be aligned to {} bytes", object.alignment);
            return Err(object
                .value
                .as_instruction()
                .into_iter()
                .fold(Refusal::new(why), Refusal::at));
        }
        let is_shared = object.home == Home::Declared(Space::Local);
        let end = if is_shared { &mut self.team_bytes } else { &mut self.arena_bytes };
        let offset = end.next_multiple_of(object.alignment);
        *end = offset + object.bytes;
        object.home = if is_shared { Home::TeamShare(offset) } else { Home::Arena(offset) };
        Ok(())
    }

    /// Whether it follows addresses that this launch did not itself put in memory.
    pub fn follows_stored_pointers(&self) -> bool {
        let instructions: Vec<_> = self.functions.iter().flat_map(|it| it.instructions()).collect();
        let mut classes = Classes::default();
        for &instruction in &instructions {
            classes.visit(*instruction);
            if let Some(callee) = instruction.defined_callee() {
                let pairs = instruction.arguments().into_iter().zip(callee.parameters());
                pairs.for_each(|(argument, parameter)| classes.unite([argument, parameter]));
                classes.note(*instruction, Facts::OPAQUE);
            }
        }
        self.root()
            .function
            .parameters()
            .into_iter()
            .for_each(|it| classes.note(it, Facts::OPAQUE));
        instructions.into_iter().any(|each| {
            let makes_pointer = each.ty().contains(crate::llvm::TypeKind::Pointer);
            let is_made_up = |value: Value| value.opcode() == Opcode::IntToPtr;
            is_made_up(*each)
                || each.operands().into_iter().any(is_made_up)
                || (makes_pointer
                    && each.address().is_some_and(|it| classes.facts_of(it).is_opaque))
        })
    }
}

/// Smallest first, each in the space that it would like.
fn objects_of(functions: &[Function], budget: Budget) -> Result<Vec<Object>, Refusal> {
    let mut classes = Classes::default();
    functions.iter().flat_map(|each| each.instructions()).for_each(|each| classes.visit(*each));
    let describe = |value: Value| {
        let (bytes, alignment, space) = match (value.as_instruction(), value.as_variable()) {
            (Some(local), _) => {
                let why = || Refusal::new("a local variable's size is known too late").at(local);
                (local.allocated_bytes().ok_or_else(why)?, local.alignment(), Space::Private)
            }
            (_, variable) => {
                let variable = variable.expect("an object is an alloca or a variable");
                let space = if budget.local.is_some() { Space::Local } else { Space::Private };
                (variable.bytes(), variable.alignment(), space)
            }
        };
        let (bytes, alignment) = (bytes.max(1).next_multiple_of(4), alignment.max(4));
        Ok(Object { value, bytes, alignment, home: Home::Declared(space) })
    };
    let mut objects = classes.objects.into_iter().map(describe).collect::<Result<Vec<_>, _>>()?;
    objects.sort_by_key(|object| object.bytes);
    Ok(objects)
}

fn within_budget(objects: &[Object], budget: Budget) -> HashMap<Value, Space> {
    let (mut private, mut local) = (0, 0);
    let wish = |object: &Object| {
        let (space, used, limit) = match object.home {
            Home::Declared(Space::Local) => (Space::Local, &mut local, budget.local.unwrap_or(0)),
            _ => (Space::Private, &mut private, budget.private),
        };
        // The budgets leave room for the threads' reduction records.
        if object.value.name() != crate::device_runtime::THREAD_RECORDS {
            *used += object.bytes;
            if *used > limit {
                return (object.value, Space::Global);
            }
        }
        (object.value, space)
    };
    objects.iter().map(wish).collect()
}

/// What stands, in the caller, for each pointer of a callee's interface.
fn actuals(call: Instruction, interface: &[Value]) -> Vec<Value> {
    let arguments = call.arguments();
    let team_variables = interface[arguments.len() + 1..].iter().copied();
    arguments.into_iter().chain([*call]).chain(team_variables).collect()
}

impl Placer {
    fn summarise(&mut self, function: Function, is_root: bool) {
        let mut classes = Classes::default();
        for instruction in function.instructions() {
            // The function is a pointer too, and stands for the result that it returns.
            match instruction.defined_callee() {
                Some(callee) => self.apply(callee, instruction, &mut classes),
                None if instruction.is(&[Opcode::Ret]) => {
                    instruction
                        .operands()
                        .into_iter()
                        .filter(|it| it.is_constant())
                        .for_each(|it| classes.visit(it));
                    classes.unite(instruction.operands().into_iter().chain([*function]));
                }
                None => classes.visit(*instruction),
            }
        }
        let is_own = |object: &Value| is_root || object.as_variable().is_none();
        let (own, shared): (Vec<_>, Vec<_>) = classes.objects.iter().copied().partition(is_own);
        let interface = [function.parameters(), vec![*function], shared].concat();
        let outer = if is_root { &interface[..0] } else { &interface[..] };
        let outer: HashSet<_> = outer.iter().map(|&each| classes.class_of(each)).collect();
        if is_root {
            interface.iter().for_each(|&each| classes.note(each, Facts::GLOBAL));
        }
        // An object that is merged with a caller's pointer must suit every caller.
        let mut wished: HashMap<Class, Space> = HashMap::new();
        for object in own {
            let (class, wish) = (classes.class_of(object), self.wishes[&object]);
            if wish == Space::Global
                || outer.contains(&class)
                || *wished.entry(class).or_insert(wish) != wish
            {
                classes.note(object, Facts::GLOBAL);
            }
        }
        self.summaries.insert(function, Summary { classes, interface });
    }

    /// Gives a caller's pointers the constraints that the callee puts on its own.
    fn apply(&mut self, callee: Function, call: Instruction, classes: &mut Classes) {
        let Summary { classes: inner, interface } = self.summary(callee);
        let mut first_of: HashMap<Class, Value> = HashMap::new();
        for (&formal, actual) in interface.iter().zip(actuals(call, interface)) {
            if actual.is_constant() {
                classes.visit(actual);
            }
            if is_address(actual) {
                classes.unite([*first_of.entry(inner.class_of(formal)).or_insert(actual), actual]);
                classes.note(actual, inner.facts_of(formal));
            }
        }
    }

    fn summary(&mut self, function: Function) -> &mut Summary {
        self.summaries.get_mut(&function).expect("callees are summed up first")
    }

    /// `given` has the caller's space for each pointer of the interface; null fits any.
    fn instantiate(&mut self, function: Function, given: Option<Vec<Option<Space>>>) -> usize {
        let Summary { classes, interface } =
            self.summaries.get_mut(&function).expect("it is summed up");
        let mut of_class: HashMap<Class, Space> = HashMap::new();
        for (&formal, space) in interface.iter().zip(given.iter().flatten()) {
            of_class.extend(space.map(|space| (classes.class_of(formal), space)));
        }
        for object in classes.objects.clone() {
            of_class.entry(classes.class_of(object)).or_insert(self.wishes[&object]);
        }
        let mut space_of = |pointer| match classes.facts_of(pointer).is_global {
            true => Space::Global,
            false => of_class.get(&classes.class_of(pointer)).copied().unwrap_or(Space::Global),
        };
        let key = (function, interface.iter().map(|&each| space_of(each)).collect());
        if let Some(&index) = self.made.get(&key) {
            return index;
        }
        let pointers = self.summaries[&function].classes.pointers();
        let classes = &mut self.summary(function).classes;
        let spaces = (pointers.into_iter())
            .filter_map(|pointer| {
                let space = of_class.get(&classes.class_of(pointer))?;
                Some((
                    pointer,
                    if classes.facts_of(pointer).is_global { Space::Global } else { *space },
                ))
            })
            .collect();
        let team_variables =
            classes.objects.iter().copied().filter(|it| it.is_constant()).collect();
        let mut instance = Instance { function, spaces, callees: HashMap::new(), team_variables };
        for call in function.instructions() {
            let Some(callee) = call.defined_callee() else { continue };
            let actuals = actuals(call, &self.summaries[&callee].interface).into_iter();
            let given =
                actuals.map(|each| is_address(each).then(|| instance.space_of(each))).collect();
            instance.callees.insert(call, self.instantiate(callee, Some(given)));
        }
        self.made.insert(key, self.instances.len());
        self.instances.push(instance);
        self.instances.len() - 1
    }
}
