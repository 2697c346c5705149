//! Gives a kernel the address and the bounds of an array, in place of its descriptor.
//!
//! Flang passes the descriptor's address. That costs three small copies at each launch, and makes the
//! kernel follow a stored pointer, which plain buffers and most imports cannot serve.

use crate::constructs::{Construct, Loop, Parallel};
use crate::llvm::{Builder, Function, Instruction, Opcode, Value};
use ompzc_loader::opencl_image::Unpacked;
use std::collections::{BTreeSet, HashSet};

const WORD: u64 = 8;
/// Flang copies descriptors with this form, and nothing else.
const COPY: &str = "llvm.memcpy.p0.p0.i32";

pub fn unpack(mut root: Function) -> Vec<Unpacked> {
    let mut all = Vec::new();
    for (parameter, ty) in root.parameter_types().into_iter().enumerate() {
        let pointer = Some(root.parameters()[parameter]).filter(|_| ty.is_pointer());
        let Some(words) = pointer.and_then(Words::read_through) else { continue };
        let old = root;
        root = words.pass_to(old, parameter);
        old.delete();
        all.push(Unpacked { parameter, offsets: words.offsets });
    }
    all
}

/// What a region reads of a descriptor, besides the address in its first word.
struct Words {
    offsets: Vec<u64>,
    bytes: u64,
}

#[derive(Default)]
struct Reads {
    offsets: BTreeSet<u64>,
    may_be_any: bool,
    /// Known once the pointer has been used as a descriptor's.
    bytes: Option<u64>,
    /// The end of what is known to be reached. A derived type may start with a descriptor and go on.
    end: u64,
    seen: HashSet<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Descriptor,
    Within(Option<u64>),
}

impl Place {
    fn offset(self) -> Option<u64> {
        if let Self::Within(offset) = self { offset } else { Some(0) }
    }
}

impl Reads {
    /// `None` if the memory may be written or its address kept. `copy` is the call that fills it.
    fn follow(&mut self, pointer: Value, place: Place, copy: Option<Instruction>) -> Option<()> {
        if !self.seen.insert(pointer) {
            // A function that is called again may be given another part.
            self.may_be_any |= place != Place::Descriptor;
            return Some(());
        }
        let module = pointer.using_instructions().first().map(|it| it.module());
        let offset = place.offset();
        for user in pointer.using_instructions().into_iter().filter(|&it| Some(it) != copy) {
            match user.opcode() {
                Opcode::AddrSpaceCast => self.follow(*user, place, copy)?,
                Opcode::GetElementPtr => {
                    let (ty, steps) = (user.indexed_type(), module?.steps_of(*user));
                    if place == Place::Descriptor && ty.is_descriptor() {
                        self.bytes = self.bytes.max(Some(module?.size_of(ty)));
                    } else if place == Place::Descriptor && !steps.variable.is_empty() {
                        return None;
                    }
                    let start = offset.and_then(|it| it.checked_add_signed(steps.constant));
                    self.end = self.end.max(start.map_or(0, |it| it + 1));
                    let offset = start.filter(|_| steps.variable.is_empty());
                    self.follow(*user, Place::Within(offset), copy)?;
                }
                Opcode::Load => self.note(offset, module?.size_of(user.ty())),
                Opcode::Store => {
                    for load in reloads(user, pointer)? {
                        self.follow(*load, place, copy)?;
                    }
                }
                Opcode::Call if user.llvm_intrinsic().is_some() => {
                    self.copy(user, pointer, place)?
                }
                Opcode::Call => {
                    let receivers = bindings(user)?.into_iter().filter(|it| it.0 == pointer);
                    for (_, parameter) in receivers {
                        self.follow(parameter, place, copy)?;
                    }
                }
                _ => return None,
            }
        }
        Some(())
    }

    fn copy(&mut self, call: Instruction, source: Value, place: Place) -> Option<()> {
        let is_copy = call.llvm_intrinsic()?.starts_with("mem") && call.operand(1) == source;
        let bytes = is_copy.then(|| call.operand(2).integer())??;
        (call.operand(0) != source).then_some(())?;
        let is_whole = place == Place::Descriptor && call.calls(COPY);
        if is_whole {
            self.bytes = self.bytes.max(Some(bytes));
        }
        self.end = self.end.max(place.offset().unwrap_or(0) + bytes);
        let temporary = call.operand(0).without_space_casts().made_by(Opcode::Alloca);
        let temporary = temporary.filter(|_| is_whole);
        self.may_be_any |=
            temporary.and_then(|it| self.follow(*it, Place::Descriptor, Some(call))).is_none();
        Some(())
    }

