//! Source lines, and the `llvm.loop` hints on the branch that closes a loop.

use super::api::{self, Ref};
use super::support::{chain, copy_text};
use super::{Instruction, Module, Value};
use crate::refusal::{Refusal, SourceLine};
use std::path::PathBuf;
use std::sync::LazyLock;

const LOOP: &str = "llvm.loop";
/// Holds a loop's hints while it is a call.
const HELD_LOOP: &str = "ompzc.loop";
const ACCESS_GROUP: &str = "llvm.access.group";

/// Each is a node with a name and perhaps a value.
#[derive(Clone, Default)]
pub struct LoopHints(Vec<Ref>);

pub(super) fn members(node: Ref) -> Vec<Ref> {
    (0..api::GetNumOperands(node) as u32).map(|index| api::GetOperand(node, index)).collect()
}

pub(super) fn text_of(member: Ref) -> String {
    let mut len = 0;
    member
        .present()
        .map_or(String::new(), |it| copy_text(api::GetMDString(it, &mut len), len as usize))
}

fn is_named(hint: Ref, name: &str) -> bool {
    members(hint).first().is_some_and(|&first| text_of(first) == name)
}

/// Clang moves to a file's folder whatever its path has in common with the working one. The result is
/// relative only to the present working folder.
fn path_of(file: Ref) -> String {
    static WORKING: LazyLock<PathBuf> =
        LazyLock::new(|| std::env::current_dir().unwrap_or_default());
    let mut len = 0;
    let name = copy_text(api::DIFileGetFilename(file, &mut len), len as usize);
    let folder = PathBuf::from(copy_text(api::DIFileGetDirectory(file, &mut len), len as usize));
    let path = if folder.is_absolute() { folder.join(name) } else { name.into() };
    path.strip_prefix(&*WORKING).unwrap_or(&path).display().to_string()
}

impl LoopHints {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Asks for vectors, unless the loop already says whether it wants them.
    pub fn vectorised(self, module: Module) -> Self {
        const ENABLE: &str = "llvm.loop.vectorize.enable";
        if self.get(ENABLE).is_some() {
            self
        } else {
            self.with(ENABLE, module.integer(1).constant(1))
        }
    }

    /// The value of a hint such as `llvm.loop.vectorize.width`.
    pub fn get(&self, name: &str) -> Option<u64> {
        let &hint = self.0.iter().find(|&&hint| is_named(hint, name))?;
        Value(*members(hint).get(1)?).integer()
    }

    pub fn with(mut self, name: &str, value: Value) -> Self {
        let context = value.context();
        let key = api::MDStringInContext2(context, name.as_ptr().cast(), name.len());
        let pair = [key, api::ValueAsMetadata(value.0)];
        self.0.retain(|&hint| !is_named(hint, name));
        self.0
            .push(api::MetadataAsValue(context, api::MDNodeInContext2(context, pair.as_ptr(), 2)));
        self
    }
}

impl Module {
    /// How the compilers that wrote it name themselves.
    pub fn producers(self) -> Vec<String> {
        self.texts(c"llvm.ident")
    }

    /// What its compilers were told to record as their command lines.
    pub fn command_lines(self) -> Vec<String> {
        self.texts(c"llvm.commandline")
    }

    fn texts(self, name: &std::ffi::CStr) -> Vec<String> {
        let name = name.as_ptr();
        let mut nodes = vec![Ref::NULL; api::GetNamedMetadataNumOperands(self.0, name) as usize];
        api::GetNamedMetadataOperands(self.0, name, nodes.as_mut_ptr());
        nodes.into_iter().flat_map(members).map(text_of).collect()
    }
}

impl Instruction {
    /// Of the branch that closes a loop, or of a call that stands for one.
    pub fn loop_hints(self) -> LoopHints {
        let node = api::GetMetadata(self.raw(), self.loop_kind()).present();
        let mut hints = node.map(|node| members(node).split_off(1)).unwrap_or_default();
        // The others are source locations, which a call may not have.
        hints.retain(|&hint| !is_named(hint, ""));
        LoopHints(hints)
    }

    pub fn set_loop_hints(self, hints: &LoopHints) {
        let context = self.context();
        // A loop's node starts with itself.
        let itself = api::TemporaryMDNode(context, std::ptr::null(), 0);
        let all: Vec<_> = [itself]
            .into_iter()
            .chain(hints.0.iter().map(|&it| api::ValueAsMetadata(it)))
            .collect();
        let node = api::MDNodeInContext2(context, all.as_ptr(), all.len());
        api::MetadataReplaceAllUsesWith(itself, node);
        api::SetMetadata(self.raw(), self.loop_kind(), api::MetadataAsValue(context, node));
    }

    pub fn clear_loop_hints(self) {
        api::SetMetadata(self.raw(), self.loop_kind(), Ref::NULL);
    }

    fn loop_kind(self) -> u32 {
        self.metadata_kind(if self.called().is_some() { HELD_LOOP } else { LOOP })
    }

    /// Withdraws the promise that no other iteration of a loop depends on this access.
    pub fn forget_independence(self) {
        api::SetMetadata(self.raw(), self.metadata_kind(ACCESS_GROUP), Ref::NULL);
    }

    /// Withdraws all promises about what else may touch its memory.
    pub fn forget_aliasing(self) {
        for name in [ACCESS_GROUP, "alias.scope", "noalias", "tbaa"] {
            api::SetMetadata(self.raw(), self.metadata_kind(name), Ref::NULL);
        }
    }

    fn metadata_kind(self, name: &str) -> u32 {
        api::GetMDKindIDInContext(self.context(), name.as_ptr().cast(), name.len() as u32)
    }

    /// Where it was written, then each call through which it was inlined.
    pub fn source_lines(self) -> Vec<SourceLine> {
        const SUBPROGRAM_NAME: usize = 2;
        const PARENT_SCOPE: usize = 1;
        let describe = |location| {
            let scope = api::DILocationGetScope(location);
            let file = api::DIScopeGetFile(scope).present().map_or(String::new(), path_of);
            // Lexical blocks have only a file and a parent.
            let mut scope = members(api::MetadataAsValue(self.context(), scope));
            while scope.len() <= SUBPROGRAM_NAME {
                scope = members(scope[PARENT_SCOPE]);
            }
            let function = text_of(scope[SUBPROGRAM_NAME]);
            SourceLine { function, file, line: api::DILocationGetLine(location) }
        };
        chain(api::InstructionGetDebugLoc(self.raw()), api::DILocationGetInlinedAt)
            .map(describe)
            .collect()
    }
}

impl Refusal {
    /// Gives it a place. Each later one is a call that leads to the first.
    pub(crate) fn at(self, instruction: Instruction) -> Self {
        self.within(instruction.function().name(), instruction.source_lines())
    }
}
