//! The part of LLVM's C interface that the compiler uses, looked up in libLLVM at run time.
#![allow(non_snake_case)]

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;
use std::sync::OnceLock;

/// Any of LLVM's opaque references.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Ref(*mut c_void);

impl Ref {
    pub const NULL: Self = Self(std::ptr::null_mut());

    pub fn present(self) -> Option<Self> {
        (!self.0.is_null()).then_some(self)
    }
}

type Text = *const c_char;
type Bool = i32;
type Handler = extern "C" fn(Ref, Ref);
type RunPasses = unsafe extern "C" fn(Ref, Text, Ref, Ref) -> Ref;

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

/// Loads libLLVM for the rest of the process's life. Later calls keep the first library.
pub fn load(path: &Path, options: &[&CStr]) -> Result<(), libloading::Error> {
    if FUNCTIONS.get().is_none() {
        // SAFETY: libLLVM's initialisers only register its options.
        let library = unsafe { libloading::Library::new(path) }?;
        // LLVM ends the process if it is given an option twice.
        if FUNCTIONS.set(Functions::find(Box::leak(Box::new(library)))?).is_ok() {
            let words = [c"ompzc"].iter().chain(options).map(|word| word.as_ptr());
            let words: Vec<_> = words.collect();
            ParseCommandLineOptions(words.len() as i32, words.as_ptr(), c"".as_ptr());
        }
    }
    Ok(())
}

/// The library's major version.
pub fn version() -> u32 {
    static MAJOR: OnceLock<u32> = OnceLock::new();
    *MAJOR.get_or_init(|| {
        let [mut major, mut minor, mut patch] = [0; 3];
        GetVersion(&mut major, &mut minor, &mut patch);
        major
    })
}

/// `None` before LLVM 20.
pub fn RunPassesOnFunction() -> Option<impl Fn(Ref, Text, Ref, Ref) -> Ref> {
    let run = FUNCTIONS.get()?.RunPassesOnFunction?;
    // SAFETY: the parent module's invariant.
    Some(move |function, passes, machine, options| unsafe {
        run(function, passes, machine, options)
    })
}

