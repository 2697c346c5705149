//! The HTML report, in a real browser.

use super::report::{ODD_FILE, ODD_NAME};
use super::{source, traced};
use ompzc_tests::{ompzc, succeed};
use serde_json::{Value, json};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

/// Opens the page with `use_page.js` added, and returns what that saw.
fn use_in_browser(page: &Path) -> Value {
    let script = format!("<script>{}</script></body>", include_str!("use_page.js"));
    let text = std::fs::read_to_string(page).unwrap();
    std::fs::write(page, text.replace("</body>", &script)).unwrap();
    let profile = tempfile::tempdir().unwrap();
    let mut browser = Command::new("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    browser.args(["--disable-background-networking", "--disable-component-update"]);
    // Chromium refuses to start its sandbox as root.
    browser.args((profile.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", profile.path().display()));
    let document = succeed(browser.args(["--window-size=1200,900", "--dump-dom"]).arg(page));
    let seen = document.rsplit_once("<output>").and_then(|it| it.1.split_once("</output>"));
    serde_json::from_str(seen.unwrap_or_else(|| panic!("the script failed:\n{document}")).0)
        .unwrap()
}

#[test]
fn the_page_sorts_filters_zooms_and_keeps_names_as_text() {
    let programs = ["waste.c", "names.cpp"].map(|name| source(name).build());
    let traces = programs.each_ref().map(|program| traced(program, "trace", &[]).1);
    let page = programs[0].folder().join("report.html");
    succeed(ompzc().args(["report", "-o"]).arg(&page).args(traces));
    let seen = use_in_browser(&page);

    assert_eq!((&seen["title"], &seen["foreignElements"]), (&json!("ompzc report"), &json!(0)));
    assert_eq!(seen["filtered"], json!([[ODD_NAME, format!("{ODD_FILE}:1")]]));
    assert_eq!(seen["wasted"], json!(["a[0:N]", "b[0:N]", "c[0:N]", "e[0:N]", "constant"]));
    // By value, not as text.
    assert_eq!(seen["mostSent"], "80.0 KiB");
    assert_eq!(seen["leastSent"], json!(["–", "8 B", "40 B", "256 B", "16.0 KiB", "80.0 KiB"]));
    assert!(seen["colours"].as_u64().unwrap() >= 3, "{seen}");
    assert!(seen["pointed"].as_str().unwrap().contains("kernels: main at "), "{seen}");
    assert_eq!(seen["zoom"], json!({"changes": true, "resets": true}));
}
