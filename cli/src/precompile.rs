//! `ompzc precompile`.

use crate::installation;
use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use ompzc_loader::binary::Binary;
use ompzc_loader::format::ImageFormat;
use ompzc_plugin_api::Progress;
use ompzc_runtime::{Precompiler, Target};
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

/// Where stderr is a log, progress is a line this often.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Arguments {
    /// Executables or shared libraries. The libraries that they are linked to are included
    #[arg(required = true, value_name = "BINARY")]
    binaries: Vec<PathBuf>,
    /// How many kernels to compile at a time [default: one for each core]
    #[arg(short, long)]
    jobs: Option<NonZeroUsize>,
}

/// An opencl image, and the file that it is from.
struct Found {
    path: PathBuf,
    image: Vec<u8>,
}

pub fn precompile(arguments: &Arguments, out: &mut impl Write) -> Result<()> {
    let mut all: Vec<Found> = Vec::new();
    for name in &arguments.binaries {
        for found in images_with_libraries(name)? {
            if !all.iter().any(|it| it.image == found.image) {
                all.push(found);
            }
        }
    }
    if all.is_empty() {
        return Ok(writeln!(out, "nothing to compile: native images are machine code already")?);
    }
    let jobs = arguments.jobs.or_else(|| std::thread::available_parallelism().ok());
    let precompiler = Precompiler::start(&installation::library_folder()?)?;
    for found in &all {
        let (path, mut is_served) = (found.path.display(), false);
        for target in precompiler.targets() {
            let heading = format!("{path} on {}", target.info().name);
            if let Err(why) = target.check(&found.image) {
                writeln!(out, "{heading}: left out, since {why}")?;
                continue;
            }
            let start = Instant::now();
            let Progress { cached, compiled, .. } =
                fill(&target, found, jobs.map_or(1, usize::from)).context(heading.clone())?;
            let seconds = start.elapsed().as_secs_f64();
            writeln!(
                out,
                "{heading}: {compiled} compiled in {seconds:.1} s, {cached} already cached"
            )?;
            is_served = true;
        }
        ensure!(is_served, "no device can run the opencl image of {path}");
    }
    Ok(())
}

fn fill(target: &Target<'_>, found: &Found, jobs: usize) -> Result<Progress> {
    let style = ProgressStyle::with_template("compiling {wide_bar} {pos}/{len}, {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style);
    let (mut last, mut logged_at) = (Progress::default(), Instant::now());
    let outcome = target.precompile(&found.image, jobs, |progress| {
        let (done, due) = (progress.compiled, progress.total - progress.cached);
        bar.set_length(due);
        bar.set_position(done);
        if !io::stderr().is_terminal() && logged_at.elapsed() >= LOG_INTERVAL {
            let _ = writeln!(io::stderr(), "ompzc: compiled {done} of {due}");
            logged_at = Instant::now();
        }
        last = progress;
    });
    bar.finish_and_clear();
    Ok(outcome.map(|()| last)?)
}

/// Empty if there are only native images.
fn images_with_libraries(name: &Path) -> Result<Vec<Found>> {
    let on_path = || which::which(name).unwrap_or_else(|_| name.into());
    let path = if name.exists() { name.into() } else { on_path() };
    let (mut all, mut offloads) = (Vec::new(), false);
    let mut add = |path: &Path| -> Result<()> {
        let context = || format!("cannot read {}", path.display());
        let bytes = std::fs::read(path).with_context(context)?;
        for container in Binary::parse(&bytes).with_context(context)?.containers {
            match ImageFormat::of(container.image) {
                ImageFormat::OpenCl => {
                    all.push(Found { path: path.into(), image: container.image.into() })
                }
                ImageFormat::Native => offloads = true,
                _ => {}
            }
        }
        Ok(())
    };
    add(&path)?;
    linked_libraries(&path)?.iter().try_for_each(|library| add(library))?;
    if all.is_empty() && !offloads {
        bail!(
            "neither {} nor a library that it is linked to has an image; link it with `ompzc cc`, \
             or name the libraries that it opens with dlopen",
            path.display()
        );
    }
    Ok(all)
}

/// Where the dynamic linker finds them under this environment.
fn linked_libraries(binary: &Path) -> Result<Vec<PathBuf>> {
    let output = Command::new("ldd").arg(std::path::absolute(binary)?).output();
    let output = output.context("cannot run ldd, which finds the program's libraries")?;
    let listing = String::from_utf8_lossy(&output.stdout);
    let mut libraries = Vec::new();
    for line in listing.lines().map(str::trim) {
        if let Some(name) = line.strip_suffix(" => not found") {
            // `ompzc run` supplies these, and they have no kernels.
            if !name.starts_with("libomp") {
                eprintln!(
                    "ompzc: warning: {name} is not found, so any kernels in it are left out; set LD_LIBRARY_PATH"
                );
            }
        } else if let Some((place, _address)) = line.rsplit_once(" (") {
            let path = place.split_once(" => ").map_or(place, |it| it.1);
            libraries.extend(path.contains('/').then(|| PathBuf::from(path)));
        }
    }
    Ok(libraries)
}
