//! Sizes as users write them in environment variables.

/// `value` is in lower case. Units are powers of 1024, however they are spelled.
pub fn parse_size(value: &str) -> Option<u64> {
    let number = value.trim_end_matches(char::is_alphabetic);
    let unit = &value[number.len()..];
    let power = ["", "k", "m", "g", "t"].iter().position(
        |prefix| matches!(unit.strip_prefix(prefix), Some("" | "b" | "ib") if unit != "ib"),
    )?;
    let amount: f64 = number.trim().parse().ok()?;
    (amount >= 0.0).then(|| (amount * 1024f64.powi(power as i32)) as u64)
}
