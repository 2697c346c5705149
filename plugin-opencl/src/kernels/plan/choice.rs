//! Which of a kernel's variants runs a launch.

use super::{Machine, Request};
use ompzc_loader::opencl_image::{Kernel, Shape, Variant, formula::Formula};

/// Flat kernels tell the driver's compiler that their coordinates fit an `int`.
const MAX_FLAT_ITERATIONS: u64 = 1 << 30;
/// From here on, even a loop of light iterations outlasts a read of device memory.
const LONG_LOOP: u64 = 1 << 20;

/// How much a formula's value is wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Only if it reads no memory, which the kernel might not read either.
    WithoutLoads,
    /// Only if the memory that it reads is at hand.
    IfFree,
    /// Enough to wait for the device.
    WorthWaiting,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// With the extents of the loop nest, innermost first.
    Flat([u64; 3]),
    Teams {
        /// What every parallel region asks for, if the host can tell.
        num_threads: Option<u64>,
        /// What the objects of run-time size take, if the host can tell.
        stack_bytes: Option<u64>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Choice {
    /// An index into the kernel's variants.
    pub variant: usize,
    pub layout: Layout,
}

impl Choice {
    /// `None` if the kernel has no variant for the device.
    pub fn make(
        kernel: &Kernel,
        machine: &Machine,
        request: &Request,
        evaluate: impl FnMut(&Formula, Need) -> Option<u64>,
    ) -> Option<Self> {
        let mut chooser = Chooser { kernel, machine, request, evaluate };
        (chooser.forced().or_else(|| chooser.preferred_flat()))
            .or_else(|| chooser.with_threads())
            .or_else(|| chooser.teams(Shape::Solo))
    }
}

struct Chooser<'a, E> {
    kernel: &'a Kernel,
    machine: &'a Machine,
    request: &'a Request,
    evaluate: E,
}

impl<'a, E: FnMut(&Formula, Need) -> Option<u64>> Chooser<'a, E> {
    fn find(&self, shape: Shape) -> Option<(usize, &'a Variant)> {
        let mut variants = self.kernel.variants.iter().enumerate();
        variants.find(|(_, variant)| variant.shape == shape && variant.suits(self.machine.is_cpu))
    }

    fn need_of(&self, variant: &Variant) -> Need {
        let is_long = variant.has_loops
            || self.request.trip_count >= Some(LONG_LOOP)
            || self.request.forced.shape.is_some();
        match self.request.trip_count {
            None => Need::WithoutLoads,
            Some(_) if is_long => Need::WorthWaiting,
            Some(_) => Need::IfFree,
        }
    }

    /// `None` if the user forces nothing, or what would be wrong for this launch.
    fn forced(&mut self) -> Option<Choice> {
        match self.request.forced.shape {
            Some(Shape::Flat) => self.flat(),
            Some(shape) => self.teams(shape),
            None if self.request.forced.threads > Some(1) => (self.preferred_flat())
                .or_else(|| self.teams(Shape::Spmd))
                .or_else(|| self.teams(Shape::Group))
                .or_else(|| self.flat()),
            None => None,
        }
    }

    fn preferred_flat(&mut self) -> Option<Choice> {
        // An inner parallel region, or a loop that is already vectorised, has the better claim to
        // the hardware's lanes.
        let has_inner_region = !self.kernel.parallelism.combined
            && self.find(Shape::Spmd).or(self.find(Shape::Group)).is_some();
        let has_vectors =
            self.machine.is_cpu && self.find(Shape::Solo).is_some_and(|(_, it)| it.has_vectors);
        if has_inner_region || has_vectors { None } else { self.flat() }
    }

    fn flat(&mut self) -> Option<Choice> {
        let (index, variant) = self.find(Shape::Flat)?;
        if self.request.teams.is_some() || self.machine.lacks_fence_for(variant) {
            return None;
        }
        Some(Choice { variant: index, layout: Layout::Flat(self.extents(variant)?) })
    }

    /// `None` unless the iterations fill a box exactly.
    fn extents(&mut self, variant: &Variant) -> Option<[u64; 3]> {
        let (mut extents, mut inner, need) = ([1; 3], 1, self.need_of(variant));
        for (dimension, formula) in variant.extents.iter().rev().enumerate() {
            let iterations = (self.evaluate)(formula, need)?;
            if !(1..=MAX_FLAT_ITERATIONS).contains(&iterations) || !iterations.is_multiple_of(inner)
            {
                return None;
            }
            *extents.get_mut(dimension)? = iterations / inner;
            inner = iterations;
        }
        Some(extents)
    }

    fn with_threads(&mut self) -> Option<Choice> {
        let wants = self.kernel.parallelism;
        // A CPU gains nothing from a group's work-items, so it has them only if the program can tell.
        let can_tell = wants.observes_threads || (wants.requests_threads && !wants.any_teams);
        if self.machine.is_cpu && !can_tell {
            return None;
        }
        self.teams(Shape::Spmd).or_else(|| self.teams(Shape::Group))
    }

