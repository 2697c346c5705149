//! Worksharing and `distribute` loops, from clang's calls and loops to a body and a trip count.
//!
//! This needs clang's variables still in memory. Clang has normalised each loop to run from 0 in
//! steps of one.

use super::collapse::Collapse;
use super::scaffolding::{Scaffolding, is_end};
use super::{fused, reductions};
use crate::analysis::flow::Flow;
use crate::constructs::{ANY_CHUNK, Loop, ONE_BLOCK, Schedule, Sharing};
use crate::frontend::outline::{Outlined, Region};
use crate::llvm::{Block, Builder, Instruction, LoopHints, Module, Opcode, Value};
use crate::{Refusal, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Distribute,
    Static,
    Dispatch,
}

const STARTS: [(&str, Kind); 3] = [
    ("__kmpc_distribute_static_init_", Kind::Distribute),
    ("__kmpc_for_static_init_", Kind::Static),
    ("__kmpc_dispatch_init_", Kind::Dispatch),
];
/// The types of the index, and whether each is signed.
const SUFFIXES: [(&str, bool); 4] = [("4", true), ("4u", false), ("8", true), ("8u", false)];

/// The call that starts a loop.
struct Start {
    call: Instruction,
    kind: Kind,
    is_signed: bool,
}

pub fn rewrite(module: Module) -> Result<()> {
    let mut starts = Vec::new();
    for ((prefix, kind), (suffix, is_signed)) in
        STARTS.iter().flat_map(|&it| SUFFIXES.map(|end| (it, end)))
    {
        let calls = module.calls_of(&format!("{prefix}{suffix}"));
        starts.extend(calls.into_iter().map(|call| Start { call, kind, is_signed }));
    }
    starts
        .iter()
        .try_for_each(|start| start.rewrite().map_err(|refusal| refusal.at(start.call)))?;
    starts.iter().for_each(|start| start.call.erase());
    for call in module.definitions().into_iter().flat_map(|function| function.instructions()) {
        if is_end(call)
            || call.callee().is_some_and(|it| it.name().starts_with("__kmpc_dispatch_fini_"))
        {
            call.erase();
        }
    }
    super::objects::erase_lifetime_markers(module);
    module.erase_unreachable_blocks();
    module.run_passes("globaldce")
}

/// Reads libomp's number for a schedule. Also says whether the loop is `ordered`.
fn schedule_of(number: Value, chunk: Value) -> std::result::Result<(Schedule, bool), Refusal> {
    const MONOTONICITY_BITS: u64 = 3 << 29;
    const ORDERED: std::ops::RangeInclusive<u64> = 65..=70;
    let number = number.integer().unwrap_or(0) & !MONOTONICITY_BITS;
    let is_ordered = ORDERED.contains(&number);
    let schedule = match if is_ordered { number - 32 } else { number } {
        // static with a chunk, dynamic, runtime, auto, and runtime with the simd modifier
        33 | 35 | 37 | 38 | 47 if chunk.integer() == Some(1) => Schedule::Cyclic,
        33 | 35 | 37 | 38 | 47 => Schedule::Chunks,
        34 => Schedule::Blocks,
        36 | 46 => Schedule::Guided,
        45 => Schedule::Balanced,
        _ => return Err(unknown_schedule(number)),
    };
    Ok((schedule, is_ordered))
}

fn unknown_form() -> Refusal {
    Refusal::new("this loop has a form that ompzc does not know")
}

fn unknown_schedule(number: u64) -> Refusal {
    Refusal::new(format!("this loop has a schedule that ompzc does not know (number {number})"))
}

impl Start {
    fn rewrite(&self) -> std::result::Result<(), Refusal> {
        let parts =
            Scaffolding::of(self.call, self.kind != Kind::Dispatch).ok_or_else(unknown_form)?;
        // From here on the start's block ends with it, and the end's block starts with that.
        Block::split_before(parts.end);
        let head = Block::split_before(self.call.next().expect("a call is no terminator"));
        let flow = Flow::of(head.function());
        let body = Region::dominated_by(parts.header.successors()[0], &flow);
        let builder = Builder::before(self.call);
        let (has_last, next) =
            if self.kind == Kind::Distribute && body.inputs().contains(&parts.lower) {
                (self.pass_to_region(&parts, &body, &builder)?, parts.header.successors()[0])
            } else {
                (self.outline(&parts, body, &flow, &builder)?, parts.end.block())
            };
        builder.store(has_last, parts.has_last);
        parts.header.reopen().unreachable();
        head.reopen().jump(next);
        Ok(())
    }