    fn note(&mut self, offset: Option<u64>, bytes: u64) {
        match offset {
            Some(at) => self.offsets.extend((at / WORD * WORD..at + bytes).step_by(WORD as usize)),
            None => self.may_be_any = true,
        }
    }
}

/// The loads that read `pointer` back, if `store` saves it in a variable that holds nothing else.
fn reloads(store: Instruction, pointer: Value) -> Option<Vec<Instruction>> {
    let slot = Some(store.operand(1)).filter(|_| store.operand(0) == pointer)?;
    let object = slot.without_space_casts().made_by(Opcode::Alloca)?;
    let mut loads = slot.using_instructions();
    loads.retain(|&it| it != store);
    let is_load = |it: &Instruction| it.is(&[Opcode::Load]) && it.ty() == pointer.ty();
    ((*object == slot || object.users().len() == 1) && loads.iter().all(is_load)).then_some(loads)
}

/// Each value that a call or a construct passes on, with the parameter that takes it.
fn bindings(call: Instruction) -> Option<Vec<(Value, Value)>> {
    if let Some(construct) = Construct::of(call) {
        return Some(construct.bindings());
    }
    let callee = call.defined_callee().filter(|it| !it.is_variadic())?;
    Some(call.arguments().into_iter().zip(callee.parameters()).collect())
}

/// The function that only this call runs, if it is part of the region's own code.
fn body_of(call: Instruction) -> Option<Function> {
    match Construct::of(call) {
        Some(Construct::Parallel(it)) => Some(it.body),
        Some(Construct::Loop(it)) => Some(it.body),
        _ => call.defined_callee().filter(|it| {
            it.name().starts_with("__omp_offloading_") && it.using_instructions() == [call]
        }),
    }
}

impl Words {
    fn read_through(pointer: Value) -> Option<Self> {
        let mut reads = Reads::default();
        reads.follow(pointer, Place::Descriptor, None)?;
        let bytes = reads.bytes.filter(|&it| reads.end <= it)?;
        let all = (WORD..bytes).step_by(WORD as usize);
        let offsets = all.filter(|it| reads.may_be_any || reads.offsets.contains(it)).collect();
        Some(Self { offsets, bytes })
    }

    /// Returns the code of `old` with the words as its last parameters. Nothing writes the descriptor,
    /// so each function can put a copy of its own together, which is then promoted to registers.
    fn pass_to(&self, old: Function, parameter: usize) -> Function {
        let (module, mut types) = (old.module(), old.parameter_types());
        let own = types.len();
        types.resize(own + self.offsets.len(), module.integer(64));
        let new = old.redeclared(&types);
        if old.has_attribute("alwaysinline") {
            new.force_inlining();
        }
        let parameters = new.parameters();
        let (address, words) = (parameters[parameter], &parameters[own..]);
        let top = Builder::at_entry(new);
        let copy = top.local(module.integer(8).array(self.bytes), WORD);
        top.store(module.integer(8).array(self.bytes).zero(), copy);
        top.store(address, copy);
        for (&offset, &word) in self.offsets.iter().zip(words) {
            top.store(word, top.offset(copy, offset));
        }

        let descriptor = old.parameters()[parameter];
        for store in
            descriptor.using_instructions().into_iter().filter(|it| it.is(&[Opcode::Store]))
        {
            reloads(store, descriptor).into_iter().flatten().for_each(|it| it.replace(descriptor));
            store.erase();
        }
        while let Some(call) =
            descriptor.using_instructions().into_iter().find(|&it| body_of(it).is_some())
        {
            self.forward(call, descriptor, address, words);
        }
        descriptor.replace_uses(copy);
        old.parameters().into_iter().zip(parameters).for_each(|(old, new)| old.replace_uses(new));
        new
    }

    /// Replaces one of the call's uses of `descriptor`.
    fn forward(&self, call: Instruction, descriptor: Value, address: Value, words: &[Value]) {
        let old = body_of(call).expect("the caller has checked");
        let mut arguments = call.arguments();
        let from_end = arguments.iter().rev().take_while(|&&it| it != descriptor).count() + 1;
        let (at, parameter) = (arguments.len() - from_end, old.parameters().len() - from_end);
        let body = self.pass_to(old, parameter);
        call.set_operand(at, address);
        arguments[at] = address;
        let longer = |captures: &[Value]| [captures, words].concat();
        if let Some(it) = Loop::of(call) {
            Loop { body, captures: longer(&it.captures), ..it }.supersede(call);
        } else {
            let builder = Builder::before(call);
            match Parallel::of(call) {
                Some(it) => {
                    Parallel { body, captures: longer(&it.captures), ..it }.insert(&builder)
                }
                None => builder.call(body, &longer(&arguments)),
            };
            call.erase();
        }
        old.delete();
    }
}
