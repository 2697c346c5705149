//! A thin layer over LLVM's C interface, and the only unsafe code in the linker.
//!
//! Invariant: a handle is a plain reference into a context that is never freed. It stays valid
//! until its object is erased, by a method here or by a pass, and no caller keeps one past that.
//! A method that is meant for one kind of value is called only after that kind has been checked.

mod api;
mod builder;
mod hints;
mod instruction;
mod types;
mod value;

pub use builder::Builder;
pub use instruction::{Block, Opcode, SourceLine};
pub use types::{Type, TypeKind};
pub use value::{Linkage, Value, ValueKind};

use crate::{Error, Result};
use api::Ref;
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::path::Path;

/// amdgcn's address space for memory that a work-group shares.
pub const TEAM_SPACE: u32 = 3;

#[derive(Clone, Copy)]
pub struct Context {
    raw: Ref,
    errors: &'static RefCell<Vec<String>>,
}

/// Keeps errors, which would otherwise end the process. Warnings concern passes that we turn off.
extern "C" fn collect_error(diagnostic: Ref, errors: Ref) {
    const SEVERITY_ERROR: u32 = 0;
    if api::GetDiagInfoSeverity(diagnostic) == SEVERITY_ERROR {
        // SAFETY: `Context::load` registered a leaked list of this type.
        let errors = unsafe { &*errors.target::<RefCell<Vec<String>>>() };
        errors.borrow_mut().push(take_message(api::GetDiagInfoDescription(diagnostic)));
    }
}

impl Context {
    pub fn load(library: &Path) -> Result<Self> {
        api::load(library).map_err(|cause| Error::Library { path: library.into(), cause })?;
        let errors = Box::into_raw(Box::default());
        let raw = api::ContextCreate();
        api::ContextSetDiagnosticHandler(raw, collect_error, Ref::to(errors));
        // SAFETY: the box is never freed.
        Ok(Self { raw, errors: unsafe { &*errors } })
    }

    pub fn parse(self, name: &str, bitcode: &[u8]) -> Result<Module> {
        let (data, label) = (bitcode.as_ptr().cast(), c_string(name));
        let buffer =
            api::CreateMemoryBufferWithMemoryRangeCopy(data, bitcode.len(), label.as_ptr());
        let mut raw = Ref::NULL;
        let failed = api::ParseBitcodeInContext2(self.raw, buffer, &mut raw) != 0;
        api::DisposeMemoryBuffer(buffer);
        if failed {
            return Err(Error::Bitcode { name: name.into(), why: self.errors.take().join("; ") });
        }
        Ok(Module { raw, context: self })
    }
}

/// A byte offset: a constant, plus signed indices that are each multiplied by a size.
#[derive(Default)]
pub struct Steps {
    pub constant: i64,
    pub variable: Vec<(Value, u64)>,
}

#[derive(Clone, Copy)]
pub struct Module {
    raw: Ref,
    context: Context,
}

impl Module {
    /// Consumes `other`.
    pub fn link(self, other: Module) -> Result<()> {
        match api::LinkModules2(self.raw, other.raw) {
            0 => Ok(()),
            _ => Err(Error::Link(self.context.errors.take().join("; "))),
        }
    }

    pub fn verify(self) -> Result<()> {
        const RETURN_STATUS: u32 = 2;
        let mut message = std::ptr::null();
        let broken = api::VerifyModule(self.raw, RETURN_STATUS, &mut message) != 0;
        let message = take_message(message);
        if broken { Err(Error::Internal(message)) } else { Ok(()) }
    }

    pub fn run_passes(self, passes: &str) -> Result<()> {
        run_passes(api::RunPasses, self.raw, passes)
    }

    pub fn functions(self) -> Vec<Value> {
        chain(api::GetFirstFunction(self.raw), api::GetNextFunction).map(Value).collect()
    }

    pub fn variables(self) -> Vec<Value> {
        chain(api::GetFirstGlobal(self.raw), api::GetNextGlobal).map(Value).collect()
    }

    pub fn aliases(self) -> Vec<Value> {
        chain(api::GetFirstGlobalAlias(self.raw), api::GetNextGlobalAlias).map(Value).collect()
    }

