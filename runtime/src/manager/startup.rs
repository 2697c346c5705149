//! What the runtime does once, before anything else.
#![forbid(unsafe_code)]

use crate::base::error::Result;
use crate::base::settings::Settings;
use crate::os::{lifecycle, process};
use crate::trace;
use std::path::PathBuf;
use std::sync::OnceLock;

pub struct Startup {
    pub settings: Settings,
    /// Found early: the runtime's path may be relative, and the program may change directory.
    pub folder: PathBuf,
}

#[inline]
pub fn startup() -> Result<&'static Startup> {
    static STARTUP: OnceLock<Result<Startup>> = OnceLock::new();
    let start = || {
        lifecycle::watch_forks();
        let settings = Settings::from_environment()?;
        trace::start(&settings);
        Ok(Startup { settings, folder: process::own_folder().unwrap_or_else(|| "/".into()) })
    };
    STARTUP.get_or_init(start).as_ref().map_err(Clone::clone)
}

#[inline]
pub fn settings() -> Result<&'static Settings> {
    Ok(&startup()?.settings)
}
