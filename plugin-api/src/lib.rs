//! The contract between the runtime and its device plugins.
