//! Calls: of the program's functions, of built-ins and of intrinsics. Any other is refused.

use super::common::{Result, amd_only, unsupported};
use super::function::{Printer, context_name};
use super::llvm_intrinsics;
use super::scalar::{Operand, Scalar};
use super::types::leaves;
use crate::analysis::needs::Context;
use crate::analysis::placement::Space;
use crate::builtins::builtin_for;
use crate::intrinsics::Intrinsic;
use crate::llvm::{Function, Instruction};
use crate::refusal::{Refusal, quoted};
use ompzc_loader::opencl_image::{Hidden, LAST_TEAM_FINISHES_MACRO, THREADS_MACRO};

impl Printer<'_> {
    pub(super) fn call(&self, call: Instruction) -> Result<Vec<String>> {
        let Some(callee) = call.callee() else {
            return Err(match call.called().is_some_and(|it| it.to_string().contains(" asm ")) {
                true => Refusal::new("a kernel cannot have inline assembly"),
                false => unknown_target(),
            });
        };
        if let Some(&instance) = self.instance.callees.get(&call) {
            return self.call_of_instance(call, instance);
        }
        if callee.value_type() != call.called_type() {
            return Err(Refusal::new(format!(
                "the call of {} does not match its declaration",
                quoted(&callee.name())
            )));
        }
        if let Some(intrinsic) = Intrinsic::of(*call) {
            return self.intrinsic(call, intrinsic);
        }
        let name = call.llvm_intrinsic().unwrap_or_default();
        match name.split('.').next().unwrap_or_default() {
            _ if llvm_intrinsics::is_hint(&name) => Ok(Vec::new()),
            stem @ ("memcpy" | "memmove" | "memset") => Ok(vec![self.block_operation(call, stem)?]),
            _ => self.assign(call, &self.pure_call(call, callee, &name)?),
        }
    }

    fn call_of_instance(&self, call: Instruction, instance: usize) -> Result<Vec<String>> {
        let own = call.arguments().into_iter().map(|argument| self.wholes(argument));
        let mut arguments = own.collect::<Result<Vec<_>>>()?.concat();
        arguments.extend(Self::implicit_arguments(self.entry, instance));
        let name = self.name_of(instance);
        let text = format!("{name}({})", arguments.join(", "));
        Ok(vec![match &self.wholes(*call)?[..] {
            [] => format!("{text};"),
            [only] => format!("{only} = {text};"),
            several => {
                let fields =
                    several.iter().enumerate().map(|(at, it)| format!(" {it} = result.m{at};"));
                format!("{{ struct {name} result = {text};{} }}", fields.collect::<String>())
            }
        }])
    }

    /// `intrinsic` is empty unless it is one of LLVM's.
    fn pure_call(
        &self,
        call: Instruction,
        callee: Function,
        intrinsic: &str,
    ) -> Result<Vec<String>> {
        let builtin = builtin_for(callee);
        if builtin.is_none() && intrinsic.is_empty() {
            return Err(unknown_function(&callee.name()));
        }
        let first = *call.arguments().first().ok_or_else(|| unsupported(*call))?;
        let lanes =
            (0..first.ty().lanes().unwrap_or(0) as usize).map(|lane| self.lane(first, lane));
        let whole = llvm_intrinsics::reduce_lanes(intrinsic, lanes.collect::<Result<_>>()?);
        if let Some(whole) = whole.or(self.whole_operation(call)?) {
            return Ok(vec![whole]);
        }
        let results = leaves(self.module(), call.ty())?;
        let result = results.first().ok_or_else(|| unsupported(*call))?.scalar;
        let of_lane = |lane| {
            let arguments = call.arguments().into_iter().map(|argument| self.lane(argument, lane));
            let arguments = arguments.collect::<Result<Vec<_>>>()?;
            match builtin {
                Some(name) => Ok(vec![call_builtin(name, &arguments)]),
                None => llvm_intrinsics::on_scalars(intrinsic, &arguments, result)
                    .ok_or_else(|| unsupported(*call)),
            }
        };
        // Each member of the result is a vector.
        let lanes = (0..first.ty().lanes().unwrap_or(1) as usize)
            .map(of_lane)
            .collect::<Result<Vec<_>>>()?;
        let all: Vec<_> =
            (0..lanes[0].len()).flat_map(|at| lanes.iter().map(move |it| it[at].clone())).collect();
        let is_whole = all.len() == results.len();
        let narrowed = results.iter().zip(all).map(|(leaf, text)| leaf.scalar.narrowed(text));
        is_whole.then(|| narrowed.collect()).ok_or_else(|| unsupported(*call))
    }

    fn intrinsic(&self, call: Instruction, intrinsic: Intrinsic) -> Result<Vec<String>> {
        use Intrinsic::*;
        let argument = |index| self.operand(call.operand(index));
        let hidden = |it| context_name(Context::Hidden(it));
        let text = match intrinsic {
            _ if intrinsic.is_for_bounds() => return self.bounds_call(call, intrinsic),
            Barrier => return Ok(self.barrier(call).into_iter().collect()),
            TicketFence => return Ok(vec!["ompzc_fence();".into()]),
            Stop => return Ok(vec![self.return_statement(None)?]),
            GlobalId => format!("get_global_id({})", argument(0)?),
            GlobalSize => "get_global_size(0)".into(),
            GroupId => "get_group_id(0)".into(),
            LocalId => "get_local_id(0)".into(),
            LocalSize => "get_local_size(0)".into(),
            IsLeader => "get_local_id(0) == 0".into(),
            Teams => hidden(Hidden::Teams),
            Extent => hidden(Hidden::Extent(
                call.operand(0).integer().ok_or_else(|| unsupported(*call))? as u8,
            )),
            LoopedThreads => hidden(Hidden::Threads),
            Threads => THREADS_MACRO.into(),
            Lanes => "OMPZC_LANES".into(),
            LastTeamFinishes => LAST_TEAM_FINISHES_MACRO.into(),
            ShuffleDown => format!("ompzc_shuffle_down({}, {})", argument(0)?, argument(1)?),
            Scratch | Report => hidden(Hidden::Scratch),
            Heap => format!("globals + {}", self.layout.table.bytes),
            Clock => "ompzc_clock()".into(),
            ArenaBytes => hidden(Hidden::ArenaBytes),
            ThreadRecord => format!("arena + {}", self.entry.placement.arena_bytes),
            Stack => format!("arena + {}", self.entry.stack_at()),
            StackBytes => format!("arena_bytes - {}", self.entry.stack_at()),
            TeamRecords => {
                format!("scratch + {}", self.plan.scratch.unwrap_or_default().team_records_at())
            }
            _ => return Err(unknown_target()),
        };
        self.assign(call, &[text])
    }

    fn barrier(&self, call: Instruction) -> Option<String> {
        let flag = |space: &Space| {
            if *space == Space::Local { "CLK_LOCAL_MEM_FENCE" } else { "CLK_GLOBAL_MEM_FENCE" }
        };
        let spaces =
            self.entry.fences.get(&call).map_or(&[Space::Local, Space::Global][..], Vec::as_slice);
        if spaces.is_empty() {
            let is_last = !call.next().is_some_and(|it| Intrinsic::Barrier.is(*it));
            return (is_last && self.entry.has_barriers()).then(|| "ompzc_spare_barrier();".into());
        }
        Some(format!("barrier({});", spaces.iter().map(flag).collect::<Vec<_>>().join(" | ")))
    }
}

