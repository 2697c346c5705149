//! Splits a command line into inputs and options, so that no option's value is taken for either.

use clap_lex::OsStrExt;
use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::Path;

/// Options whose value is the next word. Each that starts with `-X` is one too, unless it has it
/// after `=`, as nvcc's may.
#[rustfmt::skip]
const SEPARATE_VALUE: &[&str] = &[
    "-o", "--output", "-x", "--language", "-D", "-U", "-I", "-L", "-l", "-B", "-F", "-T", "-e", "-u",
    "-z", "-MF", "-MT", "-MQ", "-MJ", "-include", "-include-pch", "-imacros", "-isystem", "-iquote",
    "-idirafter", "-isysroot", "-iprefix", "-iwithprefix", "-ivfsoverlay", "--sysroot", "-target",
    "-mllvm", "-rpath", "--param", "--config", "-dumpdir", "-resource-dir", "-working-directory",
    "--serialize-diagnostics", "-gencode", "--generate-code", "-J", "-module", "-module-dir", "-mmlir",
    "-fintrinsic-modules-path", "-module-suffix",
];
const JOINED_VALUE: &[&str] = &["-Xptxas=*", "-Xnvlink=*", "-Xcompiler=*"];

#[derive(Debug, Clone, PartialEq)]
pub enum Argument {
    Input(OsString),
    Option { name: OsString, value: Option<OsString> },
}

impl Argument {
    pub fn flag(name: impl Into<OsString>) -> Self {
        Self::Option { name: name.into(), value: None }
    }

    pub fn with_value(name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        Self::Option { name: name.into(), value: Some(value.into()) }
    }

    /// An option's first word, for matching. An input's is empty.
    pub fn name(&self) -> Cow<'_, str> {
        match self {
            Self::Input(_) => "".into(),
            Self::Option { name, .. } => name.to_string_lossy(),
        }
    }

    pub fn value(&self) -> Option<&OsStr> {
        match self {
            Self::Input(_) => None,
            Self::Option { value, .. } => value.as_deref(),
        }
    }

    pub fn input(&self) -> Option<&Path> {
        match self {
            Self::Input(path) => Some(path.as_ref()),
            Self::Option { .. } => None,
        }
    }

    pub fn is(&self, patterns: &[&str]) -> bool {
        matches(&self.name(), patterns)
    }

    pub fn words(&self) -> impl Iterator<Item = &OsStr> {
        let (Self::Input(first) | Self::Option { name: first, .. }) = self;
        [first.as_os_str()].into_iter().chain(self.value())
    }
}

/// A pattern is a whole word, or a prefix followed by `*`.
pub fn matches(word: &str, patterns: &[&str]) -> bool {
    patterns.iter().any(|it| it.strip_suffix('*').map_or(word == *it, |it| word.starts_with(it)))
}

/// `--` is dropped, and an input after it that looks like an option gets `./` instead.
pub fn parse(words: Vec<OsString>) -> Vec<Argument> {
    let (mut arguments, mut words) = (Vec::new(), words.into_iter());
    let is_option = |word: &OsStr| word.len() > 1 && word.as_encoded_bytes().starts_with(b"-");
    while let Some(word) = words.next().filter(|word| word != "--") {
        let text = word.to_string_lossy();
        let has_value = matches(&text, SEPARATE_VALUE)
            || (text.len() > 2 && text.starts_with("-X") && !matches(&text, JOINED_VALUE));
        arguments.push(match is_option(&word) {
            true => {
                Argument::Option { value: has_value.then(|| words.next()).flatten(), name: word }
            }
            false => Argument::Input(word),
        });
    }
    let input = |word: OsString| if is_option(&word) { joined("./", word) } else { word };
    arguments.into_iter().chain(words.map(input).map(Argument::Input)).collect()
}

/// Not every option applies to every command, and -Werror must not mind.
pub fn quietly(options: impl IntoIterator<Item = Argument>) -> impl Iterator<Item = Argument> {
    let [start, end] =
        ["--start-no-unused-arguments", "--end-no-unused-arguments"].map(Argument::flag);
    [start].into_iter().chain(options).chain([end])
}

pub fn joined(prefix: &str, rest: impl AsRef<OsStr>) -> OsString {
    [OsStr::new(prefix), rest.as_ref()].into_iter().collect()
}

/// The file that a link writes.
pub fn output(arguments: &[Argument]) -> &Path {
    let named = arguments.iter().rev().find_map(|it| match it {
        Argument::Option { value: Some(path), .. } if it.is(&["-o", "--output"]) => Some(&**path),
        Argument::Option { name, .. } if !it.is(&["-obj*"]) => {
            name.strip_prefix("--output=").or(name.strip_prefix("-o"))
        }
        _ => None,
    });
    named.unwrap_or("a.out".as_ref()).as_ref()
}
