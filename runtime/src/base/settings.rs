//! The environment variables, read once and checked strictly.
#![forbid(unsafe_code)]

use ompzc_plugin_api::{ImageKind, MemoryChoice, parse_size, parse_switch};
use std::ffi::OsString;
use std::path::PathBuf;
use tracing_subscriber::filter::{LevelFilter, Targets};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{variable}={value:?} is not understood; use {choices}")]
pub struct SettingError {
    variable: &'static str,
    value: String,
    choices: String,
}

type Result<T> = std::result::Result<T, SettingError>;

/// What the user asked of zero-copy, and through which setting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ZeroCopy {
    Auto,
    On(&'static str),
    Off(&'static str),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PluginChoice {
    Auto,
    OpenCl,
    Host,
    Path(PathBuf),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct PoolSettings {
    pub idle_bytes: Option<u64>,
    pub idle_fraction: Option<f64>,
    /// The largest block that is pooled.
    pub threshold: Option<u64>,
    pub debug_fill: bool,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub zero_copy: ZeroCopy,
    pub plugin: PluginChoice,
    /// Types, indices and name parts, in lower case. Empty means all.
    pub devices: Vec<String>,
    pub image: Option<ImageKind>,
    pub memory: MemoryChoice,
    /// A construct that gives the host nothing to see returns before the device has finished.
    pub defer_waits: bool,
    /// A signal handler names the region whose kernel has faulted.
    pub crash_reports: bool,
    pub log: Option<Targets>,
    /// With `%p` and `%r` still in it.
    pub trace: Option<PathBuf>,
    pub summary: bool,
    /// With `%p` and `%r` still in it.
    pub profile: Option<PathBuf>,
    pub profile_granularity_us: u64,
    /// The file that `ompzc check` reads.
    pub check: Option<PathBuf>,
    /// The bits of `LIBOMPTARGET_INFO`.
    pub info: u32,
    /// The user set `OMP_DEFAULT_DEVICE`, which libomp reads.
    pub has_default_device: bool,
    pub always_attach: bool,
    pub eager_maps: bool,
    pub pool: PoolSettings,
    /// Lay memory plans out one resource to a block.
    pub individual_plans: bool,
    /// The smallest allocation that `--shared-heap` serves.
    pub shared_heap_min: u64,
    /// The smallest mapping that is imported.
    pub import_min: u64,
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        Self::read(&|name| std::env::var_os(name))
    }

    pub fn read(lookup: &dyn Fn(&str) -> Option<OsString>) -> Result<Self> {
        use {ImageKind::*, MemoryChoice::*};
        let variables = Variables(lookup);
        let images = [("auto", None), ("opencl", Some(OpenCl)), ("native", Some(Native))];
        let memories = [("auto", Auto), ("usm", Usm), ("svm", Svm), ("buffer", Buffer)];
        let layouts = [("pooled", false), ("individual", true)];
        let bits = "a bit mask such as 32, 0x20 or -1";
        // The OpenCL plugin reads this one itself.
        variables.switch("OMPZC_REACHES_HOST")?;
        Ok(Self {
            zero_copy: variables.zero_copy()?,
            plugin: variables.plugin()?,
            devices: variables.devices(),
            image: variables.choice("OMPZC_IMAGE", &images)?.flatten(),
            memory: variables.choice("OMPZC_MEMORY", &memories)?.unwrap_or(Auto),
            defer_waits: variables.switch("OMPZC_DEFER_WAITS")?,
            crash_reports: variables
                .parsed("OMPZC_CRASH_REPORTS", SWITCH_CHOICES, parse_switch)?
                .unwrap_or(true),
            log: variables.parsed("OMPZC_LOG", LOG_CHOICES, parse_filter)?,
            trace: variables.path("OMPZC_TRACE"),
            summary: variables.switch("OMPZC_SUMMARY")?,
            profile: variables.path("LIBOMPTARGET_PROFILE"),
            profile_granularity_us: variables
                .parsed("LIBOMPTARGET_PROFILE_GRANULARITY", "whole microseconds", |it| {
                    it.parse().ok()
                })?
                .unwrap_or(0),
            check: variables.path("OMPZC_CHECK"),
            info: variables.parsed("LIBOMPTARGET_INFO", bits, parse_bits)?.unwrap_or(0),
            has_default_device: variables.text("OMP_DEFAULT_DEVICE").is_some(),
            always_attach: variables.switch("LIBOMPTARGET_TREAT_ATTACH_AUTO_AS_ALWAYS")?,
            eager_maps: variables.switch("OMPX_EAGER_ZERO_COPY_MAPS")?,
            pool: variables.pool()?,
            individual_plans: variables.choice("OMPZC_PLAN_LAYOUT", &layouts)?.unwrap_or(false),
            shared_heap_min: variables
                .parsed("OMPZC_SHARED_HEAP_MIN", SIZE, parse_size)?
                .unwrap_or(64 << 10),
            import_min: variables.parsed("OMPZC_IMPORT_MIN", SIZE, parse_size)?.unwrap_or(1 << 20),
        })
    }
}

const SIZE: &str = "a size such as 0, 4096, 512M or 1.5GiB";
const SWITCH_CHOICES: &str = "on or off (also 1/0, true/false, yes/no)";
const LOG_CHOICES: &str =
    "a level (off, error, warn, info, debug, trace) or a list such as info,ompzc::map=debug";

struct Variables<'a>(&'a dyn Fn(&str) -> Option<OsString>);

