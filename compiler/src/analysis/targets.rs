//! The functions that a call through a pointer may go to.

use crate::builtins::builtin_for;
use crate::constructs::Construct;
use crate::llvm::{Function, Instruction, Opcode, Value, ValueKind, Variable};
use std::collections::HashSet;

#[derive(Default)]
pub struct Targets {
    pub functions: Vec<Function>,
    /// The pointer was followed back to these functions, and can have no other value.
    pub is_exact: bool,
    /// The loads that may fetch an object's virtual table for the call.
    pub table_loads: Vec<Instruction>,
    seen: HashSet<Value>,
}

/// Whether a function that it is given goes to a construct or to the device runtime, as a body.
pub fn is_callback(user: Instruction, runtime: &HashSet<String>) -> bool {
    let is_runtimes =
        |callee: Function| runtime.contains(&callee.name()) && callee.name() != "__ompzc_translate";
    Construct::of(user).is_some() || user.callee().is_some_and(is_runtimes)
}

/// Whether the program itself takes its address. The names of clang's helpers start with a dot.
pub fn is_stored(function: Function, runtime: &HashSet<String>) -> bool {
    let is_as_value = |user: Value| {
        user.as_instruction().is_none_or(|user| {
            !is_callback(user, runtime)
                && (user.callee() != Some(function) || user.arguments().contains(&function))
        })
    };
    !function.name().starts_with('.') && function.users().into_iter().any(is_as_value)
}

fn is_virtual_table(variable: Variable) -> bool {
    ["_ZTV", "_ZTC"].iter().any(|prefix| variable.name().starts_with(prefix))
}

/// Whether it is mentioned anywhere but in virtual tables and as a callee.
fn is_outside_tables(value: Value) -> bool {
    value.users().into_iter().any(|user| match (user.as_variable(), user.as_instruction()) {
        (Some(variable), _) => !is_virtual_table(variable),
        (_, Some(call)) if call.called() == Some(value) => call.arguments().contains(&value),
        (_, Some(_)) => true,
        _ => is_outside_tables(user),
    })
}

/// The offsets in a virtual table that objects point to.
fn address_points(table: Variable, address: Value, offset: i64) -> Vec<i64> {
    let within = |user: Value| match (user.kind(), user.opcode()) {
        (ValueKind::Expression, Opcode::AddrSpaceCast) => address_points(table, user, offset),
        (_, Opcode::GetElementPtr) => vec![offset + table.module().steps_of(user).constant],
        _ => Vec::new(),
    };
    address.users().into_iter().flat_map(within).collect()
}

/// A table is a struct of arrays of pointers.
fn entries(table: Variable) -> Vec<Value> {
    let members =
        |all: Value| (0..all.ty().member_count().unwrap_or(0)).filter_map(move |at| all.member(at));
    table.initializer().into_iter().flat_map(members).flat_map(members).collect()
}

impl Targets {
    /// `stored` has the functions whose addresses the program takes.
    pub fn of(call: Instruction, stored: &[Function]) -> Self {
        let mut found = Self { is_exact: true, ..Self::default() };
        found.follow(call.called().expect("it is a call"), call.function());
        if !found.is_exact {
            found.functions.extend(stored.iter().filter(|it| is_outside_tables(***it)));
            // One that the device lacks may be there only to fill a table.
            found.functions.retain(|&it| it.is_defined() || builtin_for(it).is_some());
            found.functions.retain(|it| it.value_type() == call.called_type());
        }
        let mut seen = HashSet::new();
        found.functions.retain(|&each| seen.insert(each));
        found
    }

    fn follow(&mut self, pointer: Value, within: Function) {
        let pointer = pointer.without_space_casts();
        if !self.seen.insert(pointer) {
            return;
        }
        let parameter = within.parameters().iter().position(|&each| each == pointer);
        let has_known_callers = !within.is_exported() && !within.is_address_taken();
        match (pointer.as_function(), parameter, pointer.opcode()) {
            (Some(function), ..) => self.functions.push(function),
            (_, Some(index), _) if has_known_callers => {
                for call in within.call_sites() {
                    call.arguments()
                        .get(index)
                        .into_iter()
                        .for_each(|&it| self.follow(it, call.function()));
                }
            }
            (.., Opcode::Phi) => {
                pointer.operands().into_iter().for_each(|it| self.follow(it, within))
            }
            (.., Opcode::Select) => {
                [1, 2].into_iter().for_each(|it| self.follow(pointer.operand(it), within))
            }
            (.., Opcode::Load) => self.follow_load(pointer.operand(0), within),
            _ => self.is_exact = false,
        }
    }

    /// A virtual call loads a table's address, and then the function from a slot of it.
    fn follow_load(&mut self, address: Value, within: Function) {
        const SLOT_BYTES: i64 = 8;
        self.is_exact = false;
        let module = within.module();
        let (mut base, mut slot) = (address.without_space_casts(), Some(0));
        while base.opcode() == Opcode::GetElementPtr {
            let steps = module.steps_of(base);
            slot = slot.filter(|_| steps.variable.is_empty()).map(|it| it + steps.constant);
            base = base.operand(0).without_space_casts();
        }
        // The optimiser has seen the table's address being stored, or else it is loaded.
        let load = base.made_by(Opcode::Load);
        if load.is_none() && !base.as_variable().is_some_and(is_virtual_table) {
            slot = None;
        }
        self.table_loads.extend(load);
        for table in module.variables().into_iter().filter(|&it| is_virtual_table(it)) {
            let points = if base == *table { vec![0] } else { address_points(table, *table, 0) };
            let is_wanted =
                |at: i64| slot.is_none_or(|slot| points.contains(&(at * SLOT_BYTES - slot)));
            let wanted = (0..).zip(entries(table)).filter(|&(at, _)| is_wanted(at));
            self.functions
                .extend(wanted.filter_map(|(_, it)| it.without_space_casts().as_function()));
        }
    }
}
