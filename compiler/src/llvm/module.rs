//! Modules, their data layout, and running LLVM's passes.

use super::api::{self, Ref};
use super::support::{c_string, chain, copy_text, take_message};
use super::{Function, Module, Type, TypeKind, Value, Variable};
use crate::{Error, Result};
use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::path::Path;

const OPTIONS: [&CStr; 3] = [
    // About 200 instructions. A call costs more on a device than on the host, and stops vectorising.
    c"-inline-threshold=1000",
    // It is meant for LLVM's own runtime, and its address space casts stop the vectoriser.
    c"-openmp-opt-disable",
    // The upgrade would end the process at broken code, which `parse` explains instead.
    c"-disable-auto-upgrade-debug-info",
];

thread_local! {
    static ERRORS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Keeps errors, which would otherwise end the process. Warnings concern passes that we turn off.
extern "C" fn collect_error(diagnostic: Ref, _data: Ref) {
    const SEVERITY_ERROR: u32 = 0;
    if api::GetDiagInfoSeverity(diagnostic) == SEVERITY_ERROR {
        let text = take_message(api::GetDiagInfoDescription(diagnostic));
        ERRORS.with_borrow_mut(|errors| errors.push(text));
    }
}

#[derive(Clone, Copy)]
pub struct Context(Ref);

impl Context {
    pub fn load(library: &Path) -> Result<Self> {
        api::load(library, &OPTIONS)
            .map_err(|cause| Error::Library { path: library.into(), cause })?;
        let raw = api::ContextCreate();
        api::ContextSetDiagnosticHandler(raw, collect_error, Ref::NULL);
        Ok(Self(raw))
    }

    /// LLVM's major version.
    pub fn version(self) -> u32 {
        api::version()
    }

    pub fn parse(self, name: &str, bitcode: &[u8]) -> Result<Module> {
        let (data, label) = (bitcode.as_ptr().cast(), c_string(name));
        let copy =
            || api::CreateMemoryBufferWithMemoryRangeCopy(data, bitcode.len(), label.as_ptr());
        let (buffer, mut raw) = (copy(), Ref::NULL);
        let failed = api::ParseBitcodeInContext2(self.0, buffer, &mut raw) != 0;
        api::DisposeMemoryBuffer(buffer);
        let why = match failed {
            true => ERRORS.take().join("; "),
            false => {
                match Module(raw).verify().and_then(|_| Module(raw).without_lines().verify()) {
                    Some(why) => why.lines().next().unwrap_or_default().into(),
                    None => return Ok(Module(raw)),
                }
            }
        };
        // This reads the functions' names and not their code. It keeps the buffer.
        let outline =
            (api::GetBitcodeModuleInContext2(self.0, copy(), &mut raw) == 0).then_some(Module(raw));
        let mut len = 0;
        let source = |it: Module| copy_text(api::GetSourceFileName(it.0, &mut len), len);
        let functions = outline.iter().flat_map(|it| it.functions()).map(|it| it.name()).collect();
        Err(Error::unreadable(outline.map_or(name.into(), source), why, functions))
    }
}

/// A byte offset: a constant, plus signed indices that are each multiplied by a size.
#[derive(Default)]
pub struct Steps {
    pub constant: i64,
    pub variable: Vec<(Value, u64)>,
}

/// Which loops a pipeline unrolls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unrolling {
    WhenAsked,
    WhenShort,
}

impl Module {
    /// Consumes `other`.
    pub fn link(self, other: Module) -> Result<()> {
        match api::LinkModules2(self.0, other.0) {
            0 => Ok(()),
            _ => Err(Error::Link(ERRORS.take().join("; "))),
        }
    }

    pub fn duplicate(self) -> Module {
        Module(api::CloneModule(self.0))
    }