macro_rules! functions {
    (
        since_22 { $($new:ident($($new_parameter:ident: $new_type:ty),*) -> $new_result:ty;)* }
        $($name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)?;)*
    ) => {
        $(pub fn $new($($new_parameter: $new_type),*) -> $new_result {
            let function = FUNCTIONS.get().and_then(|it| it.$new).expect("only flang 22 needs it");
            // SAFETY: the parent module's invariant.
            unsafe { function($($new_parameter),*) }
        })*

        struct Functions {
            $($new: Option<unsafe extern "C" fn($($new_type),*) -> $new_result>,)*
            RunPassesOnFunction: Option<RunPasses>,
            $($name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        impl Functions {
            fn find(library: &'static libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: each type below is that of the function in LLVM's headers.
                unsafe {
                    Ok(Self {
                        RunPassesOnFunction: library.get("LLVMRunPassesOnFunction").ok().map(|it| *it),
                        $($new: library.get(concat!("LLVM", stringify!($new))).ok().map(|it| *it),)*
                        $($name: *library.get(concat!("LLVM", stringify!($name)))?,)*
                    })
                }
            }
        }

        $(pub fn $name($($parameter: $type),*) $(-> $result)? {
            let function = FUNCTIONS.get().expect("a context exists only after `load`").$name;
            // SAFETY: the parent module's invariant.
            unsafe { function($($parameter),*) }
        })*
    };
}

functions! {
    since_22 {
        GetFirstDbgRecord(instruction: Ref) -> Ref;
        GetNextDbgRecord(record: Ref) -> Ref;
        DbgRecordGetKind(record: Ref) -> u32;
        DbgVariableRecordGetValue(record: Ref, index: u32) -> Ref;
        DbgVariableRecordGetVariable(record: Ref) -> Ref;
    }

    GetVersion(major: &mut u32, minor: &mut u32, patch: &mut u32);
    ContextCreate() -> Ref;
    ParseCommandLineOptions(count: i32, words: *const Text, overview: Text);
    ContextSetDiagnosticHandler(context: Ref, handler: Handler, data: Ref);
    GetDiagInfoSeverity(diagnostic: Ref) -> u32;
    GetDiagInfoDescription(diagnostic: Ref) -> Text;
    DisposeMessage(message: Text);
    GetErrorMessage(error: Ref) -> Text;
    CreateMemoryBufferWithMemoryRangeCopy(data: Text, len: usize, name: Text) -> Ref;
    DisposeMemoryBuffer(buffer: Ref);
    ParseBitcodeInContext2(context: Ref, buffer: Ref, module: &mut Ref) -> Bool;
    GetBitcodeModuleInContext2(context: Ref, buffer: Ref, module: &mut Ref) -> Bool;
    GetSourceFileName(module: Ref, len: &mut usize) -> Text;
    LinkModules2(into: Ref, from: Ref) -> Bool;
    CloneModule(module: Ref) -> Ref;
    WriteBitcodeToFile(module: Ref, path: Text) -> i32;
    PrintModuleToString(module: Ref) -> Text;
    VerifyModule(module: Ref, action: u32, message: &mut Text) -> Bool;
    CreatePassBuilderOptions() -> Ref;
    DisposePassBuilderOptions(options: Ref);
    PassBuilderOptionsSetLoopUnrolling(options: Ref, on: Bool);
    RunPasses(module: Ref, passes: Text, machine: Ref, options: Ref) -> Ref;

    GetModuleContext(module: Ref) -> Ref;
    GetModuleDataLayout(module: Ref) -> Ref;
    GetFirstFunction(module: Ref) -> Ref;
    GetNextFunction(function: Ref) -> Ref;
    GetFirstGlobal(module: Ref) -> Ref;
    GetNextGlobal(global: Ref) -> Ref;
    GetFirstGlobalAlias(module: Ref) -> Ref;
    GetNextGlobalAlias(alias: Ref) -> Ref;
    GetNamedFunction(module: Ref, name: Text) -> Ref;
    GetNamedGlobal(module: Ref, name: Text) -> Ref;
    AddFunction(module: Ref, name: Text, ty: Ref) -> Ref;
    AddGlobalInAddressSpace(module: Ref, ty: Ref, name: Text, space: u32) -> Ref;
    DeleteFunction(function: Ref);
    StripModuleDebugInfo(module: Ref) -> i32;
    DeleteGlobal(global: Ref);
    GetGlobalParent(global: Ref) -> Ref;
    GlobalEraseMetadata(global: Ref, kind: u32);

    TypeOf(value: Ref) -> Ref;
    GetTypeKind(ty: Ref) -> u32;
    PrintTypeToString(ty: Ref) -> Text;
    VoidTypeInContext(context: Ref) -> Ref;
    IntTypeInContext(context: Ref, bits: u32) -> Ref;
    DoubleTypeInContext(context: Ref) -> Ref;
    PointerTypeInContext(context: Ref, space: u32) -> Ref;
    GetTypeContext(ty: Ref) -> Ref;
    ArrayType2(element: Ref, count: u64) -> Ref;
    FunctionType(result: Ref, parameters: *const Ref, count: u32, variadic: Bool) -> Ref;
    IsFunctionVarArg(ty: Ref) -> Bool;
    GetReturnType(ty: Ref) -> Ref;
    StructTypeInContext(context: Ref, members: *const Ref, count: u32, packed: Bool) -> Ref;
    GetIntTypeWidth(ty: Ref) -> u32;
    GetPointerAddressSpace(ty: Ref) -> u32;
    GetElementType(ty: Ref) -> Ref;
    GetArrayLength2(ty: Ref) -> u64;
    GetVectorSize(ty: Ref) -> u32;
    CountStructElementTypes(ty: Ref) -> u32;
    StructGetTypeAtIndex(ty: Ref, index: u32) -> Ref;
    ABISizeOfType(layout: Ref, ty: Ref) -> u64;
    StoreSizeOfType(layout: Ref, ty: Ref) -> u64;
    ABIAlignmentOfType(layout: Ref, ty: Ref) -> u32;
    OffsetOfElement(layout: Ref, ty: Ref, index: u32) -> u64;

    GetValueKind(value: Ref) -> u32;
    GetValueName2(value: Ref, len: &mut usize) -> Text;
    SetValueName2(value: Ref, name: Text, len: usize);
    PrintValueToString(value: Ref) -> Text;
    GetNumOperands(value: Ref) -> i32;
    GetOperand(value: Ref, index: u32) -> Ref;
    SetOperand(value: Ref, index: u32, operand: Ref);
    GetFirstUse(value: Ref) -> Ref;
    GetNextUse(used: Ref) -> Ref;
    GetUser(used: Ref) -> Ref;
    ReplaceAllUsesWith(old: Ref, new: Ref);
    GetAlignment(value: Ref) -> u32;
    SetAlignment(value: Ref, bytes: u32);

    ConstInt(ty: Ref, value: u64, signed: Bool) -> Ref;
    ConstNull(ty: Ref) -> Ref;
    ConstReal(ty: Ref, value: f64) -> Ref;
    ConstRealGetDouble(value: Ref, loses: &mut Bool) -> f64;
    ConstIntToPtr(value: Ref, ty: Ref) -> Ref;
    ConstStringInContext2(context: Ref, text: Text, len: usize, unterminated: Bool) -> Ref;
    ConstStructInContext(context: Ref, members: *const Ref, count: u32, packed: Bool) -> Ref;
    ConstArray2(element: Ref, members: *const Ref, count: u64) -> Ref;
    GetAsString(array: Ref, len: &mut usize) -> Text;
    IsConstantString(value: Ref) -> Bool;
    GetPoison(ty: Ref) -> Ref;
    ConstBitCast(value: Ref, ty: Ref) -> Ref;
    ConstIntGetZExtValue(value: Ref) -> u64;
    GetConstOpcode(value: Ref) -> u32;
    GetAggregateElement(value: Ref, index: u32) -> Ref;
    IsNull(value: Ref) -> Bool;

    GetLinkage(global: Ref) -> u32;
    SetLinkage(global: Ref, linkage: u32);
    SetVisibility(global: Ref, visibility: u32);
    SetComdat(global: Ref, comdat: Ref);
    IsDeclaration(global: Ref) -> Bool;
    IsGlobalConstant(global: Ref) -> Bool;
    SetGlobalConstant(global: Ref, on: Bool);
    GetInitializer(global: Ref) -> Ref;
    SetInitializer(global: Ref, constant: Ref);
    GlobalGetValueType(global: Ref) -> Ref;
    GetFunctionCallConv(function: Ref) -> u32;
    SetFunctionCallConv(function: Ref, convention: u32);
    CountParams(function: Ref) -> u32;
    GetParam(function: Ref, index: u32) -> Ref;
    GetEnumAttributeKindForName(name: Text, len: usize) -> u32;
    CreateEnumAttribute(context: Ref, kind: u32, value: u64) -> Ref;
    AddAttributeAtIndex(function: Ref, index: u32, attribute: Ref);
    GetEnumAttributeAtIndex(function: Ref, index: u32, kind: u32) -> Ref;
    RemoveEnumAttributeAtIndex(function: Ref, index: u32, kind: u32);
    RemoveStringAttributeAtIndex(function: Ref, index: u32, name: Text, len: u32);
    GetCallSiteEnumAttribute(call: Ref, index: u32, kind: u32) -> Ref;
    GetEnumAttributeValue(attribute: Ref) -> u64;
    SetInstrParamAlignment(call: Ref, index: u32, alignment: u32);
    RemoveCallSiteEnumAttribute(call: Ref, index: u32, kind: u32);

    GetFirstBasicBlock(function: Ref) -> Ref;
    GetNextBasicBlock(block: Ref) -> Ref;
    AppendBasicBlockInContext(context: Ref, function: Ref, name: Text) -> Ref;
    InsertBasicBlockInContext(context: Ref, before: Ref, name: Text) -> Ref;
    RemoveBasicBlockFromParent(block: Ref);
    AppendExistingBasicBlock(function: Ref, block: Ref);
    DeleteBasicBlock(block: Ref);
    BasicBlockAsValue(block: Ref) -> Ref;
    GetBasicBlockParent(block: Ref) -> Ref;
    GetBasicBlockTerminator(block: Ref) -> Ref;
    GetFirstInstruction(block: Ref) -> Ref;
    GetNextInstruction(instruction: Ref) -> Ref;
    GetInstructionParent(instruction: Ref) -> Ref;
    GetInstructionOpcode(instruction: Ref) -> u32;
    InstructionEraseFromParent(instruction: Ref);
    InstructionRemoveFromParent(instruction: Ref);
    InstructionClone(instruction: Ref) -> Ref;
    GetNumSuccessors(terminator: Ref) -> u32;
    GetSuccessor(terminator: Ref, index: u32) -> Ref;
    SetSuccessor(terminator: Ref, index: u32, to: Ref);
    GetCondition(branch: Ref) -> Ref;
    GetIncomingBlock(phi: Ref, index: u32) -> Ref;
    GetCalledValue(call: Ref) -> Ref;
    GetCalledFunctionType(call: Ref) -> Ref;
    GetNumArgOperands(call: Ref) -> u32;
    GetAllocatedType(alloca: Ref) -> Ref;
    GetGEPSourceElementType(gep: Ref) -> Ref;
    GetICmpPredicate(compare: Ref) -> u32;
    GetFCmpPredicate(compare: Ref) -> u32;
    GetNSW(arithmetic: Ref) -> Bool;
    SetNSW(arithmetic: Ref, on: Bool);
    GetFastMathFlags(arithmetic: Ref) -> u32;
    GetVolatile(access: Ref) -> Bool;
    GetOrdering(access: Ref) -> u32;
    GetCmpXchgSuccessOrdering(exchange: Ref) -> u32;
    GetAtomicRMWBinOp(update: Ref) -> u32;
    GetNumIndices(instruction: Ref) -> u32;
    GetIndices(instruction: Ref) -> *const u32;
    GetMaskValue(shuffle: Ref, index: u32) -> i32;

    InstructionGetDebugLoc(instruction: Ref) -> Ref;
    DILocationGetLine(location: Ref) -> u32;
    DILocationGetScope(location: Ref) -> Ref;
    DILocationGetInlinedAt(location: Ref) -> Ref;
    DIScopeGetFile(scope: Ref) -> Ref;
    DIFileGetFilename(file: Ref, len: &mut u32) -> Text;
    DIFileGetDirectory(file: Ref, len: &mut u32) -> Text;
    MetadataAsValue(context: Ref, metadata: Ref) -> Ref;
    ValueAsMetadata(value: Ref) -> Ref;
    GetMDKindIDInContext(context: Ref, name: Text, len: u32) -> u32;
    GetMetadata(instruction: Ref, kind: u32) -> Ref;
    SetMetadata(instruction: Ref, kind: u32, node: Ref);
    MDStringInContext2(context: Ref, text: Text, len: usize) -> Ref;
    MDNodeInContext2(context: Ref, operands: *const Ref, count: usize) -> Ref;
    TemporaryMDNode(context: Ref, operands: *const Ref, count: usize) -> Ref;
    MetadataReplaceAllUsesWith(temporary: Ref, node: Ref);
    GetNamedMetadataNumOperands(module: Ref, name: Text) -> u32;
    GetNamedMetadataOperands(module: Ref, name: Text, nodes: *mut Ref);
    GetMDString(value: Ref, len: &mut u32) -> Text;

    CreateBuilderInContext(context: Ref) -> Ref;
    DisposeBuilder(builder: Ref);
    PositionBuilderBefore(builder: Ref, instruction: Ref);
    PositionBuilderAtEnd(builder: Ref, block: Ref);
    InsertIntoBuilderWithName(builder: Ref, instruction: Ref, name: Text);
    BuildCall2(builder: Ref, ty: Ref, callee: Ref, all: *const Ref, count: u32, name: Text) -> Ref;
    BuildAlloca(builder: Ref, ty: Ref, name: Text) -> Ref;
    BuildLoad2(builder: Ref, ty: Ref, address: Ref, name: Text) -> Ref;
    BuildStore(builder: Ref, value: Ref, address: Ref) -> Ref;
    BuildGEP2(builder: Ref, ty: Ref, base: Ref, all: *const Ref, count: u32, name: Text) -> Ref;
    BuildBinOp(builder: Ref, opcode: u32, left: Ref, right: Ref, name: Text) -> Ref;
    BuildCast(builder: Ref, opcode: u32, value: Ref, ty: Ref, name: Text) -> Ref;
    BuildFNeg(builder: Ref, value: Ref, name: Text) -> Ref;
    BuildICmp(builder: Ref, predicate: u32, left: Ref, right: Ref, name: Text) -> Ref;
    BuildSelect(builder: Ref, test: Ref, yes: Ref, no: Ref, name: Text) -> Ref;
    BuildExtractElement(builder: Ref, vector: Ref, index: Ref, name: Text) -> Ref;
    BuildPhi(builder: Ref, ty: Ref, name: Text) -> Ref;
    AddIncoming(phi: Ref, values: &Ref, blocks: &Ref, count: u32);
    BuildBr(builder: Ref, to: Ref) -> Ref;
    BuildCondBr(builder: Ref, test: Ref, yes: Ref, no: Ref) -> Ref;
    BuildMemCpy(builder: Ref, to: Ref, to_align: u32, from: Ref, from_align: u32, bytes: Ref) -> Ref;
    BuildSwitch(builder: Ref, value: Ref, default: Ref, cases: u32) -> Ref;
    AddCase(switch: Ref, value: Ref, to: Ref);
    BuildRetVoid(builder: Ref) -> Ref;
    BuildRet(builder: Ref, value: Ref) -> Ref;
    BuildUnreachable(builder: Ref) -> Ref;
}
