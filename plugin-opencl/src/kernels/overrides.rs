//! `OMPZC_LAUNCH`: the shape, teams or threads that the user forces on single kernels, as in
//! `app.c:42 shape=spmd threads=64; app.c:57 teams=4`.

use super::plan::Forced;
use crate::error::warn;
use crate::lifetime;
use ompzc_loader::opencl_image::{Kernel, MAX_THREADS, Shape};
use ompzc_loader::symbols::kernel_source;
use ompzc_plugin_api::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const VARIABLE: &str = "OMPZC_LAUNCH";
const SHAPES: [Shape; 4] = [Shape::Solo, Shape::Flat, Shape::Spmd, Shape::Group];
/// Of the kernels that a warning offers.
const MOST_LISTED: usize = 8;

#[derive(Default)]
struct Override {
    /// `FILE:LINE`, or a symbol.
    kernel: String,
    forced: Forced,
    has_matched: AtomicBool,
    /// Other kernels, each with whether it is in the same file.
    others: Mutex<Vec<(bool, String)>>,
}

static OVERRIDES: LazyLock<Result<Vec<Override>>> = LazyLock::new(|| {
    let value = std::env::var_os(VARIABLE).unwrap_or_default();
    let all = parse(&value.to_string_lossy()).map_err(failure)?;
    if !all.is_empty() {
        // Until then a library with the kernel may still be opened.
        lifetime::at_exit(warn_of_unmatched);
    }
    Ok(all)
});

fn failure(why: String) -> Error {
    Error::new(ErrorKind::Failed, format!("{VARIABLE}: {why}"))
}

/// Fails if the kernel cannot run that way on this class of device.
pub fn forced_on(kernel: &Kernel, is_cpu: bool) -> Result<Forced> {
    let mut all = Forced::default();
    for each in OVERRIDES.as_ref().map_err(Clone::clone)? {
        if !each.names(kernel) {
            each.note_other(kernel);
            continue;
        }
        each.has_matched.store(true, Relaxed);
        let Forced { shape, teams, threads } = each.forced;
        all = Forced {
            shape: shape.or(all.shape),
            teams: teams.or(all.teams),
            threads: threads.or(all.threads),
        };
        check(all, kernel, is_cpu).map_err(|why| failure(format!("{} {why}", each.kernel)))?;
    }
    Ok(all)
}

fn check(forced: Forced, kernel: &Kernel, is_cpu: bool) -> std::result::Result<(), String> {
    let shapes: Vec<_> =
        SHAPES.into_iter().filter(|&it| kernel.variant(it, is_cpu).is_some()).collect();
    let suits = |shape: Shape| {
        (shape != Shape::Flat || forced.teams.is_none())
            && (shape != Shape::Solo || forced.threads <= Some(1))
    };
    let problem = match forced.shape {
        Some(shape) if !shapes.contains(&shape) => format!("has no {} shape", shape.name()),
        Some(Shape::Flat) if !suits(Shape::Flat) => "has no teams in the flat shape".into(),
        Some(shape) if !suits(shape) => "has one thread to a team in the solo shape".into(),
        None if !shapes.iter().any(|&it| suits(it)) => {
            "has no shape with teams of several threads".into()
        }
        _ => return Ok(()),
    };
    Err(format!("{problem}; its shapes on this device are {}", names(&shapes)))
}

fn names(shapes: &[Shape]) -> String {
    shapes.iter().map(|it| it.name()).collect::<Vec<_>>().join(", ")
}

/// Its `FILE:LINE`, or else its symbol.
fn label(kernel: &Kernel) -> String {
    let place = kernel.notes.file.as_ref().zip(kernel_source(&kernel.name));
    place.map_or_else(|| kernel.name.clone(), |(file, (_, line))| format!("{file}:{line}"))
}

impl Override {
    fn names(&self, kernel: &Kernel) -> bool {
        let line = self.kernel.rsplit_once(':').map(|it| it.1);
        let is_on_line = kernel_source(&kernel.name).is_some_and(|it| Some(it.1) == line);
        self.kernel == kernel.name || (is_on_line && self.is_in_file_of(kernel))
    }

    fn is_in_file_of(&self, kernel: &Kernel) -> bool {
        self.kernel.rsplit_once(':').is_some_and(|(file, _)| kernel.notes.is_in_file(file))
    }