    fn teams(&mut self, shape: Shape) -> Option<Choice> {
        let (index, variant) = self.find(shape)?;
        let num_threads = match &variant.threads {
            // The variant is wrong with too many threads, so it cannot run without this value.
            Some(formula) => {
                let asked = (self.evaluate)(formula, Need::WorthWaiting)? as i32;
                (asked > 0).then_some(asked as u64)
            }
            None => None,
        };
        let need = self.need_of(variant);
        let stack_bytes = variant.stack_bytes.as_ref().and_then(|it| (self.evaluate)(it, need));
        Some(Choice { variant: index, layout: Layout::Teams { num_threads, stack_bytes } })
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{CPU, GPU};
    use super::*;
    use Shape::{Flat, Group, Solo, Spmd};
    use ompzc_loader::opencl_image::Devices;

    /// A combined `collapse(2)` loop whose arguments are its iteration count and its width.
    fn kernel() -> Kernel {
        let extents = vec![Formula::Argument(0), Formula::Argument(1)];
        let variant = |shape| Variant { shape, extents: extents.clone(), ..Variant::default() };
        let variants = [Solo, Flat, Spmd, Group].map(variant).into();
        let mut kernel = Kernel { variants, ..Kernel::default() };
        kernel.parallelism.combined = true;
        kernel
    }

    fn choose(
        kernel: &Kernel,
        machine: Machine,
        teams: Option<u64>,
        mut values: [u64; 2],
    ) -> Choice {
        let request = Request { teams, ..Request::default() };
        Choice::make(kernel, &machine, &request, |it, _| it.evaluate(&mut values[..])).unwrap()
    }

    fn shape(kernel: &Kernel, machine: Machine, teams: Option<u64>) -> Shape {
        kernel.variants[choose(kernel, machine, teams, [12, 4]).variant].shape
    }

    #[test]
    fn a_loop_is_flat_only_when_it_fills_a_box_and_teams_are_unspecified() {
        assert_eq!(choose(&kernel(), GPU, None, [12, 4]).layout, Layout::Flat([4, 3, 1]));
        for values in [[13, 4], [0, 4], [12, 0], [u64::MAX, 1]] {
            assert_eq!(choose(&kernel(), CPU, None, values).variant, 0, "{values:?}");
        }
        assert_eq!(shape(&kernel(), GPU, Some(3)), Spmd);
    }

    #[test]
    fn an_inner_parallel_region_gets_threads_on_a_gpu_or_where_it_can_tell() {
        let mut kernel = kernel();
        kernel.parallelism.combined = false;
        assert_eq!([GPU, CPU].map(|it| shape(&kernel, it, None)), [Spmd, Solo]);
        kernel.parallelism.observes_threads = true;
        assert_eq!(shape(&kernel, CPU, None), Spmd);
        kernel.variants[2].devices = Devices::Gpus;
        assert_eq!([GPU, CPU].map(|it| shape(&kernel, it, None)), [Spmd, Group]);
    }

    #[test]
    fn a_cpu_prefers_the_compilers_vectors() {
        let mut kernel = kernel();
        kernel.variants[0].has_vectors = true;
        assert_eq!([GPU, CPU].map(|it| shape(&kernel, it, None)), [Flat, Solo]);
    }

    #[test]
    fn a_flat_loop_that_fences_needs_a_device_that_can() {
        let mut kernel = kernel();
        kernel.variants[1].fences = true;
        let unfenced = Machine { has_device_fence: false, ..GPU };
        assert_eq!([GPU, unfenced].map(|it| shape(&kernel, it, None)), [Flat, Spmd]);
    }

    #[test]
    fn spmd_runs_only_when_its_thread_count_is_known() {
        let mut kernel = kernel();
        kernel.variants[2].threads = Some(Formula::Argument(1));
        for (value, num_threads) in [(48, Some(48)), (0, None), (-1i32 as u32 as u64, None)] {
            let layout = Layout::Teams { num_threads, stack_bytes: None };
            assert_eq!(choose(&kernel, GPU, Some(2), [9, value]), Choice { variant: 2, layout });
        }
        kernel.variants[2].threads = Some(Formula::Argument(7));
        assert_eq!(shape(&kernel, GPU, Some(2)), Group);
    }

    #[test]
    fn only_a_long_kernel_waits_for_its_bounds() {
        let is_flat = |has_loops, trip_count| {
            let mut kernel = kernel();
            kernel.variants[1].has_loops = has_loops;
            let request = Request { trip_count, ..Request::default() };
            let on_device = |_: &Formula, need| (need == Need::WorthWaiting).then_some(8);
            Choice::make(&kernel, &GPU, &request, on_device).unwrap().variant == 1
        };
        assert!(is_flat(true, Some(1000)) && is_flat(false, Some(LONG_LOOP)));
        assert!(!is_flat(false, Some(1000)));
        // With no trip count, the kernel might never read its bounds.
        assert!(!is_flat(true, None));
    }
}
