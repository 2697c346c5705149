//! Functions and variables.

use super::api::{self, Ref};
use super::module::run_passes;
use super::support::{attribute_kind, chain};
use super::{Block, Instruction, Module, Type, Unrolling, Value};
use super::{Function, Linkage, Variable};
use crate::Result;

/// The attribute index that stands for the function itself.
pub(super) const FUNCTION_INDEX: u32 = u32::MAX;
const AMDGPU_KERNEL_CONVENTION: u32 = 91;

macro_rules! global_methods {
    () => {
        pub fn module(self) -> Module {
            Module(api::GetGlobalParent(self.raw()))
        }

        pub fn is_defined(self) -> bool {
            api::IsDeclaration(self.raw()) == 0
        }

        /// Whether it has a name outside its module.
        pub fn is_exported(self) -> bool {
            const PRIVATE: u32 = 9;
            ![Linkage::Internal as u32, PRIVATE].contains(&api::GetLinkage(self.raw()))
        }

        pub fn set_linkage(self, linkage: Linkage) {
            api::SetComdat(self.raw(), Ref::NULL);
            api::SetVisibility(self.raw(), 0);
            api::SetLinkage(self.raw(), linkage as u32);
        }

        pub fn value_type(self) -> Type {
            Type(api::GlobalGetValueType(self.raw()))
        }
    };
}

impl Variable {
    /// amdgcn's address space for memory that a work-group shares.
    pub(super) const TEAM_SPACE: u32 = 3;

    global_methods!();

    /// Whether each team has its own.
    pub fn is_per_team(self) -> bool {
        self.ty().address_space() == Some(Self::TEAM_SPACE)
    }

    pub fn bytes(self) -> u64 {
        self.module().size_of(self.value_type())
    }

    pub fn alignment(self) -> u64 {
        self.module().alignment_of(self.value_type()).max(api::GetAlignment(self.raw()).into())
    }

    pub fn initializer(self) -> Option<Value> {
        api::GetInitializer(self.raw()).present().map(Value)
    }

    pub fn set_initializer(self, constant: Value) {
        api::SetInitializer(self.raw(), constant.0);
    }

    pub fn is_read_only(self) -> bool {
        api::IsGlobalConstant(self.raw()) != 0
    }

    pub fn delete(self) {
        api::DeleteGlobal(self.raw());
    }
}

impl Function {
    global_methods!();

    pub fn is_kernel(self) -> bool {
        api::GetFunctionCallConv(self.raw()) == AMDGPU_KERNEL_CONVENTION
    }

    pub fn make_callable(self) {
        api::SetFunctionCallConv(self.raw(), 0);
    }

    pub fn is_variadic(self) -> bool {
        api::IsFunctionVarArg(self.value_type().0) != 0
    }

    pub fn is_llvm_intrinsic(self) -> bool {
        self.name().starts_with("llvm.")
    }

    pub fn result_type(self) -> Type {
        Type(api::GetReturnType(self.value_type().0))
    }

    pub fn parameters(self) -> Vec<Value> {
        (0..api::CountParams(self.raw())).map(|at| Value(api::GetParam(self.raw(), at))).collect()
    }

    pub fn parameter_types(self) -> Vec<Type> {
        self.parameters().into_iter().map(Value::ty).collect()
    }

    pub fn blocks(self) -> Vec<Block> {
        chain(api::GetFirstBasicBlock(self.raw()), api::GetNextBasicBlock).map(Block).collect()
    }

    pub fn entry(self) -> Block {
        Block(api::GetFirstBasicBlock(self.raw()).present().expect("a definition has a block"))
    }

    pub fn append_block(self) -> Block {
        Block(api::AppendBasicBlockInContext(self.context(), self.raw(), c"".as_ptr()))
    }

    /// Moves its code to a new function that takes one more parameter. It stays as a declaration, in
    /// case its address is in use.
    pub fn with_parameter(self, ty: Type) -> Function {
        let types = [self.parameter_types(), vec![ty]].concat();
        let new = self.module().add_function(&self.name(), self.result_type(), &types);
        new.set_linkage(Linkage::Internal);
        let attributes = ["noinline", "cold", "convergent", "nounwind"].into_iter();
        attributes.filter(|it| self.has_attribute(it)).for_each(|it| new.add_attribute(it));
        self.blocks().into_iter().for_each(|block| new.adopt(block));
        self.set_linkage(Linkage::External);
        self.parameters()
            .into_iter()
            .zip(new.parameters())
            .for_each(|(old, new)| old.replace_uses(new));
        new
    }

    /// Moves its code and its name to a new function with other parameters. The caller must replace
    /// the old ones, and then delete it.
    pub fn redeclared(self, types: &[Type]) -> Function {
        let (name, new) = (self.name(), self.module().add_function("", self.result_type(), types));
        self.set_name("");
        new.set_name(&name);
        api::SetLinkage(new.raw(), api::GetLinkage(self.raw()));
        api::SetFunctionCallConv(new.raw(), api::GetFunctionCallConv(self.raw()));
        self.blocks().into_iter().for_each(|block| new.adopt(block));
        new
    }

