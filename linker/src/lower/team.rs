//! Builds the group shape, in which a work-group is a team. `device/team.c` has the protocol.

use super::inline::{Bound, inline_only};
use super::objects::{bytes_of, relocate};
use super::regions::{MARK, Region};
use super::resumable::make_resumable;
use crate::Result;
use crate::llvm::{Builder, Linkage, Module, Opcode, Type, Value, ValueKind};
use ompzc_loader::opencl_image::Shape;

/// A target region cut in two. Each part takes the region's arguments and then its resume point.
pub struct Parts {
    name: String,
    /// What thread 0 runs alone.
    sequential: Value,
    /// Runs the outermost parallel region whose number is its last parameter.
    regions: Value,
}

impl Parts {
    /// `whole` has everything inlined into it, except its parallel regions.
    pub fn split(module: Module, whole: Value) -> Self {
        let name = whole.name();
        let parameters = whole.parameters();
        share_locals(module, whole);
        let resume = module.pointer();
        let regions = declare(module, "regions", whole, &[resume, module.integer(32)]);
        let (entry, done) = (regions.append_block(), regions.append_block());
        Builder::at_end(module, done).finish();
        let marks = whole.calls_of(MARK);
        let cases: Vec<_> = marks.iter().map(|_| regions.append_block()).collect();
        let number = regions.parameters()[parameters.len() + 1];
        Builder::at_end(module, entry).switch(number, done, &cases);

        for ((number, mark), case) in (1..).zip(marks).zip(cases) {
            let region = Region::of(mark);
            let (sender, receiver) = (Builder::before(module, mark), Builder::at_end(module, case));
            let pass =
                |&argument: &Value| match parameters.iter().position(|&each| each == argument) {
                    Some(index) => regions.parameters()[index],
                    None => send(&sender, &receiver, argument),
                };
            let arguments: Vec<_> = region.arguments.iter().map(pass).collect();
            region.call_body(&receiver, regions, &arguments);
            receiver.jump(done);
            sender.call_runtime(
                "__ompzc_fork",
                &[sender.long(number), region.wanted, region.threads],
            );
            mark.erase();
        }

        let sequential = declare(module, "sequential", whole, &[resume]);
        let builder = Builder::at_end(module, sequential.append_block());
        builder.call(whole, &sequential.parameters()[..parameters.len()]);
        builder.finish();
        allow_inlining(whole);
        Self { name, sequential, regions }
    }

    pub fn functions(&self) -> [Bound; 2] {
        [self.sequential, self.regions].map(|function| Bound { function, shape: Shape::Group })
    }

    /// The kernel, once both parts have everything inlined. Until it has them inlined in turn, no
    /// pass may run on them: their locals must outlive each call.
    pub fn join(self, module: Module) -> Result<Value> {
        let mut types: Vec<_> = self.sequential.parameters().iter().map(|each| each.ty()).collect();
        types.pop();
        let kernel = module.add_function(&self.name, &types, false);
        let builder = Builder::at_end(module, kernel.append_block());
        builder.call_runtime("__ompzc_run_team", &[]);
        builder.finish();
        inline_only(module)?;
        let steps =
            [("__ompzc_step_sequential", self.sequential), ("__ompzc_step_region", self.regions)];
        for (step, part) in steps {
            make_resumable(module, part, part.parameters()[types.len()])?;
            for call in kernel.calls_of(step) {
                Builder::before(module, call)
                    .call(part, &[kernel.parameters(), call.arguments()].concat());
                call.erase();
            }
            allow_inlining(part);
        }
        Ok(kernel)
    }
}

fn declare(module: Module, name: &str, like: Value, more: &[Type]) -> Value {
    let types: Vec<_> = like.parameters().iter().map(|each| each.ty()).collect();
    module.add_function(name, &[&types, more].concat(), false)
}

fn allow_inlining(function: Value) {
    function.set_linkage(Linkage::Internal);
    function.add_attribute("alwaysinline");
}

/// The sequential part's variables that are still in memory are those that a region may reach.
fn share_locals(module: Module, sequential: Value) {
    for object in
        sequential.instructions().into_iter().filter(|each| each.opcode() == Opcode::Alloca)
    {
        let Some(bytes) = bytes_of(module, object) else { continue };
        let variable = module.add_team_variable(module.integer(8).array(bytes), object.alignment());
        relocate(
            module,
            object,
            Builder::before(module, object).convert(variable, module.pointer()),
        );
    }
}

/// Makes a value of thread 0 known to the threads of a region.
fn send(sender: &Builder, receiver: &Builder, value: Value) -> Value {
    if value.kind() != ValueKind::Instruction {
        return value;
    }
    let slot = sender.module.add_team_variable(value.ty(), 8);
    sender.store(value, slot);
    receiver.load(value.ty(), slot)
}
