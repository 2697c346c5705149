//! A report as one HTML file that needs no network.

use crate::{Report, Timeline};

/// The data goes in as JSON, and the script puts it into the document only as text.
pub fn page(report: &Report, timeline: &Timeline) -> String {
    let data = serde_json::json!({ "report": report, "timeline": timeline }).to_string();
    format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        // Without a `<`, no name can end the element or start a comment in it.
        data = data.replace('<', "\\u003c"),
        script =
            [include_str!("format.js"), include_str!("timeline.js"), include_str!("tables.js")]
                .concat(),
    )
}