    fn chunk(&self) -> Value {
        *self.call.arguments().last().expect("a loop's start has arguments")
    }

    fn count(&self, last: Value, builder: &Builder) -> Value {
        let last = widen(builder, last, self.is_signed);
        builder.binary(Opcode::Add, last, builder.long(1))
    }

    /// The first and last iterations that clang proposes.
    fn bounds(&self, parts: &Scaffolding, builder: &Builder) -> [Value; 2] {
        match self.kind {
            Kind::Dispatch => [3, 4].map(|index| self.call.operand(index)),
            _ => [parts.lower, parts.upper].map(|each| builder.load(self.chunk().ty(), each)),
        }
    }

    fn team_chunk(&self, builder: &Builder) -> std::result::Result<Value, Refusal> {
        const CHUNKED: u64 = 91;
        const UNCHUNKED: u64 = 92;
        let is_default = (self.chunk().without(&[Opcode::SExt, Opcode::ZExt]))
            .calls("__kmpc_get_hardware_num_threads_in_block");
        Ok(match self.call.operand(2).integer().unwrap_or(0) {
            CHUNKED if is_default => builder.long(ANY_CHUNK as u64),
            CHUNKED => {
                builder.call_runtime("__ompzc_team_chunk", &[widen(builder, self.chunk(), true)])
            }
            UNCHUNKED => builder.long(ONE_BLOCK as u64),
            other => return Err(unknown_schedule(other)),
        })
    }

    /// The `distribute` half of a combined construct starts a region for each of its chunks, and
    /// passes it their bounds. Now it starts one, for the whole loop, and passes the team's chunk in
    /// place of the lower bound.
    fn pass_to_region(
        &self,
        parts: &Scaffolding,
        body: &Region,
        builder: &Builder,
    ) -> std::result::Result<Value, Refusal> {
        let count = self.count(self.bounds(parts, builder)[1], builder);
        let team_chunk = self.team_chunk(builder)?;
        builder.store(builder.convert(team_chunk, self.chunk().ty()), parts.lower);
        for &block in
            body.blocks().iter().filter(|block| block.successors().contains(&parts.header))
        {
            block.redirect(parts.header, parts.end.block());
            block.terminator().clear_loop_hints();
        }
        Ok(builder.call_runtime("__ompzc_team_has_last", &[count, team_chunk]))
    }

    /// Does for a [`fused`] loop what [`Self::pass_to_region`] does for other combined ones.
    fn tell_teams_of_last(&self) -> std::result::Result<(), Refusal> {
        for preamble in fused::preambles(self.call.function()).ok_or_else(unknown_form)? {
            let builder = Builder::after(preamble.denial);
            let arguments = [self.count(preamble.last, &builder), builder.long(ANY_CHUNK as u64)];
            let has_last = builder.call_runtime("__ompzc_team_has_last", &arguments);
            builder.store(has_last, preamble.denial.operand(1));
        }
        Ok(())
    }