    pub fn function(self, name: &str) -> Option<Value> {
        api::GetNamedFunctionWithLength(self.raw, name.as_ptr().cast(), name.len())
            .present()
            .map(Value)
    }

    pub fn variable(self, name: &str) -> Option<Value> {
        api::GetNamedGlobalWithLength(self.raw, name.as_ptr().cast(), name.len())
            .present()
            .map(Value)
    }

    /// Every call of the named function.
    pub fn calls_of(self, name: &str) -> Vec<Value> {
        let Some(function) = self.function(name) else { return Vec::new() };
        function.users().into_iter().filter(|user| user.callee() == Some(function)).collect()
    }

    /// Declares a function with no result.
    pub fn add_function(self, name: &str, parameters: &[Type], variadic: bool) -> Value {
        let void = api::VoidTypeInContext(self.llvm_context());
        let (all, count) = (parameters.as_ptr().cast(), parameters.len() as u32);
        let ty = api::FunctionType(void, all, count, variadic.into());
        Value(api::AddFunction(self.raw, c_string(name).as_ptr(), ty))
    }

    /// Declares a variable of which each team has its own.
    pub fn add_team_variable(self, ty: Type, alignment: u64) -> Value {
        let variable =
            Value(api::AddGlobalInAddressSpace(self.raw, ty.0, c"team".as_ptr(), TEAM_SPACE));
        variable.set_alignment(alignment);
        variable
    }

    pub fn integer(self, bits: u32) -> Type {
        Type(api::IntTypeInContext(self.llvm_context(), bits))
    }

    /// A pointer into any address space.
    pub fn pointer(self) -> Type {
        Type(api::PointerTypeInContext(self.llvm_context(), 0))
    }

    pub fn size_of(self, ty: Type) -> u64 {
        api::ABISizeOfType(api::GetModuleDataLayout(self.raw), ty.0)
    }

    pub fn alignment_of(self, ty: Type) -> u64 {
        api::ABIAlignmentOfType(api::GetModuleDataLayout(self.raw), ty.0).into()
    }

    /// The byte offset of a member of a struct, array or vector.
    pub fn offset_of(self, ty: Type, index: u64) -> u64 {
        match ty.kind() {
            TypeKind::Struct(_) => {
                api::OffsetOfElement(api::GetModuleDataLayout(self.raw), ty.0, index as u32)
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
            let known = index.integer().zip(index.ty().bits());
            let known =
                known.map(|(value, bits)| ((value << (64 - bits)) as i64 >> (64 - bits)) as u64);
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

    fn llvm_context(self) -> Ref {
        api::GetModuleContext(self.raw)
    }
}

/// Vectorising and unrolling are left to the driver, which knows the hardware.
fn run_passes(run: fn(Ref, *const c_char, Ref, Ref) -> Ref, on: Ref, passes: &str) -> Result<()> {
    let options = api::CreatePassBuilderOptions();
    api::PassBuilderOptionsSetLoopVectorization(options, 0);
    api::PassBuilderOptionsSetLoopInterleaving(options, 0);
    api::PassBuilderOptionsSetSLPVectorization(options, 0);
    api::PassBuilderOptionsSetLoopUnrolling(options, 0);
    let error = run(on, c_string(passes).as_ptr(), Ref::NULL, options);
    api::DisposePassBuilderOptions(options);
    let Some(error) = error.present() else { return Ok(()) };
    // SAFETY: an error's message is a C string.
    let message = unsafe { CStr::from_ptr(api::GetErrorMessage(error)) };
    Err(Error::Internal(message.to_string_lossy().into_owned()))
}

fn chain(first: Ref, next: fn(Ref) -> Ref) -> impl Iterator<Item = Ref> {
    std::iter::successors(first.present(), move |&each| next(each).present())
}

fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

/// Copies and frees a string that LLVM allocated.
fn take_message(message: *const c_char) -> String {
    // SAFETY: callers pass a C string that they own.
    let text = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
    api::DisposeMessage(message);
    text
}

/// Copies a string that LLVM keeps.
fn copy_text(data: *const c_char, len: usize) -> String {
    if data.is_null() {
        return String::new();
    }
    // SAFETY: callers pass a pointer and the length that LLVM gave with it.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(data.cast(), len) }).into_owned()
}