fn call_builtin(name: &str, arguments: &[Operand]) -> String {
    let text = |each: &Operand| match each.scalar {
        Scalar::Integer(_) => each.scalar.signed(&each.text),
        _ => each.clone().widened().text,
    };
    format!("{name}({})", arguments.iter().map(text).collect::<Vec<_>>().join(", "))
}

fn unknown_target() -> Refusal {
    Refusal::new("ompzc cannot tell which function this statement calls")
}

fn unknown_function(name: &str) -> Refusal {
    let quoted = quoted(name);
    Refusal::new(match name {
        "printf" => "this `printf` needs a literal format that matches its arguments, \
                     without `%n`, `%L`, `%ls` or numbered arguments"
            .into(),
        _ if name.starts_with("__ompzc_") || name.starts_with("ompzc.") => return unknown_target(),
        "__kmpc_task_allow_completion_event" => {
            "a kernel's task cannot have a `detach` clause".into()
        }
        _ if name.starts_with("__kmpc_") || name.starts_with("__tgt_") => {
            "kernels cannot have this OpenMP construct, or one of its clauses".into()
        }
        _ if name.starts_with("__cxa_guard_") => {
            "a kernel cannot initialise a function's static variable at run time".into()
        }
        _ if name.starts_with("__cxa_") || name == "__dynamic_cast" => {
            "kernels have no exceptions and no run-time type information".into()
        }
        _ if name.starts_with("__ockl_") => return amd_only(name),
        _ if name.starts_with("__ocml_") => {
            let stem = name["__ocml_".len()..].rsplit_once('_').map_or(name, |it| it.0);
            format!("kernels do not have the maths function `{stem}`")
        }
        _ if name.starts_with("_FortranAio") => {
            "of Fortran's input and output, kernels have only `print *` of scalars".into()
        }
        _ if name.starts_with("_FortranA") => {
            format!(
                "kernels do not have the routine `{}` of flang's library",
                &name["_FortranA".len()..]
            )
        }
        _ if name.starts_with("omp_") => format!("the device runtime does not have {quoted}"),
        _ => format!("{quoted} is not defined for the device"),
    })
}