    /// What is wrong with it, if anything.
    pub fn verify(self) -> Option<String> {
        const RETURN_STATUS: u32 = 2;
        let mut message = std::ptr::null();
        let broken = api::VerifyModule(self.0, RETURN_STATUS, &mut message) != 0;
        Some(take_message(message)).filter(|_| broken)
    }

    /// Broken line tables are no reason to refuse a module.
    fn without_lines(self) -> Self {
        api::StripModuleDebugInfo(self.0);
        self
    }

    pub fn run_passes(self, passes: &str) -> Result<()> {
        self.run_pipeline(passes, Unrolling::WhenAsked)
    }

    pub fn run_pipeline(self, passes: &str, unrolling: Unrolling) -> Result<()> {
        run_passes(api::RunPasses, self.0, passes, unrolling)
    }

    pub fn functions(self) -> Vec<Function> {
        chain(api::GetFirstFunction(self.0), api::GetNextFunction).map(Function::from_raw).collect()
    }

    pub fn definitions(self) -> Vec<Function> {
        self.functions().into_iter().filter(|each| each.is_defined()).collect()
    }

    pub fn variables(self) -> Vec<Variable> {
        chain(api::GetFirstGlobal(self.0), api::GetNextGlobal).map(Variable::from_raw).collect()
    }

    /// Makes every use of an alias a use of what it stands for.
    pub fn resolve_aliases(self) {
        for alias in chain(api::GetFirstGlobalAlias(self.0), api::GetNextGlobalAlias).map(Value) {
            alias.replace_uses(alias.operand(0));
            api::SetVisibility(alias.0, 0);
            api::SetLinkage(alias.0, super::Linkage::Internal as u32);
        }
    }

    pub fn function(self, name: &str) -> Option<Function> {
        let found = api::GetNamedFunction(self.0, c_string(name).as_ptr());
        found.present().map(Function::from_raw)
    }

    pub fn variable(self, name: &str) -> Option<Variable> {
        let found = api::GetNamedGlobal(self.0, c_string(name).as_ptr());
        found.present().map(Variable::from_raw)
    }

    /// Every call of the named function.
    pub fn calls_of(self, name: &str) -> Vec<super::Instruction> {
        self.function(name).map(Function::call_sites).unwrap_or_default()
    }

    /// The function of that name, which is declared if it is new.
    pub fn declared(self, name: &str, result: Type, parameters: &[Type]) -> Function {
        self.function(name).unwrap_or_else(|| self.add_function(name, result, parameters))
    }

    /// Declares a function. A name that is taken gets a suffix.
    pub fn add_function(self, name: &str, result: Type, parameters: &[Type]) -> Function {
        self.declare(name, result, parameters, false)
    }

    /// The function of that name, which is declared to take anything if it is new.
    pub fn variadic_function(self, name: &str, result: Type) -> Function {
        self.function(name).unwrap_or_else(|| self.declare(name, result, &[], true))
    }

    fn declare(self, name: &str, result: Type, parameters: &[Type], variadic: bool) -> Function {
        let (all, count) = (parameters.as_ptr().cast(), parameters.len() as u32);
        let ty = api::FunctionType(result.0, all, count, variadic.into());
        Function::from_raw(api::AddFunction(self.0, c_string(name).as_ptr(), ty))
    }

    /// Declares a variable of which each team has its own.
    pub fn add_team_variable(self, ty: Type, alignment: u64) -> Variable {
        let space = Variable::TEAM_SPACE;
        let raw = api::AddGlobalInAddressSpace(self.0, ty.0, c"team".as_ptr(), space);
        api::SetAlignment(raw, alignment as u32);
        Variable::from_raw(raw)
    }

    /// Defines an exported variable in global memory.
    pub fn add_variable(self, name: &str, initial: Value) -> Variable {
        const GLOBAL_SPACE: u32 = 1;
        let raw = api::AddGlobalInAddressSpace(
            self.0,
            initial.ty().0,
            c_string(name).as_ptr(),
            GLOBAL_SPACE,
        );
        api::SetInitializer(raw, initial.0);
        Variable::from_raw(raw)
    }

