//! `ompzc inspect --kernel`: one target region, in words.

use anyhow::{Result, bail};
use ompzc_loader::opencl_image::{Devices, Image, Kernel, Shape};
use ompzc_report::kernel_source;
use std::io::Write;
use std::path::Path;
use textwrap::Options;

const COLUMNS: usize = 100;
/// How many kernels an error offers instead.
const NEAREST: usize = 8;

fn line_of(symbol: &str) -> Option<u32> {
    kernel_source(symbol)?.1.parse().ok()
}

fn place_of(kernel: &Kernel) -> String {
    let file = kernel.notes.file.as_deref().unwrap_or("?");
    format!("{file}:{}", line_of(&kernel.name).unwrap_or(0))
}

/// `place` is `FILE:LINE` or a symbol. A template may have several kernels at one line.
pub fn keep_only(image: &mut Image, place: &str) -> Result<()> {
    let place = place.trim();
    let (file, line) = place.rsplit_once(':').unwrap_or(("", place));
    let line = line.trim().parse::<u32>().ok();
    // Format 1 names no files.
    let is_in_file = |it: &Kernel| {
        file.is_empty() || it.notes.file.is_none() || it.notes.is_in_file(file.trim())
    };
    let is_at_line = |symbol: &str| symbol == place || (line.is_some() && line_of(symbol) == line);
    let is_named = |it: &Kernel| it.name == place || (is_at_line(&it.name) && is_in_file(it));
    if image.kernels.iter().any(is_named) {
        image.kernels.retain(is_named);
        image.constructor = None;
        return Ok(());
    }
    if let Some(region) = image.refused.iter().find(|it| is_at_line(&it.name)) {
        bail!("the region at {place} has no kernel:\n{}", region.reasons.join("\n"));
    }
    let distance = |it: &Kernel| line.zip(line_of(&it.name)).map(|(a, b)| a.abs_diff(b));
    image.kernels.sort_by_key(|it| (!is_in_file(it), distance(it)));
    let nearest: Vec<_> = image.kernels.iter().take(NEAREST).map(place_of).collect();
    bail!(
        "no kernel is at `{place}`; give a target construct's FILE:LINE, such as {}",
        nearest.join(", ")
    )
}

pub fn explain(kernel: &Kernel, out: &mut impl Write) -> Result<()> {
    let function = kernel_source(&kernel.name).map(|it| it.0).unwrap_or_default();
    writeln!(out, "{} in {function}\n  {}", place_of(kernel), kernel.name)?;
    let shapes =
        [Shape::Flat, Shape::Spmd, Shape::Group, Shape::Solo].into_iter().filter_map(|shape| {
            let mut variants = kernel.variants.iter().filter(|it| it.shape == shape);
            let devices = match (variants.next()?.devices, variants.next()) {
                (Devices::Cpus, None) => " on CPUs",
                (Devices::Gpus, None) => " on GPUs",
                _ => "",
            };
            Some((format!("{}{devices}", shape.name()), meaning(shape).to_owned()))
        });
    section("Shapes, of which a launch takes the first that suits it", shapes, out)?;
    let lacks = kernel.notes.lacks.iter().map(|it| (it.shape.clone(), it.reason.clone()));
    section("Shapes that it lacks", lacks, out)?;
    let loops = kernel.notes.loops.iter().map(|it| {
        let file = Path::new(&it.file).file_name().unwrap_or_default().display();
        let verdict = match &it.obstacle {
            Some(why) => format!("not vectorised: {why}"),
            None => format!("vectorised, {} iterations at a time", it.lanes),
        };
        (format!("{file}:{}", it.line), verdict)
    });
    section("Innermost loops on a CPU", loops, out)?;
    Ok(writeln!(out)?)
}

fn meaning(shape: Shape) -> &'static str {
    match shape {
        Shape::Flat => {
            "a work-item is an iteration. Not with `num_teams` or an inner `parallel`, nor on a CPU \
             if a loop is vectorised"
        }
        Shape::Spmd => "a work-group is a team, whose threads all run the same code",
        Shape::Group => "a work-group is a team, whose first thread hands out work to the others",
        Shape::Solo | Shape::Unknown => "a work-item is a team of one thread",
    }
}

fn section(
    title: &str,
    rows: impl Iterator<Item = (String, String)>,
    out: &mut impl Write,
) -> Result<()> {
    let rows: Vec<_> = rows.collect();
    let Some(width) = rows.iter().map(|it| it.0.chars().count()).max() else { return Ok(()) };
    writeln!(out, "\n{title}")?;
    for (label, text) in rows {
        let (first, others) = (format!("  {label:width$}  "), " ".repeat(width + 4));
        let options = Options::new(COLUMNS).initial_indent(&first).subsequent_indent(&others);
        writeln!(out, "{}", textwrap::fill(&text, options))?;
    }
    Ok(())
}