    pub fn delete(self) {
        api::DeleteFunction(self.raw());
    }

    /// Moves a block here from another function.
    pub fn adopt(self, block: Block) {
        api::RemoveBasicBlockFromParent(block.0);
        api::AppendExistingBasicBlock(self.raw(), block.0);
    }

    pub fn instructions(self) -> Vec<Instruction> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    /// Its calls of the named function, in order.
    pub fn calls_of(self, name: &str) -> Vec<Instruction> {
        let Some(callee) = self.module().function(name) else { return Vec::new() };
        self.instructions().into_iter().filter(|each| each.callee() == Some(callee)).collect()
    }

    /// The direct calls of it.
    pub fn call_sites(self) -> Vec<Instruction> {
        let users = self.using_instructions().into_iter();
        users.filter(|user| user.callee() == Some(self)).collect()
    }

    /// Whether it is used for anything but direct calls.
    pub fn is_address_taken(self) -> bool {
        let only_calls =
            |user: Instruction| user.callee() == Some(self) && !user.arguments().contains(&self);
        self.users().into_iter().any(|user| !user.as_instruction().is_some_and(only_calls))
    }

    pub fn has_attribute(self, name: &str) -> bool {
        self.has_attribute_at(FUNCTION_INDEX, name)
    }

    pub fn has_parameter_attribute(self, name: &str) -> bool {
        (1..=api::CountParams(self.raw())).any(|index| self.has_attribute_at(index, name))
    }

    fn has_attribute_at(self, index: u32, name: &str) -> bool {
        api::GetEnumAttributeAtIndex(self.raw(), index, attribute_kind(name)).present().is_some()
    }

    /// An attribute that has a value gets 0, which for `memory` means `none`.
    pub fn add_attribute(self, name: &str) {
        let attribute = api::CreateEnumAttribute(self.context(), attribute_kind(name), 0);
        api::AddAttributeAtIndex(self.raw(), FUNCTION_INDEX, attribute);
    }

    /// From its call sites too.
    pub fn remove_attribute(self, name: &str) {
        let (text, len) = (name.as_ptr().cast(), name.len() as u32);
        match attribute_kind(name) {
            0 => api::RemoveStringAttributeAtIndex(self.raw(), FUNCTION_INDEX, text, len),
            kind => {
                api::RemoveEnumAttributeAtIndex(self.raw(), FUNCTION_INDEX, kind);
                for call in self.call_sites() {
                    api::RemoveCallSiteEnumAttribute(call.raw(), FUNCTION_INDEX, kind);
                }
            }
        }
    }

    /// Withdraws its promises about its result, such as that it is never poison.
    pub fn forget_result(self) {
        const RESULT_INDEX: u32 = 0;
        for kind in ["noundef", "dereferenceable", "dereferenceable_or_null"].map(attribute_kind) {
            api::RemoveEnumAttributeAtIndex(self.raw(), RESULT_INDEX, kind);
            for call in self.call_sites() {
                api::RemoveCallSiteEnumAttribute(call.raw(), RESULT_INDEX, kind);
            }
        }
    }

    /// Withdraws its promises about how much memory its pointer parameters lead to.
    pub fn forget_parameter_sizes(self) {
        let calls = self.call_sites();
        for kind in ["dereferenceable", "dereferenceable_or_null"].map(attribute_kind) {
            for index in 1..=api::CountParams(self.raw()) {
                api::RemoveEnumAttributeAtIndex(self.raw(), index, kind);
                calls.iter().for_each(|it| api::RemoveCallSiteEnumAttribute(it.raw(), index, kind));
            }
        }
    }

    pub fn force_inlining(self) {
        self.remove_attribute("noinline");
        self.add_attribute("alwaysinline");
    }

    /// Its instructions keep their lines, and may then move to other functions.
    pub fn forget_subprogram(self) {
        const DEBUG_KIND: u32 = 0;
        api::GlobalEraseMetadata(self.raw(), DEBUG_KIND);
    }

    pub fn run_passes(self, passes: &str) -> Result<()> {
        if let Some(run) = api::RunPassesOnFunction() {
            return run_passes(run, self.raw(), passes, Unrolling::WhenAsked);
        }
        // LLVM 19 runs passes only on a whole module, but they skip the functions marked so.
        let mut others = self.module().definitions();
        others.retain(|&each| each != self && !each.has_attribute("optnone"));
        others.iter().for_each(|each| each.add_attribute("optnone"));
        let outcome = self.module().run_passes(&format!("function({passes})"));
        others.iter().for_each(|each| each.remove_attribute("optnone"));
        outcome
    }
}
