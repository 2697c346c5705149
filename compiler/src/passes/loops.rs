//! Loops: what may be changed about their schedules, and their lowering to the device runtime.

use super::callbacks::callback;
use super::{Lowering, Program};
use crate::Result;
use crate::analysis::calls::functions_mentioned_by;
use crate::constructs::{ANY_CHUNK, Loop, Schedule, Sharing};
use crate::intrinsics::Intrinsic;
use crate::llvm::{Builder, Instruction};

/// Where a program cannot tell who runs which iteration, each device gets the schedule that suits it.
pub fn free_schedules(program: &mut Program) -> Result<()> {
    // Kernels may share a function that has a loop, so all of them must agree.
    let mut verdicts: Vec<(Instruction, bool)> = Vec::new();
    for (kernel, (_, survey)) in program.roots().into_iter().zip(&mut program.kernels) {
        survey.parallelism.any_teams = survey.suits_any_teams(kernel);
        survey.parallelism.requests_threads &= !survey.parallelism.any_teams;
        for marker in
            functions_mentioned_by(kernel).into_iter().flat_map(|it| it.calls_of(Loop::MARKER))
        {
            let is_free = Loop::of(marker).is_some_and(|it| match it.sharing {
                // Two static loops must give a team the same iterations.
                Sharing::Teams => {
                    !survey.parallelism.observes_teams && survey.distribute_loops == 1
                }
                Sharing::Both => survey.parallelism.any_teams,
                Sharing::Threads => false,
            });
            match verdicts.iter_mut().find(|(known, _)| *known == marker) {
                Some((_, verdict)) => *verdict &= is_free,
                None => verdicts.push((marker, is_free)),
            }
        }
    }
    for (marker, _) in verdicts.into_iter().filter(|&(_, is_free)| is_free) {
        let Some(mut it) = Loop::of(marker) else { continue };
        match it.sharing {
            Sharing::Teams => it.team_chunk = it.team_chunk.ty().constant(ANY_CHUNK as u64),
            _ => it.schedule = Schedule::Cyclic,
        }
        it.supersede(marker);
    }
    Ok(())
}

pub fn lower(lowering: &mut Lowering) -> Result<()> {
    let markers = lowering.module.calls_of(Loop::MARKER).into_iter();
    markers.for_each(|marker| lower_one(marker, lowering.target.is_for_cpu));
    Ok(())
}

pub fn lower_one(marker: Instruction, keeps_hints: bool) {
    let Some(it) = Loop::of(marker) else { return };
    let (builder, module) = (Builder::before(marker), marker.module());
    let (function, context) = callback(&builder, it.body, &it.captures);
    if keeps_hints {
        let note = module.variadic_function(Intrinsic::NoteLoop.symbol(), module.void());
        let x = function.parameters()[Loop::COORDINATES];
        Builder::at_entry(function).call(note, &[x]).set_loop_hints(&marker.loop_hints());
    }
    let arguments = [&it.description(&builder)[..], &[*function, context]].concat();
    marker.replace(builder.call_runtime("__ompzc_run_loop", &arguments));
}
