//! What costs the most time comes first, whatever its size.
#![allow(clippy::unwrap_used)]

use ompzc_report::{Analysis, ROWS_SHOWN, text};

fn copy(name: &str, bytes: u64, nanoseconds: u64) -> String {
    let common = format!(r#""name":"{name}","bytes":{bytes},"direction":"h2d","reason":"why""#);
    format!(
        r#"{{"event":"transfer",{common},"elided":false}}
           {{"event":"copied",{common},"duration_ns":{nanoseconds}}}"#
    )
}

fn launch(kernel: &str, teams: u64, nanoseconds: u64) -> String {
    format!(
        r#"{{"event":"launch","kernel":"{kernel}","shape":"spmd","teams":{teams},"threads":64}}
           {{"event":"ran","kernel":"{kernel}","duration_ns":{nanoseconds}}}"#
    )
}

#[test]
fn lines_tables_and_rows_are_in_order_of_time() {
    let events = [
        r#"{"event":"header","format":1}
           {"event":"build","kernel":"short","cached":false,"duration_ns":500}
           {"event":"chore","chore":"find_devices","duration_ns":20}
           {"event":"chore","chore":"load_image","duration_ns":30}"#
            .to_owned(),
        copy("large", 4096, 10),
        copy("slow", 8, 40),
        launch("short", 1, 100),
        launch("long", 16, 100),
        launch("long", 4, 200),
    ];
    let mut analysis = Analysis::default();
    analysis.read("t", events.join("\n").as_bytes()).unwrap();
    let expected = "\
report
  compiling   500 ns   50%  1 kernel compiled and 0 from the cache; see `ompzc precompile`
  kernels     400 ns   40%  3 launches
  copied       50 ns    5%  4.01 KiB to the device and 0 B to the host: 2 copies
  start-up     50 ns    5%  loading images 30 ns, finding devices 20 ns
  elided                    0 B: 0 transfers

Kernel in  Line  Shape  Teams  Threads  Launches    Each    Time  Share
long       ?     spmd    4-16       64         2  150 ns  300 ns    75%
short      ?     spmd       1       64         1  100 ns  100 ns    25%

Variable  Line  To device  To host  Elided   Time  Why
slow      ?           8 B        -       -  40 ns  1
large     ?      4.00 KiB        -       -  10 ns  1
  1: why

Compile with -g for names and lines.";
    assert_eq!(text(&analysis.finish().0, "report", ROWS_SHOWN), expected);
}