    fn outline(
        &self,
        parts: &Scaffolding,
        body: Region,
        flow: &Flow,
        builder: &Builder,
    ) -> std::result::Result<Value, Refusal> {
        let [first, last] = self.bounds(parts, builder);
        let (sharing, team_chunk, (schedule, is_ordered)) = match self.kind {
            Kind::Distribute => {
                (Sharing::Teams, self.team_chunk(builder)?, (Schedule::Cyclic, false))
            }
            Kind::Static if self.call.operand(2).integer() == Some(fused::SCHEDULE) => {
                self.tell_teams_of_last()?;
                (Sharing::Both, builder.long(ANY_CHUNK as u64), (Schedule::Cyclic, false))
            }
            _ => {
                let is_combined = is_set_at_run_time(parts.lower);
                let sharing = if is_combined { Sharing::Both } else { Sharing::Threads };
                (
                    sharing,
                    widen(builder, first, true),
                    schedule_of(self.call.operand(2), self.chunk())?,
                )
            }
        };
        let (hints, collapse) = (self.hints(parts, &body), Collapse::find(&body, parts.index));
        let (depth, [plane, width]) = (collapse.depth(), collapse.strides(builder));
        let Outlined { body, mut captures } = self.make_body(parts, body, collapse, flow, builder);
        captures.splice(0..0, [plane, width]);
        let (count, chunk) = (self.count(last, builder), widen(builder, self.chunk(), true));
        let it = Loop {
            sharing,
            count,
            plane,
            width,
            depth,
            team_chunk,
            schedule,
            chunk,
            is_ordered,
            is_narrow: last.ty().bits() == Some(32),
            body,
            captures,
        };
        let marker = it.insert(builder);
        marker.set_loop_hints(&hints);
        Ok(*marker)
    }

    /// A reduction gives a loop the permission to reorder sums that `simd` would.
    fn hints(&self, parts: &Scaffolding, body: &Region) -> LoopHints {
        let latch = body.blocks().iter().find(|block| block.successors().contains(&parts.header));
        let hints = latch.map(|latch| latch.terminator().loop_hints()).unwrap_or_default();
        match reductions::occur_in(self.call.function()) {
            true => hints.vectorised(self.call.module()),
            false => hints,
        }
    }

    /// The body's first two captures are the plane and the width, which the caller adds.
    fn make_body(
        &self,
        parts: &Scaffolding,
        body: Region,
        collapse: Collapse,
        flow: &Flow,
        builder: &Builder,
    ) -> Outlined {
        let scaffolding = [parts.index, parts.lower, parts.upper, parts.stride];
        let mut own = body.temporaries(flow);
        own.retain(|each| !scaffolding.contains(each));
        own.splice(0..0, scaffolding);
        // Those of a moved variable would be left naming the caller's.
        for marker in body.instructions() {
            if marker.llvm_intrinsic().is_some_and(|name| name.starts_with("lifetime.")) {
                marker.erase();
            }
        }
        body.capture_by_value(builder);
        let name = format!("{}_loop", builder.function.name());
        let (outlined, locals) = body.outline(&name, &[builder.module.integer(64); 5], &own);
        let [z, y, x, plane, width, ..] = outlined.body.parameters()[..] else { unreachable!() };
        let inside = Builder::before(outlined.body.entry().terminator());
        let plane_start = inside.binary(Opcode::Mul, z, plane);
        let row_start =
            inside.binary(Opcode::Add, plane_start, inside.binary(Opcode::Mul, y, width));
        let number =
            if collapse.depth() == 0 { x } else { inside.binary(Opcode::Add, row_start, x) };
        let index = inside.convert(number, self.chunk().ty());
        if let Some(narrowed) = index.made_by(Opcode::Trunc).filter(|_| self.is_signed) {
            narrowed.set_no_signed_wrap();
        }
        inside.store(index, locals[0]);
        collapse.substitute([z, y, x], plane_start);
        outlined
    }
}

fn widen(builder: &Builder, value: Value, is_signed: bool) -> Value {
    let long = builder.module.integer(64);
    match is_signed && value.ty() != long {
        true => builder.cast(Opcode::SExt, value, long),
        false => builder.convert(value, long),
    }
}

/// Only the `for` half of a combined construct gets its lower bound from a parameter.
fn is_set_at_run_time(lower: Value) -> bool {
    let from_parameter = |value: Value| {
        let load = value.without(&[Opcode::Trunc]).made_by(Opcode::Load);
        let stores = load.map(|load| load.operand(0).using_instructions()).unwrap_or_default();
        stores.iter().any(|each| {
            each.is(&[Opcode::Store]) && each.function().parameters().contains(&each.operand(0))
        })
    };
    lower
        .using_instructions()
        .iter()
        .any(|user| user.is(&[Opcode::Store]) && from_parameter(user.operand(0)))
}