    /// Defines a constant C string.
    pub fn add_text(self, text: &[u8]) -> Variable {
        let bytes = api::ConstStringInContext2(self.context(), text.as_ptr().cast(), text.len(), 0);
        let variable = self.add_variable("text", Value(bytes));
        api::SetGlobalConstant(variable.raw(), 1);
        variable.set_linkage(super::Linkage::Internal);
        variable
    }

    pub fn double(self) -> Type {
        Type(api::DoubleTypeInContext(self.context()))
    }

    pub fn void(self) -> Type {
        Type(api::VoidTypeInContext(self.context()))
    }

    pub fn integer(self, bits: u32) -> Type {
        Type(api::IntTypeInContext(self.context(), bits))
    }

    /// A pointer into any address space.
    pub fn pointer(self) -> Type {
        Type(api::PointerTypeInContext(self.context(), 0))
    }

    pub fn structure(self, members: &[Type]) -> Type {
        let (all, count) = (members.as_ptr().cast(), members.len() as u32);
        Type(api::StructTypeInContext(self.context(), all, count, 0))
    }

    pub fn size_of(self, ty: Type) -> u64 {
        api::ABISizeOfType(api::GetModuleDataLayout(self.0), ty.0)
    }

    /// What a store writes, which leaves out any padding at the end.
    pub fn stored_size_of(self, ty: Type) -> u64 {
        api::StoreSizeOfType(api::GetModuleDataLayout(self.0), ty.0)
    }

    pub fn alignment_of(self, ty: Type) -> u64 {
        api::ABIAlignmentOfType(api::GetModuleDataLayout(self.0), ty.0).into()
    }

    /// The byte offset of a member of a struct, array or vector.
    pub fn offset_of(self, ty: Type, index: u64) -> u64 {
        match ty.kind() {
            TypeKind::Struct(_) => {
                api::OffsetOfElement(api::GetModuleDataLayout(self.0), ty.0, index as u32)
            }
            _ => index.wrapping_mul(self.size_of(ty.member(0))),
        }
    }

    /// What a `getelementptr` adds to its base.
    pub fn steps_of(self, address: Value) -> Steps {
        let mut steps = Steps::default();
        let mut ty = address.indexed_type().array(0);
        for index in address.operands().into_iter().skip(1) {
            // In a vector of addresses, a field's number is repeated for each lane.
            let is_field = matches!(ty.kind(), TypeKind::Struct(_));
            let index = is_field.then(|| index.member(0)).flatten().unwrap_or(index);
            let known = index.signed_integer().map(|index| index as u64);
            match known {
                Some(index) => {
                    steps.constant = steps.constant.wrapping_add_unsigned(self.offset_of(ty, index))
                }
                None => steps.variable.push((index, self.offset_of(ty, 1))),
            }
            ty = ty.member(known.unwrap_or(0));
        }
        steps
    }

    pub(super) fn context(self) -> Ref {
        api::GetModuleContext(self.0)
    }
}

impl std::fmt::Display for Module {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&take_message(api::PrintModuleToString(self.0)))
    }
}

pub(super) fn run_passes(
    run: impl Fn(Ref, *const c_char, Ref, Ref) -> Ref,
    on: Ref,
    passes: &str,
    unrolling: Unrolling,
) -> Result<()> {
    let options = api::CreatePassBuilderOptions();
    api::PassBuilderOptionsSetLoopUnrolling(options, (unrolling == Unrolling::WhenShort).into());
    let error = run(on, c_string(passes).as_ptr(), Ref::NULL, options);
    api::DisposePassBuilderOptions(options);
    let Some(error) = error.present() else { return Ok(()) };
    // SAFETY: an error's message is a C string.
    let message = unsafe { CStr::from_ptr(api::GetErrorMessage(error)) };
    Err(Error::Internal(message.to_string_lossy().into_owned()))
}
