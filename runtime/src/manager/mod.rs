//! The process-wide state: settings, registered libraries, plugins, and the program's devices.
//!
//! Each part is made at its first use and never freed, so any entry point works at any time, from
//! the first constructor to the last exit handler.

mod device_choice;
pub mod devices;
mod host_plugin;
mod image_choice;
pub mod libraries;
pub mod listing;
mod open_device;
mod plugins;
mod policy;
pub mod precompile;
pub mod registry;
mod selection;
pub mod startup;
