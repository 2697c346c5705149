//! What a region does with one of its variables, in its inner constructs and this file's functions too.

use crate::llvm::{Instruction, Opcode, Value};

#[derive(Clone, Copy)]
pub struct Use {
    pub user: Instruction,
    /// The variable's address as `user` has it, or that of a part.
    pub address: Value,
    /// Where that part starts in the variable, with each subscript that is not constant at its least.
    pub offset: i64,
}

impl Use {
    /// It only puts the address in a descriptor that nothing reads.
    pub fn is_idle(self) -> bool {
        let is_stored = self.user.is(&[Opcode::Store]) && self.user.operand(0) == self.address;
        is_stored && is_never_read(self.user.operand(1), &[])
    }
}

/// Of a local variable, and of its copies other than those in `seen`.
fn is_never_read(variable: Value, seen: &[Value]) -> bool {
    let is_no_read = |user: Instruction| match user.opcode() {
        Opcode::Store => user.operand(0) != variable,
        _ if user.callee().is_some_and(|it| it.name().starts_with("llvm.memcpy")) => {
            let (copy, seen) = (user.operand(0), [seen, &[variable]].concat());
            seen.contains(&copy) || is_never_read(copy, &seen)
        }
        _ => false,
    };
    variable.opcode() == Opcode::Alloca && variable.using_instructions().into_iter().all(is_no_read)
}

/// Leaves out the instructions that only pass the address on.
pub fn uses_of(variable: Value) -> Vec<Use> {
    let (mut addresses, mut uses, mut at) = (vec![(variable, 0)], Vec::new(), 0);
    while let Some(&(address, offset)) = addresses.get(at) {
        for user in address.using_instructions() {
            let Some(mut next) = handed_on(user, address) else {
                uses.push(Use { user, address, offset });
                continue;
            };
            next.retain(|it| addresses.iter().all(|seen| seen.0 != *it));
            let step = user.made_by(Opcode::GetElementPtr).map(|_| user.module().steps_of(*user));
            let offset = offset + step.map_or(0, |it| it.constant);
            addresses.extend(next.into_iter().map(|it| (it, offset)));
        }
        at += 1;
    }
    uses
}

/// The values that hold `address` after `user`, if that does no more than pass it on.
fn handed_on(user: Instruction, address: Value) -> Option<Vec<Value>> {
    match user.opcode() {
        Opcode::GetElementPtr | Opcode::InsertValue | Opcode::Phi => Some(vec![*user]),
        Opcode::ExtractValue => Some(Vec::from_iter(user.ty().is_pointer().then_some(*user))),
        Opcode::Store if user.operand(0) == address => captured(user),
        _ => {
            let pairs = user.defined_callee()?.parameters().into_iter().zip(user.arguments());
            Some(pairs.filter(|it| it.1 == address).map(|it| it.0).collect())
        }
    }
}

/// The loads of a field of the struct in which an inner construct gets its variables.
fn captured(store: Instruction) -> Option<Vec<Value>> {
    let offset = |field: Value| store.module().steps_of(field).constant;
    let field = *store.operand(1).made_by(Opcode::GetElementPtr)?;
    let operands = field.base().using_instructions().into_iter().flat_map(|it| it.operands());
    let body =
        operands.filter_map(Value::as_function).find(|it| it.name().contains("..omp_par"))?;
    let fields = body.parameters().pop()?.using_instructions().into_iter();
    let same = fields.filter(|it| it.is(&[Opcode::GetElementPtr]) && offset(**it) == offset(field));
    Some(same.flat_map(|it| it.users()).collect())
}
