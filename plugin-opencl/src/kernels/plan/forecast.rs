//! Which builds of a kernel its launches will need, found by planning launches that have not come.

use super::choice::{Choice, Layout};
use super::machine::Machine;
use super::request::Request;
use super::teams::Teams;
use crate::kernels::environment::TeamSettings;
use ompzc_loader::opencl_image::{Kernel, Shape, Variant, formula::Formula};
use ompzc_plugin_api::Geometry;

/// No choice changes with the length of a loop beyond 2 to this power.
const LONGEST_LOOP_BITS: u32 = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Odds {
    /// The one for a long loop with no `num_teams`.
    Likely,
    /// Those for any length of loop, with or without `num_teams`.
    Possible,
}

/// Each variant, with its size of team if it is built for one. A size that only the host's code
/// knows, as from `thread_limit`, cannot be foreseen.
pub fn forecast<'a>(
    kernel: &'a Kernel,
    machine: &Machine,
    settings: TeamSettings,
    odds: Odds,
) -> Vec<(&'a Variant, Option<u64>)> {
    let is_loop =
        kernel.parallelism.combined || kernel.variant(Shape::Flat, machine.is_cpu).is_some();
    let team_counts = if is_loop { &[0, 2][..] } else { &[0, 2, -1] };
    let lengths = (0..=LONGEST_LOOP_BITS).rev().map(|bits| 1 << bits).chain([0]);
    let launches = lengths.flat_map(|trip_count| {
        team_counts.iter().map(move |&teams| Geometry { trip_count, teams, ..Geometry::default() })
    });
    let mut builds: Vec<(usize, Option<u64>)> = Vec::new();
    for geometry in launches.take(if odds == Odds::Likely { 1 } else { usize::MAX }) {
        let request = Request::new(&geometry, settings, kernel, machine);
        let build = build_for(kernel, machine, &request);
        builds.extend(build.filter(|it| !builds.contains(it)));
    }
    builds.into_iter().map(|(variant, threads)| (&kernel.variants[variant], threads)).collect()
}

fn build_for(
    kernel: &Kernel,
    machine: &Machine,
    request: &Request,
) -> Option<(usize, Option<u64>)> {
    let is_extent =
        |it: &Formula| kernel.variants.iter().any(|variant| variant.extents.contains(it));
    let guess = |formula: &Formula, _| match is_extent(formula) {
        true => request.trip_count,
        false => Some(formula.evaluate(&mut [][..] as &mut [u64]).unwrap_or(0)),
    };
    let choice = Choice::make(kernel, machine, request, guess)?;
    let (variant, wants) = (&kernel.variants[choice.variant], kernel.parallelism);
    let threads = match choice.layout {
        Layout::Flat(_) => 1,
        Layout::Teams { num_threads, stack_bytes } => {
            Teams { machine, variant, wants, request, num_threads, stack_bytes }.threads()
        }
    };
    Some((choice.variant, variant.has_fixed_threads.then_some(threads)))
}

#[cfg(test)]
mod tests {
    use super::super::tests::{CPU, GPU};
    use super::*;

    fn builds(kernel: &Kernel, machine: Machine, odds: Odds) -> Vec<(Shape, Option<u64>)> {
        let all = forecast(kernel, &machine, TeamSettings::default(), odds);
        all.into_iter().map(|(variant, threads)| (variant.shape, threads)).collect()
    }

    #[test]
    fn a_loop_is_likely_flat_and_may_need_teams_of_several_sizes() {
        let variant = |shape| Variant {
            shape,
            extents: vec![Formula::Argument(0)],
            has_fixed_threads: shape == Shape::Spmd,
            ..Variant::default()
        };
        let variants = [Shape::Solo, Shape::Flat, Shape::Spmd].map(variant).into();
        let mut kernel = Kernel { variants, ..Kernel::default() };
        kernel.parallelism.combined = true;
        assert_eq!(builds(&kernel, CPU, Odds::Likely), [(Shape::Flat, None)]);
        assert_eq!(
            builds(&kernel, CPU, Odds::Possible),
            [(Shape::Flat, None), (Shape::Solo, None)]
        );
        kernel.parallelism.combined = false;
        let mut sizes: Vec<_> =
            builds(&kernel, GPU, Odds::Possible).iter().flat_map(|it| it.1).collect();
        sizes.sort();
        assert_eq!(sizes, [32, 64, 128, 256]);
    }
}
