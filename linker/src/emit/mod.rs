//! Prints a lowered function as OpenCL C 1.2.
//!
//! Each value is a variable for each scalar in it, each instruction a statement, and each branch a
//! `goto`. Integers are unsigned and zero above their width. Pointers are to `uchar`.

mod arithmetic;
mod atomics;
mod builtins;
mod calls;
mod control;
mod conversions;
mod memory;
mod placement;
mod scalar;
mod signature;
mod values;
mod vectors;

pub use builtins::is_pure_builtin;

use crate::globals::Layout;
use crate::llvm::{Block, Module, Opcode, Value};
use crate::{Refusal, lower};
use ompzc_loader::opencl_image::{Kernel, Parameter, Shape, Variant, scratch};
use placement::Placement;
use std::collections::{BTreeSet, HashMap};
use vectors::Vector;

pub const PRELUDE: &str = include_str!("prelude.cl");

type Result<T> = std::result::Result<T, Refusal>;

pub fn kernel(module: Module, layout: &Layout, kernel: &lower::Kernel) -> Result<Kernel> {
    let mut variants = Vec::new();
    for lowered in &kernel.variants {
        let variant = variant(module, layout, lowered)?;
        // No scratch block has room for an arena for every iteration.
        let has_arenas = variant.scratch.is_some_and(|needs| needs.has_shares());
        if !(variant.shape == Shape::Flat && has_arenas) {
            variants.push(variant);
        }
    }
    let kind =
        |each: Value| if each.ty().is_pointer() { Parameter::Pointer } else { Parameter::Scalar };
    let parameters = kernel.variants[0].function.parameters().into_iter().map(kind).collect();
    Ok(Kernel { name: kernel.name.clone(), parameters, parallelism: kernel.parallelism, variants })
}

pub fn variant(module: Module, layout: &Layout, lowered: &lower::Variant) -> Result<Variant> {
    Emitter::new(module, layout, lowered)?.emit(lowered)
}

struct Emitter<'a> {
    module: Module,
    layout: &'a Layout,
    function: Value,
    shape: Shape,
    placement: Placement,
    labels: HashMap<Block, usize>,
    /// The variables that hold each value.
    names: HashMap<Value, Vec<String>>,
    /// The lane that stands for a vector, while an instruction is emitted a lane at a time.
    lane: Option<usize>,
    declarations: String,
    statements: String,
    uses: Uses,
}

/// What the statements so far need from the kernel's parameters and from the device.
#[derive(Default)]
struct Uses {
    globals: bool,
    stored_pointers: bool,
    scratch: bool,
    reports: bool,
    stack: bool,
    /// The largest reduction record.
    record_bytes: u64,
    extensions: BTreeSet<&'static str>,
}

impl<'a> Emitter<'a> {
    fn new(module: Module, layout: &'a Layout, variant: &lower::Variant) -> Result<Self> {
        Ok(Self {
            module,
            layout,
            function: variant.function,
            shape: variant.shape,
            placement: Placement::of(module, variant.function, variant.shape)?,
            labels: HashMap::new(),
            names: HashMap::new(),
            lane: None,
            declarations: String::new(),
            statements: String::new(),
            uses: Uses::default(),
        })
    }

    fn emit(mut self, lowered: &lower::Variant) -> Result<Variant> {
        self.blocks()?;
        let needs = scratch::Needs {
            team_bytes: self.placement.team_bytes,
            arena_bytes: self.placement.arena_bytes + self.uses.record_bytes,
            grows: self.uses.stack,
            reports: self.uses.reports,
            ..Default::default()
        };
        let scratch = (self.uses.scratch || needs.has_shares()).then_some(needs);
        Ok(Variant {
            shape: self.shape,
            source: self.source(scratch),
            extents: lowered.extents.clone(),
            extensions: self.uses.extensions.iter().map(|&name| name.into()).collect(),
            has_loops: self.loop_count() > 0,
            has_vectors: self
                .function
                .instructions()
                .iter()
                .any(|each| Vector::of(each.ty()).is_some()),
            uses_globals: self.uses.globals,
            stored_pointers: self.uses.stored_pointers,
            scratch,
            ..Default::default()
        })
    }

    fn statement(&mut self, text: impl AsRef<str>) {
        self.statements.extend(["  ", text.as_ref(), "\n"]);
    }

    fn instruction(&mut self, instruction: Value) -> Result<()> {
        let results = match instruction.opcode() {
            Opcode::Alloca => return Ok(()),
            Opcode::Phi => self.next_values(instruction)?,
            Opcode::Ret | Opcode::Unreachable | Opcode::Br => {
                return self.terminator(instruction);
            }
            Opcode::Fence => {
                self.statement("ompzc_fence();");
                return Ok(());
            }
            Opcode::AtomicRmw | Opcode::CmpXchg => return self.atomic(instruction),
            Opcode::Load | Opcode::Store if instruction.is_atomic() => {
                return self.atomic(instruction);
            }
            Opcode::Store => return self.store(instruction),
            Opcode::Load => self.load(instruction)?,
            Opcode::Call => self.lanewise(instruction, Self::call)?,
            _ => self.expression(instruction)?,
        };
        self.assign(instruction, &results)
    }

    fn assign(&mut self, instruction: Value, results: &[String]) -> Result<()> {
        let results = match Vector::of(instruction.ty()) {
            Some(vector) if results.len() > 1 => &[vector.of_lanes(results)],
            _ => results,
        };
        for (name, result) in self.wholes(instruction)?.iter().zip(results) {
            self.statement(format!("{name} = {result};"));
        }
        Ok(())
    }
}

fn unsupported(value: Value) -> Refusal {
    Refusal::new(format!("OpenCL C has nothing that does `{value}`"))
}
