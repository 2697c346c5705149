//! Markdown tables.

pub fn heading(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| {} |", columns.join(" | "));
    println!("|---|{}", "--:|".repeat(columns.len() - 1));
}

pub fn row(label: &str, cells: &[&dyn std::fmt::Display]) {
    let cells: Vec<_> = cells.iter().map(ToString::to_string).collect();
    println!("| {label} | {} |", cells.join(" | "));
}

pub fn ratio(value: f64) -> String {
    format!("{value:.2}")
}