impl Variables<'_> {
    /// The value without surrounding spaces; `None` when that leaves nothing.
    fn path(&self, variable: &str) -> Option<PathBuf> {
        use std::os::unix::ffi::OsStrExt;
        let value = self.0(variable)?;
        let trimmed = std::ffi::OsStr::from_bytes(value.as_bytes().trim_ascii());
        (!trimmed.is_empty()).then(|| trimmed.into())
    }

    fn text(&self, variable: &str) -> Option<String> {
        let text = self.path(variable)?.to_string_lossy().trim().to_owned();
        (!text.is_empty()).then_some(text)
    }

    /// Gives `parse` the value in lower case.
    fn parsed<T>(
        &self,
        variable: &'static str,
        choices: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.text(variable) else { return Ok(None) };
        let parsed = parse(&value.to_lowercase());
        parsed.map(Some).ok_or_else(|| SettingError { variable, value, choices: choices.into() })
    }

    fn choice<T: Copy>(&self, variable: &'static str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
        self.parsed(variable, &format!("one of {}", words.join(", ")), |value| {
            choices.iter().find(|(word, _)| *word == value).map(|&(_, choice)| choice)
        })
    }

    fn switch(&self, variable: &'static str) -> Result<bool> {
        Ok(self.parsed(variable, SWITCH_CHOICES, parse_switch)?.unwrap_or(false))
    }

    fn zero_copy(&self) -> Result<ZeroCopy> {
        let choices = format!("auto, {SWITCH_CHOICES}");
        let ours = self.parsed("OMPZC_ZERO_COPY", &choices, |value| match parse_switch(value) {
            Some(true) => Some(ZeroCopy::On("OMPZC_ZERO_COPY=on")),
            Some(false) => Some(ZeroCopy::Off("OMPZC_ZERO_COPY=off")),
            None => (value == "auto").then_some(ZeroCopy::Auto),
        })?;
        if self.path("OMPZC_CHECK").is_some() {
            return Ok(ZeroCopy::Off("ompzc check needs separate storage"));
        }
        if let Some(choice) = ours {
            return Ok(choice);
        }
        let xnack = self.parsed("HSA_XNACK", SWITCH_CHOICES, parse_switch)?;
        // As in LLVM, no XNACK means no zero-copy, whatever else is set.
        Ok(match (xnack, self.switch("OMPX_APU_MAPS")?) {
            (Some(false), _) => ZeroCopy::Off("HSA_XNACK=0"),
            (_, true) => ZeroCopy::On("OMPX_APU_MAPS=1"),
            _ => ZeroCopy::Auto,
        })
    }

    fn plugin(&self) -> Result<PluginChoice> {
        const VARIABLE: &str = "OMPZC_PLUGIN";
        let choices = "auto, opencl, host, or a plugin's path with a / in it";
        let choice = self.parsed(VARIABLE, choices, |value| match value {
            "auto" => Some(PluginChoice::Auto),
            "opencl" => Some(PluginChoice::OpenCl),
            "host" => Some(PluginChoice::Host),
            _ => self.path(VARIABLE).filter(|_| value.contains('/')).map(PluginChoice::Path),
        })?;
        Ok(choice.unwrap_or(PluginChoice::Auto))
    }

    fn devices(&self) -> Vec<String> {
        let list = self.text("OMPZC_DEVICES").unwrap_or_default().to_lowercase();
        let parts = list.split([',', ';']).map(str::trim).filter(|part| !part.is_empty());
        let parts: Vec<_> = parts.map(str::to_owned).collect();
        if parts.iter().any(|part| part == "all") { Vec::new() } else { parts }
    }

    fn pool(&self) -> Result<PoolSettings> {
        const FRACTION: &str = "a fraction from 0 to 1, or a percentage";
        Ok(PoolSettings {
            idle_bytes: self.parsed("OMPZC_POOL_LIMIT", SIZE, parse_size)?,
            idle_fraction: self.parsed("OMPZC_POOL_FRACTION", FRACTION, parse_fraction)?,
            threshold: self.parsed("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", SIZE, parse_size)?,
            debug_fill: self.switch("OMPZC_POOL_FILL")?,
        })
    }
}

