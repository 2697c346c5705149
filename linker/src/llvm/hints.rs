//! The `llvm.loop` hints on the branch that closes a loop, and on its accesses.

use super::api::{self, Ref};
use super::{Value, copy_text};

const LOOP: &str = "llvm.loop";
const ACCESS_GROUP: &str = "llvm.access.group";

impl Value {
    /// The value of a hint such as `llvm.loop.vectorize.width`.
    pub fn loop_hint(self, name: &str) -> Option<u64> {
        let is_named = |pair: &Vec<Value>| {
            let mut len = 0;
            pair.len() == 2
                && copy_text(api::GetMDString(pair[0].0, &mut len), len as usize) == name
        };
        self.loop_hints().into_iter().map(Value::operands).find(is_named)?[1].integer()
    }

    pub fn add_loop_hint(self, name: &str, value: Value) {
        let context = api::GetTypeContext(self.ty().0);
        let node =
            |operands: &[Ref]| api::MDNodeInContext2(context, operands.as_ptr(), operands.len());
        let key = api::MDStringInContext2(context, name.as_ptr().cast(), name.len());
        // A loop's node starts with itself.
        let itself = api::TemporaryMDNode(context, std::ptr::null(), 0);
        let mut all = vec![itself];
        all.extend(self.loop_hints().into_iter().map(|hint| api::ValueAsMetadata(hint.0)));
        all.push(node(&[key, api::ValueAsMetadata(value.0)]));
        let hints = node(&all);
        api::MetadataReplaceAllUsesWith(itself, hints);
        api::SetMetadata(self.0, self.metadata_kind(LOOP), api::MetadataAsValue(context, hints));
    }

    fn loop_hints(self) -> Vec<Value> {
        let node = api::GetMetadata(self.0, self.metadata_kind(LOOP)).present();
        node.map(|node| Value(node).operands().split_off(1)).unwrap_or_default()
    }

    /// Withdraws the promise that no other iteration of a loop depends on this access.
    pub fn forget_independence(self) {
        api::SetMetadata(self.0, self.metadata_kind(ACCESS_GROUP), Ref::NULL);
    }

    fn metadata_kind(self, name: &str) -> u32 {
        let context = api::GetTypeContext(self.ty().0);
        api::GetMDKindIDInContext(context, name.as_ptr().cast(), name.len() as u32)
    }
}
