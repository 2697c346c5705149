//! Sizes, times and counts for people to read.

/// Three significant digits, in the largest unit that leaves at least one.
fn scaled(amount: u64, step: f64, units: &[&str]) -> String {
    let (mut value, mut unit) = (amount as f64, 0);
    while value.round() >= step && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = match value {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}

pub fn size(bytes: u64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB"])
}

pub fn duration(nanoseconds: u64) -> String {
    scaled(nanoseconds, 1000.0, &["ns", "us", "ms", "s"])
}

pub fn percent(part: u64, whole: u64) -> String {
    match part as f64 / whole as f64 * 100.0 {
        _ if part == 0 => "-".into(),
        ..0.5 => "<1%".into(),
        share => format!("{share:.0}%"),
    }
}

/// `1 copy`, `2 copies`.
pub fn counted(count: u64, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_moves_on_to_the_next_unit() {
        let sizes = [0, 1023, 1024, 10_239, (1 << 20) - 1, 3 << 29].map(size);
        assert_eq!(sizes, ["0 B", "1023 B", "1.00 KiB", "10.0 KiB", "1.00 MiB", "1.50 GiB"]);
        assert_eq!([999_999, 7_200_000_000_000].map(duration), ["1.00 ms", "7200 s"]);
    }
}
