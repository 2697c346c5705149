//! The group shape. `device/state_machine.c` has the protocol.

use super::resumable::make_resumable;
use super::spmd::share_with_team;
use super::state::Parts;
use super::{Lowering, inline};
use crate::Result;
use crate::constructs::Parallel;
use crate::intrinsics::Intrinsic;
use crate::llvm::{Builder, Function, Linkage, Opcode, Type, Value};
use ompzc_loader::opencl_image::Shape;

/// The entry has everything inlined that leads to a parallel region.
pub fn split(lowering: &mut Lowering) -> Result<()> {
    for draft in lowering.drafts.iter_mut().filter(|_| lowering.target.shape == Shape::Group) {
        let (whole, module) = (draft.entry, lowering.module);
        // The variables that are still in memory are those that a region may reach.
        let objects = whole.instructions().into_iter().filter(|each| each.is(&[Opcode::Alloca]));
        objects.for_each(share_with_team);
        let (pointer, number) = (module.pointer(), module.integer(32));
        let regions = declare("regions", whole, &[pointer, pointer, number, number]);
        write_regions(whole, regions);

        let sequential = declare("sequential", whole, &[pointer, pointer]);
        let builder = Builder::at_end(sequential.append_block());
        builder.call(whole, &sequential.parameters()[..whole.parameters().len()]);
        builder.finish();
        whole.set_name(&format!("{}_whole", draft.name));
        draft.entry = module.add_function(&draft.name, module.void(), &whole.parameter_types());
        let builder = Builder::at_end(draft.entry.append_block());
        builder.call_runtime("__ompzc_run_team", &[]);
        builder.finish();
        dissolve(whole);
        draft.parts = Some(Parts { sequential, regions });
    }
    Ok(())
}

fn write_regions(whole: Function, regions: Function) {
    let (parameters, own) = (whole.parameters(), regions.parameters());
    let [.., number, threads] = own[..] else { unreachable!() };
    let (entry, done) = (regions.append_block(), regions.append_block());
    Builder::at_end(done).finish();
    let markers = whole.calls_of(Parallel::MARKER);
    let cases: Vec<_> = markers.iter().map(|_| regions.append_block()).collect();
    let builder = Builder::at_end(entry);
    builder.call_runtime("__ompzc_join_region", &[threads]);
    builder.switch(number, done, &cases);
    for ((number, marker), case) in (1..).zip(markers).zip(cases) {
        let Some(region) = Parallel::of(marker) else { continue };
        let (sender, receiver) = (Builder::before(marker), Builder::at_end(case));
        let pass = |&capture: &Value| match parameters.iter().position(|&each| each == capture) {
            Some(index) => own[index],
            None => send(&sender, &receiver, capture),
        };
        receiver.call(region.body, &region.captures.iter().map(pass).collect::<Vec<_>>());
        receiver.jump(done);
        sender.call_runtime("__ompzc_fork", &[sender.long(number), region.wanted, region.threads]);
        marker.erase();
    }
}

/// No pass may run on a part between its becoming resumable and its inlining: its locals must
/// outlive each call. So this does both.
pub fn join(lowering: &mut Lowering) -> Result<()> {
    for draft in &mut lowering.drafts {
        let Some(Parts { sequential, regions }) = draft.parts.take() else { continue };
        let arguments = draft.entry.parameters();
        for (step, part) in
            [(Intrinsic::StepSequential, sequential), (Intrinsic::StepRegion, regions)]
        {
            let [resume, reason, ..] = part.parameters()[arguments.len()..] else { unreachable!() };
            make_resumable(part, resume, reason)?;
            for call in step.calls_in(draft.entry) {
                Builder::before(call).call(part, &[arguments.clone(), call.arguments()].concat());
                call.erase();
            }
            dissolve(part);
        }
    }
    inline::forced_only(lowering.module)
}

fn declare(name: &str, like: Function, more: &[Type]) -> Function {
    let types = [&like.parameter_types(), more].concat();
    like.module().add_function(&format!("{}_{name}", like.name()), like.module().void(), &types)
}

fn dissolve(function: Function) {
    function.set_linkage(Linkage::Internal);
    function.force_inlining();
}

/// Makes a value of thread 0 known to the threads of a region.
fn send(sender: &Builder, receiver: &Builder, value: Value) -> Value {
    if value.is_constant() {
        return value;
    }
    let slot = sender.module.add_team_variable(value.ty(), 8);
    sender.store(value, *slot);
    receiver.load(value.ty(), *slot)
}
