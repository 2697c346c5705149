//! A bar chart of ompzc's time as a fraction of LLVM's, in each mode.

use std::fmt::Write;

const LABEL_WIDTH: f64 = 190.0;
/// The length of a bar that takes as long as LLVM.
const FULL_BAR: f64 = 400.0;
const ROW_HEIGHT: f64 = 34.0;
const TOP: f64 = 56.0;
const MODES: [(&str, &str); 2] = [("copies", "#d9822b"), ("zero-copy", "#2b6cb0")];

#[derive(Default)]
pub struct Chart {
    rows: Vec<(&'static str, [f64; 2])>,
}

impl Chart {
    /// The ratios with copies and with zero-copy.
    pub fn add(&mut self, label: &'static str, ratios: [f64; 2]) {
        self.rows.push((label, ratios));
    }

    pub fn to_svg(&self) -> String {
        let (peer, bottom) = (LABEL_WIDTH + FULL_BAR, TOP + ROW_HEIGHT * self.rows.len() as f64);
        let mut svg = format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="10" y="20" font-size="14" font-weight="bold">ompzc's time as a fraction of LLVM 22's, in the same mode</text>
<path d="M{peer} {TOP}V{bottom}" stroke="#555" stroke-dasharray="4"/>
<text x="{peer}" y="{}" text-anchor="middle">LLVM</text>
"##,
            peer + 70.0,
            bottom + 10.0,
            TOP - 10.0,
        );
        let mut bar = |(x, y): (f64, f64), width: f64, colour: &str, text: &str| {
            let _ = writeln!(
                svg,
                r#"<rect x="{x}" y="{y}" width="{width:.0}" height="12" fill="{colour}"/><text x="{:.0}" y="{}">{text}</text>"#,
                x + width + 5.0,
                y + 10.0,
            );
        };
        for (place, (name, colour)) in MODES.into_iter().enumerate() {
            bar((LABEL_WIDTH + 90.0 * place as f64, TOP - 22.0), 12.0, colour, name);
        }
        for (row, (label, ratios)) in self.rows.iter().enumerate() {
            let top = TOP + ROW_HEIGHT * row as f64;
            bar((5.0, top + 7.0), 0.0, "none", label);
            for (place, ratio) in ratios.iter().enumerate() {
                let corner = (LABEL_WIDTH, top + 13.0 * place as f64);
                bar(corner, ratio.min(1.08) * FULL_BAR, MODES[place].1, &format!("{ratio:.2}"));
            }
        }
        svg + "</svg>\n"
    }
}
