//! `ompzc report`: adds up trace files.

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use ompzc_report::{Analysis, ROWS_SHOWN, printable};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

/// Less than this is read before anyone starts to wonder.
const LARGE_BYTES: u64 = 64 << 20;
/// Where stderr is a log, progress is a line for each of this many bytes.
const BYTES_PER_PROGRESS_LINE: u64 = 1 << 30;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long, conflicts_with = "html")]
    json: bool,
    /// Print a self-contained page, with a timeline and sortable tables
    #[arg(long)]
    html: bool,
    /// Write to this file; a name that ends in .html or .json also chooses the format
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print every row, not only the largest
    #[arg(long)]
    all: bool,
    /// Files from `ompzc run --trace`, such as one for each rank; - is standard input
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
}

pub fn report(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let extension = arguments.output.as_deref().and_then(Path::extension).unwrap_or_default();
    let chosen = |flag: bool, name: &str| {
        flag || (!arguments.json && !arguments.html && extension.eq_ignore_ascii_case(name))
    };
    let (report, timeline) = read_all(&distinct(arguments)?)?.finish();
    for warning in &report.warnings {
        eprintln!("ompzc: warning: {}", printable(warning));
    }
    let text = match () {
        () if chosen(arguments.html, "html") => ompzc_report::page(&report, &timeline),
        () if chosen(arguments.json, "json") => serde_json::to_string_pretty(&report)? + "\n",
        () => {
            let limit = if arguments.all { usize::MAX } else { ROWS_SHOWN };
            ompzc_report::text(&report, "ompzc report", limit) + "\n"
        }
    };
    match &arguments.output {
        Some(path) => {
            std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
        }
        None => Ok(out.write_all(text.as_bytes())?),
    }
}

/// The traces, each once however often the shell's patterns matched it.
fn distinct(arguments: &Arguments) -> Result<Vec<&Path>> {
    let identity = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut seen = std::collections::HashSet::new();
    let paths = arguments.traces.iter().map(PathBuf::as_path);
    let traces = paths.filter(|path| seen.insert(identity(path))).collect();
    match &arguments.output {
        Some(output) if seen.contains(&identity(output)) => {
            bail!("{} is one of the traces; choose another file to write to", output.display())
        }
        _ => Ok(traces),
    }
}

fn read_all(traces: &[&Path]) -> Result<Analysis> {
    let total = traces.iter().filter_map(|path| path.metadata().ok()).map(|it| it.len()).sum();
    let bar = if total < LARGE_BYTES { ProgressBar::hidden() } else { ProgressBar::new(total) };
    bar.set_style(ProgressStyle::with_template(
        "reading {wide_bar} {bytes} of {total_bytes}, {eta} left",
    )?);
    let mut analysis = Analysis::default();
    let outcome = traces.iter().try_for_each(|path| {
        let name = path.display().to_string();
        let source = open(path).with_context(|| format!("cannot open {name}{}", hint(path)))?;
        let source = Logged { source: bar.wrap_read(source), bar: &bar };
        analysis.read(&name, source).with_context(|| format!("cannot read {name}"))
    });
    bar.finish_and_clear();
    outcome.map(|()| analysis)
}

fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

fn hint(path: &Path) -> &'static str {
    match path.extension().is_some_and(|it| it == "html" || it == "json") && !path.exists() {
        true => " (to write to it, put -o before it)",
        false => "",
    }
}

/// A bar cannot be drawn in a batch job's log, so this prints a line now and then.
struct Logged<'a, R> {
    source: R,
    bar: &'a ProgressBar,
}

impl<R: Read> Read for Logged<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let before = self.bar.position() / BYTES_PER_PROGRESS_LINE;
        let count = self.source.read(buffer)?;
        let after = self.bar.position() / BYTES_PER_PROGRESS_LINE;
        if after > before && self.bar.is_hidden() {
            eprintln!("ompzc: {after} GiB read");
        }
        Ok(count)
    }
}