    fn note_other(&self, kernel: &Kernel) {
        let (mut others, other) = (self.others.lock(), (self.is_in_file_of(kernel), label(kernel)));
        if !others.contains(&other) {
            others.push(other);
        }
    }
}

extern "C" fn warn_of_unmatched() {
    let all = OVERRIDES.iter().flatten().filter(|_| !lifetime::is_forked());
    for each in all.filter(|it| !it.has_matched.load(Relaxed)) {
        let mut others = each.others.lock();
        others.sort_by_key(|&(is_in_file, _)| !is_in_file);
        let listed: Vec<_> = others.iter().take(MOST_LISTED).map(|it| &*it.1).collect();
        let rest = if others.len() > MOST_LISTED { " and others" } else { "" };
        let (name, listed) = (&each.kernel, listed.join(", "));
        warn(format_args!("{VARIABLE}: no kernel is at {name}; there are {listed}{rest}"));
    }
}

fn parse(value: &str) -> std::result::Result<Vec<Override>, String> {
    value.split(';').map(str::trim).filter(|it| !it.is_empty()).map(parse_one).collect()
}

fn parse_one(text: &str) -> std::result::Result<Override, String> {
    let is_gap = |it: char| it.is_whitespace() || it == ',';
    let form = || {
        format!(
            "`{text}` is not understood; give FILE:LINE or a kernel's symbol, and then any of \
             shape=, teams= and threads=, as in `app.c:42 shape=spmd threads=64`"
        )
    };
    let before_first_value = text.split_once('=').ok_or_else(form)?.0.trim_end();
    let (kernel, settings) = text.split_at(before_first_value.rfind(is_gap).ok_or_else(form)?);
    let mut words = settings.split(|it| is_gap(it) || it == '=').filter(|it| !it.is_empty());
    let mut forced = Forced::default();
    while let Some(key) = words.next() {
        let (key, value) = (key.to_lowercase(), words.next().ok_or_else(form)?.to_lowercase());
        let count = |most: u64| {
            let count = value.parse().ok().filter(|it| (1..=most).contains(it));
            count.ok_or_else(|| {
                format!("{key} is `{value}`; give it a whole number from 1 to {most}")
            })
        };
        match &*key {
            "shape" => {
                let shape = SHAPES.into_iter().find(|it| it.name() == value);
                let unknown = || format!("shape is `{value}`; use one of {}", names(&SHAPES));
                forced.shape = Some(shape.ok_or_else(unknown)?);
            }
            "teams" => forced.teams = Some(count(i32::MAX as u64)?),
            "threads" => forced.threads = Some(count(MAX_THREADS.into())?),
            _ => return Err(form()),
        }
    }
    Ok(Override { kernel: kernel.trim_end_matches(is_gap).into(), forced, ..Override::default() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use ompzc_loader::opencl_image::notes::Notes;

    #[test]
    fn it_is_read_as_people_type_it() {
        let all = parse(" my app.c:4, Shape = SPMD,threads=64 ; k teams=3;").unwrap();
        let spmd = Forced { shape: Some(Shape::Spmd), teams: None, threads: Some(64) };
        assert_eq!((&*all[0].kernel, all[0].forced), ("my app.c:4", spmd));
        assert_eq!((&*all[1].kernel, all[1].forced.teams, all.len()), ("k", Some(3), 2));
        for bad in [
            "a.c:4",
            "teams=2",
            "a.c:4 teams=0",
            "a.c:4 teams=",
            "a.c:4 size=2",
            "a.c:4 threads=2000",
        ] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_file_is_named_by_any_end_of_its_path() {
        let (name, file) = ("__omp_offloading_1_2_f_l4".into(), Some("../src/app.c".into()));
        let kernel =
            Kernel { name, notes: Notes { file, ..Notes::default() }, ..Kernel::default() };
        let names = |it: &str| Override { kernel: it.into(), ..Override::default() }.names(&kernel);
        assert!(
            ["app.c:4", "./src/app.c:4", "/home/me/src/app.c:4", &kernel.name]
                .into_iter()
                .all(names)
        );
        assert!(!["pp.c:4", "lib/app.c:4", "app.c:40", ":4", "app.c"].into_iter().any(names));
    }
}
