//! Finds the span of each pointer: the memory that belongs to what it was derived from.
//!
//! An address alone would not do, since one past the end of a mapping may be the start of the next.

use super::state::Numbering;
use crate::analysis::pointer_classes::{is_address, is_object};
use crate::intrinsics::Intrinsic;
use crate::llvm::{Builder, Function, Instruction, Module, Opcode, Type, Value, ValueKind};
use std::collections::{HashMap, HashSet};

/// A span's start and size, and for the report the value and the origin of the pointer's source.
pub fn span_type(module: Module) -> Type {
    module.structure(&[module.integer(64); 4])
}

pub fn call(builder: &Builder, intrinsic: Intrinsic, arguments: &[Value]) -> Instruction {
    let module = builder.module;
    let is_test = matches!(intrinsic, Intrinsic::Check | Intrinsic::HasFaulted);
    let result = if is_test { module.integer(1) } else { span_type(module) };
    builder.call(module.variadic_function(intrinsic.symbol(), result), arguments)
}

/// The spans of one function, which are made as they are asked for.
pub struct Spans<'a> {
    function: Function,
    pub numbering: &'a mut Numbering,
    known: HashMap<Value, Value>,
}

impl<'a> Spans<'a> {
    pub fn new(function: Function, numbering: &'a mut Numbering) -> Self {
        Self { function, numbering, known: HashMap::new() }
    }

    pub fn of(&mut self, pointer: Value) -> Value {
        let pointer = match sources(pointer)[..] {
            [only] => only,
            _ => derived_from(pointer),
        };
        if let Some(&span) = self.known.get(&pointer) {
            return span;
        }
        let span = match pointer.as_instruction() {
            Some(phi) if phi.is(&[Opcode::Phi]) => self.of_phi(phi),
            Some(choice) if choice.is(&[Opcode::Select]) => {
                let [yes, no] = [1, 2].map(|at| self.of(choice.operand(at)));
                Builder::before(choice).select(choice.operand(0), yes, no)
            }
            _ => self.of_source(pointer),
        };
        self.known.insert(pointer, span);
        span
    }

    fn of_phi(&mut self, phi: Instruction) -> Value {
        let (block, ty) = (phi.block(), span_type(phi.module()));
        let edges = block.predecessors().into_iter().flat_map(|from| {
            from.successors().into_iter().filter(|&to| to == block).map(move |_| (ty.zero(), from))
        });
        let edges: Vec<_> = edges.collect();
        let span = Builder::before(phi).phi(ty, &edges);
        // A loop leads back here.
        self.known.insert(*phi, span);
        let own = span.as_instruction().expect("a phi is not folded");
        for (index, &(_, from)) in edges.iter().enumerate() {
            let incoming = phi.incoming(from).expect("a phi has a value for each predecessor");
            own.set_operand(index, self.of(incoming));
        }
        span
    }

    fn of_source(&mut self, source: Value) -> Value {
        let builder = source
            .as_instruction()
            .map_or_else(|| Builder::at_entry(self.function), Builder::after);
        let place = self.function.parameters().iter().position(|&it| it == source);
        *match (place, source.as_variable()) {
            _ if !is_address(source) => return span_type(builder.module).zero(),
            _ if is_own(source) => call(&builder, Intrinsic::OpenSpan, &[]),
            (Some(place), _) => {
                call(&builder, Intrinsic::SpanOfParameter, &[source, builder.long(place as u64)])
            }
            (_, Some(variable)) => {
                let number = self.numbering.variable(variable.name(), variable.bytes());
                let [bytes, number] = [variable.bytes(), number].map(|it| builder.long(it));
                call(&builder, Intrinsic::SpanOfVariable, &[source, bytes, number])
            }
            _ => call(&builder, Intrinsic::SpanAround, &[source]),
        }
    }
}

/// Whether it can lead only to the kernel's own objects.
pub fn stays_own(pointer: Value) -> bool {
    sources(pointer).into_iter().all(is_own)
}

fn is_own(source: Value) -> bool {
    is_object(source) || Intrinsic::of(source).is_some()
}

/// Looks through offsets and casts.
fn derived_from(pointer: Value) -> Value {
    let intrinsic = pointer.as_instruction().and_then(Instruction::llvm_intrinsic);
    let is_derived = match pointer.opcode() {
        // An offset from null is how LLVM may make an address of an integer.
        Opcode::GetElementPtr => pointer.operand(0).kind() != ValueKind::Literal,
        Opcode::AddrSpaceCast | Opcode::Freeze => true,
        _ => intrinsic.is_some() && pointer.operand(0).ty().is_pointer(),
    };
    if is_derived { derived_from(pointer.operand(0)) } else { pointer }
}

/// All that it may have been derived from, along any path.
fn sources(pointer: Value) -> Vec<Value> {
    let (mut found, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![pointer]);
    while let Some(next) = pending.pop().map(derived_from) {
        match next.opcode() {
            _ if !seen.insert(next) => {}
            Opcode::Phi => pending.extend(next.operands()),
            Opcode::Select => pending.extend(&next.operands()[1..]),
            _ => found.push(next),
        }
    }
    found
}