fn parse_bits(value: &str) -> Option<u32> {
    let number = match value.strip_prefix("0x") {
        Some(hexadecimal) => i64::from_str_radix(hexadecimal, 16).ok(),
        None => value.parse().ok().or_else(|| parse_switch(value).map(i64::from)),
    };
    number.filter(|bits| (i32::MIN.into()..=u32::MAX.into()).contains(bits)).map(|bits| bits as u32)
}

fn parse_fraction(value: &str) -> Option<f64> {
    let fraction = match value.strip_suffix('%') {
        Some(percent) => percent.trim().parse::<f64>().ok()? / 100.0,
        None => value.parse().ok()?,
    };
    (0.0..=1.0).contains(&fraction).then_some(fraction)
}

/// A filter's grammar takes any word for a target, so a misspelt level would silently log nothing.
fn parse_filter(value: &str) -> Option<Targets> {
    if let Some(on) = parse_switch(value) {
        let level = if on { LevelFilter::INFO } else { LevelFilter::OFF };
        return Some(Targets::new().with_default(level));
    }
    let compact: String = value.split_whitespace().collect();
    let filter: Targets = compact.trim_matches(',').parse().ok()?;
    filter.iter().all(|(target, _)| target.starts_with("ompzc")).then_some(filter)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pairs: &[(&str, &str)]) -> Result<Settings> {
        Settings::read(&|name| pairs.iter().find(|it| it.0 == name).map(|it| it.1.into()))
    }

    #[test]
    fn values_ignore_case_and_spaces_and_empty_means_unset() {
        for typed in ["off", " OFF ", "0", "False", "no\r", "\u{a0}off"] {
            let settings = read(&[("OMPZC_ZERO_COPY", typed)]).unwrap();
            assert!(matches!(settings.zero_copy, ZeroCopy::Off(_)), "{typed:?}");
        }
        let blank = read(&[("OMPZC_ZERO_COPY", " "), ("OMPZC_TRACE", "")]).unwrap();
        assert_eq!((blank.zero_copy, blank.trace), (ZeroCopy::Auto, None));
        assert_eq!(read(&[("OMPZC_DEVICES", " GPU, 1 ,")]).unwrap().devices, ["gpu", "1"]);
        let plugin = read(&[("OMPZC_PLUGIN", " /Lib/My.so ")]).unwrap().plugin;
        assert_eq!(plugin, PluginChoice::Path("/Lib/My.so".into()));
    }

    #[test]
    fn amd_variables_count_only_when_ours_is_unset() {
        let zero_copy = |pairs: &[(&str, &str)]| read(pairs).unwrap().zero_copy;
        assert_eq!(zero_copy(&[("OMPX_APU_MAPS", "1")]), ZeroCopy::On("OMPX_APU_MAPS=1"));
        assert_eq!(zero_copy(&[("HSA_XNACK", "1")]), ZeroCopy::Auto);
        let both = [("HSA_XNACK", "0"), ("OMPX_APU_MAPS", "1")];
        assert_eq!(zero_copy(&both), ZeroCopy::Off("HSA_XNACK=0"));
        assert_eq!(zero_copy(&[("HSA_XNACK", "0"), ("OMPZC_ZERO_COPY", "auto")]), ZeroCopy::Auto);
    }

    #[test]
    fn a_wrong_value_names_the_variable_and_its_choices() {
        let error = read(&[("OMPZC_IMAGE", "Spirv")]).unwrap_err().to_string();
        assert_eq!(
            error,
            "OMPZC_IMAGE=\"Spirv\" is not understood; use one of auto, opencl, native"
        );
        for (variable, value) in [
            ("OMPZC_PLUGIN", "cuda"),
            ("OMPZC_LOG", "verbose"),
            ("OMPZC_LOG", "ompzc=loud"),
            ("OMPZC_POOL_LIMIT", "1,5G"),
            ("OMPZC_POOL_LIMIT", "-1"),
            ("OMPZC_POOL_FRACTION", "50"),
            ("LIBOMPTARGET_INFO", "all"),
        ] {
            assert!(read(&[(variable, value)]).unwrap_err().to_string().starts_with(variable));
        }
    }

    #[test]
    fn numbers_as_people_write_them() {
        assert_eq!(parse_size("1.5 gib"), Some(3 << 29));
        assert_eq!(parse_size("512m"), Some(512 << 20));
        assert_eq!(parse_size("4096"), Some(4096));
        assert_eq!(parse_size("4 parsecs"), None);
        assert_eq!(parse_fraction("25 %"), Some(0.25));
        assert_eq!([parse_bits("-1"), parse_bits("0x20")], [Some(u32::MAX), Some(32)]);
        assert!(parse_filter("info, ompzc::map = debug").is_some());
    }
}
