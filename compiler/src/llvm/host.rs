//! What only the mending of a host's module needs: constants, variables' names, and saving it.

use super::api::{self, Ref};
use super::metadata::{members, text_of};
use super::support::{chain, copy_text};
use super::{Function, Instruction, Linkage, Module, Value, Variable};
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

impl Module {
    /// Returns whether it succeeded.
    pub fn save(self, path: &Path) -> bool {
        CString::new(path.as_os_str().as_bytes())
            .is_ok_and(|path| api::WriteBitcodeToFile(self.0, path.as_ptr()) == 0)
    }

    fn add_constant(self, initial: Ref) -> Value {
        let raw = api::AddGlobalInAddressSpace(self.0, api::TypeOf(initial), c"".as_ptr(), 0);
        api::SetInitializer(raw, initial);
        api::SetGlobalConstant(raw, 1);
        api::SetLinkage(raw, Linkage::Private as u32);
        Value(raw)
    }

    /// The address of a new C string.
    pub fn host_text(self, text: &str) -> Value {
        let (context, start) = (self.context(), text.as_ptr().cast());
        self.add_constant(api::ConstStringInContext2(context, start, text.len(), 0))
    }

    /// The address of a new constant with these members.
    pub fn host_structure(self, members: &[Value]) -> Value {
        let (all, count) = (members.as_ptr().cast(), members.len() as u32);
        self.add_constant(api::ConstStructInContext(self.context(), all, count, 0))
    }
}

impl Variable {
    pub fn elements(self) -> Vec<Value> {
        let initial = self.initializer();
        (0..self.value_type().member_count().unwrap_or(0))
            .filter_map(|it| initial?.member(it))
            .collect()
    }

    pub fn set_elements(self, all: &[Value]) {
        let ty = self.value_type().member(0).0;
        self.set_initializer(Value(api::ConstArray2(ty, all.as_ptr().cast(), all.len() as u64)));
    }

    /// The C string that it holds.
    pub fn text(self) -> Option<String> {
        const DATA_ARRAY: u32 = 16;
        let (initial, mut len) = (self.initializer()?.0, 0);
        let is_text =
            api::GetValueKind(initial) == DATA_ARRAY && api::IsConstantString(initial) != 0;
        is_text.then(|| copy_text(api::GetAsString(initial, &mut len), len.saturating_sub(1)))
    }

    /// Whether it is a Fortran common block, with or without initial values.
    pub fn is_common_block(self) -> bool {
        !self.name().starts_with("_Q") && !self.is_read_only() && self.is_exported()
    }
}

impl Function {
    /// With full debug information: each variable's address or value, and its name.
    pub fn variables(self) -> Vec<(Value, String)> {
        const LABEL: u32 = 0;
        const NAME: usize = 1;
        let records =
            |it: Instruction| chain(api::GetFirstDbgRecord(it.raw()), api::GetNextDbgRecord);
        let all = self.instructions().into_iter().flat_map(records);
        let describe = |record| {
            let value = api::DbgVariableRecordGetValue(record, 0).present()?;
            let variable = api::DbgVariableRecordGetVariable(record);
            Some((
                Value(value),
                text_of(members(api::MetadataAsValue(self.context(), variable))[NAME]),
            ))
        };
        all.filter(|&it| api::DbgRecordGetKind(it) != LABEL).filter_map(describe).collect()
    }
}

impl Instruction {
    /// Its file's whole path, and its line.
    pub fn position(self) -> Option<(PathBuf, u32)> {
        let location = api::InstructionGetDebugLoc(self.raw()).present()?;
        let file = api::DIScopeGetFile(api::DILocationGetScope(location)).present()?;
        let [folder, name] = [api::DIFileGetDirectory, api::DIFileGetFilename].map(|part| {
            let mut len = 0;
            copy_text(part(file, &mut len), len as usize)
        });
        Some((Path::new(&folder).join(name), api::DILocationGetLine(location)))
    }
}
