//! The environment variables that size a launch's teams, its stacks, the heap and the set of builders.

use ompzc_plugin_api::{Error, ErrorKind, Result, parse_size, parse_switch};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TeamSettings {
    /// `OMP_NUM_TEAMS`.
    pub teams: Option<u64>,
    /// `OMP_TEAMS_THREAD_LIMIT`.
    pub thread_limit: Option<u64>,
    /// `OMPZC_STACK_SIZE`.
    pub stack_bytes: Option<u64>,
}

const DEFAULT_HEAP_BYTES: u64 = 64 << 20;

fn read(variable: &str) -> String {
    std::env::var_os(variable).unwrap_or_default().to_string_lossy().into_owned()
}

/// They follow the plugin's own options for the driver's compiler.
pub fn build_options() -> String {
    read("OMPZC_BUILD_OPTIONS").trim().into()
}

pub fn heap_bytes() -> Result<u64> {
    Ok(read_size("OMPZC_HEAP_SIZE")?
        .or(read_size("LIBOMPTARGET_HEAP_SIZE")?)
        .unwrap_or(DEFAULT_HEAP_BYTES))
}

/// `None` leaves the number to us.
pub fn build_jobs() -> Result<Option<usize>> {
    let value = read("OMPZC_BUILD_JOBS").trim().to_lowercase();
    match (value.parse::<u8>(), parse_switch(&value)) {
        (Ok(count), _) => Ok(Some(count.into())),
        (_, Some(false)) => Ok(Some(0)),
        (_, Some(true)) => Ok(None),
        _ if matches!(&*value, "" | "auto") => Ok(None),
        _ => {
            let why =
                format!("OMPZC_BUILD_JOBS is `{value}`; give it `auto`, or a number from 0 to 255");
            Err(Error::new(ErrorKind::Failed, why))
        }
    }
}

fn read_size(variable: &str) -> Result<Option<u64>> {
    let value = read(variable);
    let value = value.trim();
    let why = || format!("{variable} is `{value}`; give it a size such as 4096, 512K or 1.5GiB");
    let size =
        || parse_size(&value.to_lowercase()).ok_or_else(|| Error::new(ErrorKind::Failed, why()));
    (!value.is_empty()).then(size).transpose()
}

impl TeamSettings {
    pub fn from_environment() -> Result<Self> {
        let count = |variable| parse_count(variable, &read(variable));
        Ok(Self {
            teams: count("OMP_NUM_TEAMS")?,
            thread_limit: count("OMP_TEAMS_THREAD_LIMIT")?,
            stack_bytes: read_size("OMPZC_STACK_SIZE")?,
        })
    }
}

fn parse_count(variable: &str, value: &str) -> Result<Option<u64>> {
    let value = value.trim();
    match value.parse::<i32>() {
        Ok(count @ 1..) => Ok(Some(count as u64)),
        _ if value.is_empty() => Ok(None),
        _ => {
            let most = i32::MAX;
            let why = format!("{variable} is `{value}`; give it a whole number from 1 to {most}");
            Err(Error::new(ErrorKind::Failed, why))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_positive_or_unset() {
        assert_eq!(parse_count("N", " 12 ").unwrap(), Some(12));
        assert_eq!(parse_count("N", " ").unwrap(), None);
        for value in ["0", "-1", "4,2", "many", "2147483648"] {
            let message = parse_count("OMP_NUM_TEAMS", value).unwrap_err().to_string();
            assert!(message.contains("OMP_NUM_TEAMS") && message.contains(value), "{message}");
        }
    }
}
