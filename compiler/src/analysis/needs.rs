//! What a kernel needs from its launch and from the device.

use super::placement::{Home, Instance, Placement, Space};
use crate::intrinsics::Intrinsic;
use crate::llvm::{Instruction, Opcode, TypeKind, Value, ValueKind};
use ompzc_loader::opencl_image::Hidden;
use std::collections::BTreeSet;

/// A value that a kernel works out once, and passes to each function that uses it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Context {
    Hidden(Hidden),
    /// The team's share of the scratch block.
    TeamShare,
    Arena,
    /// The work-item's record of its bounds checks.
    Checks,
}

#[derive(Default)]
pub struct Needs {
    /// For each instance, with those of its callees.
    pub contexts: Vec<BTreeSet<Context>>,
    pub extensions: BTreeSet<&'static str>,
    pub reports: bool,
    pub has_stack: bool,
    pub fences: bool,
    pub stops: bool,
    pub reads_clock: bool,
    pub has_vectors: bool,
    /// It checks accesses through global pointers of which it knows only the value.
    pub looks_up_spans: bool,
    /// The largest reduction records.
    pub thread_record_bytes: u64,
    pub team_record_bytes: u64,
}

impl Needs {
    pub fn of(placement: &Placement) -> Self {
        let mut needs = Self::default();
        for instance in &placement.instances {
            let mut contexts = BTreeSet::new();
            for instruction in instance.function.instructions() {
                needs.note(instance, instruction, &mut contexts);
            }
            instance.callees.values().for_each(|&callee| contexts.extend(&needs.contexts[callee]));
            for object in &placement.objects {
                let is_own = match object.value.as_instruction() {
                    Some(local) => local.function() == instance.function,
                    None => instance.team_variables.contains(&object.value),
                };
                contexts.extend(match object.home {
                    Home::TeamShare(_) if is_own => Some(Context::TeamShare),
                    Home::Arena(_) if is_own => Some(Context::Arena),
                    _ => None,
                });
            }
            needs.contexts.push(contexts);
        }
        needs
    }

    pub fn root_contexts(&self) -> &BTreeSet<Context> {
        self.contexts.last().expect("the root has an instance")
    }

    fn note(
        &mut self,
        instance: &Instance,
        instruction: Instruction,
        contexts: &mut BTreeSet<Context>,
    ) {
        let operands = instruction.operands();
        if operands.iter().chain([&*instruction]).any(|each| each.ty().contains(TypeKind::Double)) {
            self.extensions.insert("cl_khr_fp64");
        }
        if operands.iter().copied().any(names_global) {
            contexts.insert(Context::Hidden(Hidden::Globals));
        }
        self.has_vectors |= instruction.ty().lanes().is_some();
        self.fences |= instruction.is(&[Opcode::Fence]);
        if let Some(address) = instruction.address().filter(|_| instruction.is_atomic()) {
            let space = instance.space_of(address);
            self.fences |= instruction.is_fenced() && space == Space::Global;
            let updated =
                operands.iter().rev().find(|&&each| each != address).map(|each| each.ty());
            if space != Space::Private
                && updated.is_some_and(|ty| instruction.module().size_of(ty) == 8)
            {
                self.extensions.insert("cl_khr_int64_base_atomics");
            }
        }
        if let Some(intrinsic) = Intrinsic::of(*instruction) {
            self.looks_up_spans |= intrinsic == Intrinsic::SpanAround
                && instance.space_of(operands[0]) == Space::Global;
            contexts.extend(self.note_intrinsic(intrinsic, operands[0].integer().unwrap_or(0)));
        }
    }

    /// `argument` is the first, which is a constant where it matters.
    fn note_intrinsic(&mut self, intrinsic: Intrinsic, argument: u64) -> Option<Context> {
        self.reports |= intrinsic == Intrinsic::Report;
        self.stops |= intrinsic == Intrinsic::Stop;
        self.reads_clock |= intrinsic == Intrinsic::Clock;
        self.has_stack |= intrinsic == Intrinsic::Stack;
        Some(Context::Hidden(match intrinsic {
            Intrinsic::Heap => Hidden::Globals,
            Intrinsic::Teams => Hidden::Teams,
            Intrinsic::LoopedThreads => Hidden::Threads,
            Intrinsic::Extent => Hidden::Extent(argument as u8),
            Intrinsic::Scratch | Intrinsic::Report => Hidden::Scratch,
            Intrinsic::StackBytes | Intrinsic::ArenaBytes => Hidden::ArenaBytes,
            Intrinsic::TeamRecords => {
                self.team_record_bytes = self.team_record_bytes.max(argument);
                Hidden::Scratch
            }
            Intrinsic::ThreadRecord => {
                self.thread_record_bytes = self.thread_record_bytes.max(argument);
                return Some(Context::Arena);
            }
            Intrinsic::Stack => return Some(Context::Arena),
            other => return other.is_for_bounds().then_some(Context::Checks),
        }))
    }
}

/// Whether it is a constant that has the address of one of the image's variables in it.
fn names_global(value: Value) -> bool {
    match value.kind() {
        ValueKind::Variable => value.as_variable().is_some_and(|variable| !variable.is_per_team()),
        ValueKind::Expression | ValueKind::Literal => {
            value.operands().into_iter().any(names_global)
        }
        _ => false,
    }
}
