//! The environment variables that stand in for the clauses of a `teams` construct.

use ompzc_plugin_api::{Error, ErrorKind, Result};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TeamSettings {
    /// `OMP_NUM_TEAMS`.
    pub teams: Option<u64>,
    /// `OMP_TEAMS_THREAD_LIMIT`.
    pub thread_limit: Option<u64>,
}

impl TeamSettings {
    pub fn from_environment() -> Result<Self> {
        let read = |variable| {
            parse_count(variable, &std::env::var_os(variable).unwrap_or_default().to_string_lossy())
        };
        Ok(Self { teams: read("OMP_NUM_TEAMS")?, thread_limit: read("OMP_TEAMS_THREAD_LIMIT")? })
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
