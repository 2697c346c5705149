//! What the compiler has to tell people about a kernel. No launch depends on it.

use serde::{Deserialize, Serialize};
use std::path::{Component, Path};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// The region's source file. Its line is in the kernel's name.
    pub file: Option<String>,
    /// The faster shapes that it does not have.
    pub lacks: Vec<Lack>,
    /// Its innermost loops, as a CPU runs them.
    pub loops: Vec<LoopNote>,
}

impl Notes {
    /// The user may give more of the path than the compiler had, or less.
    pub fn is_in_file(&self, asked: &str) -> bool {
        fn parts(path: &str) -> impl Iterator<Item = Component<'_>> {
            Path::new(path).components().rev().take_while(|it| matches!(it, Component::Normal(_)))
        }
        let agrees = |own| parts(asked).zip(parts(own)).all(|(a, b)| a == b);
        parts(asked).next().is_some() && self.file.as_deref().is_some_and(agrees)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lack {
    pub shape: String,
    pub reason: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct LoopNote {
    pub file: String,
    pub line: u32,
    /// Why it is not vectorised; `None` if it is.
    pub obstacle: Option<String>,
    pub lanes: u64,
}
