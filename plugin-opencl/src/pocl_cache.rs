//! PoCL offers no device if it cannot create its cache, and builds nothing if it cannot write there.
//! It gives no reason for either.

#![forbid(unsafe_code)]

use opencl3::platform::Platform;
use std::path::PathBuf;

const PLATFORM: &str = "Portable Computing Language";
const VARIABLE: &str = "POCL_CACHE_DIR";

/// What is wrong and what to do, if this is PoCL and it cannot write its cache.
pub fn obstacle(platform: Platform) -> Option<String> {
    platform.name().ok().filter(|name| name.trim() == PLATFORM)?;
    let folder = folder();
    let cause = tempfile::tempfile_in(folder.ancestors().find(|it| it.exists())?).err()?.kind();
    Some(format!(
        "PoCL is installed, but cannot write its cache in {} ({cause}); \
         set {VARIABLE} to a folder that you can write",
        folder.display()
    ))
}

/// By PoCL's rules.
fn folder() -> PathBuf {
    let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    variable(VARIABLE).unwrap_or_else(|| {
        let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        cache.unwrap_or_else(|| "/tmp".into()).join("pocl/kcache")
    })
}
