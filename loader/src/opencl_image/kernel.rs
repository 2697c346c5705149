//! A target region, the variants that can run it, and the parameters that they take.

use super::formula::Formula;
use super::notes::Notes;
use super::scratch;
use serde::{Deserialize, Serialize};

/// One target region.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    /// One for each argument of a launch.
    pub parameters: Vec<Parameter>,
    /// For each parameter: the region does not store this pointer or make a number of it, so nothing
    /// depends on its value after the launch. Empty if that is not known.
    #[serde(default)]
    pub confined: Vec<bool>,
    /// The Fortran descriptors that it takes in pieces.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub descriptors: Vec<Unpacked>,
    #[serde(default)]
    pub notes: Notes,
    pub parallelism: Parallelism,
    /// Equivalent ways to run the region. Every device has a [`Shape::Solo`]. If the region has a
    /// `parallel` in it, a GPU also has a [`Shape::Spmd`] or a [`Shape::Group`], and so has a CPU
    /// where the program can tell its threads apart.
    pub variants: Vec<Variant>,
}

/// An array's descriptor that the region only reads, and that the device therefore does not need.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unpacked {
    /// It takes the address of the elements, where the program passes that of the descriptor.
    pub parameter: usize,
    /// Of the descriptor's other 8-byte words that the region reads. Each is one more scalar parameter,
    /// after the program's own and those of earlier descriptors.
    pub offsets: Vec<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parameter {
    Pointer,
    Scalar,
}

/// What a region's code says about the teams and threads that it wants.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Parallelism {
    /// Its `distribute` iterations are shared among threads too.
    pub combined: bool,
    /// It asks for a thread's number or count.
    pub observes_threads: bool,
    /// It asks for a team's number or count, or says which iterations a team runs together.
    pub observes_teams: bool,
    /// It has a `num_threads` clause, or calls `omp_set_num_threads`.
    pub requests_threads: bool,
    /// Work-items may wait for each other, so unrelated ones must not share a work-group.
    pub takes_locks: bool,
    /// It is one combined loop, and cannot tell how many teams run it. So `num_teams` is only
    /// advice, unless each team is limited to one thread and the iterations therefore have an order.
    /// It holds only for a launch with a trip count, by which clang says that the teams do nothing else.
    pub any_teams: bool,
}

/// How teams and threads are laid on work-groups and work-items.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// A work-item is a team of one thread.
    #[default]
    Solo,
    /// A work-item is one iteration of the `distribute` loop.
    Flat,
    /// A work-group is a team, whose work-items all run the same straight code.
    Spmd,
    /// A work-group is a team, run by a state machine: LLVM's generic mode.
    Group,
    /// From a later compiler.
    #[serde(other)]
    Unknown,
}

impl Shape {
    pub fn name(self) -> &'static str {
        match self {
            Self::Solo => "solo",
            Self::Flat => "flat",
            Self::Spmd => "spmd",
            Self::Group => "group",
            Self::Unknown => "unknown",
        }
    }

    /// Whether a team is a whole work-group.
    pub fn has_threads(self) -> bool {
        matches!(self, Self::Spmd | Self::Group)
    }
}

/// The devices that a variant was made for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Devices {
    #[default]
    All,
    Cpus,
    /// Every device that is not a CPU.
    Gpus,
}

/// A parameter that follows the region's own. All but the first three are `ulong`s.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hidden {
    /// The buffer of the image's variables.
    Globals,
    /// The queue's [`scratch`] block.
    Scratch,
    /// The launch's [`super::bounds`] table.
    Bounds,
    /// The size of the part of the scratch block that the launch uses.
    ScratchBytes,
    /// [`scratch::Needs::shares_at`].
    SharesAt,
    /// The size of each work-item's arena.
    ArenaBytes,
    /// The number of teams. A solo variant that takes it ignores the work-items beyond them.
    Teams,
    /// The size of a team, for a variant with [`Variant::loops_over_threads`].
    Threads,
    /// A flat loop's extent in one dimension. A guarded launch may be padded in just those that the
    /// variant takes.
    Extent(u8),
}

impl Hidden {
    pub fn kind(self) -> Parameter {
        match self {
            Self::Globals | Self::Scratch | Self::Bounds => Parameter::Pointer,
            _ => Parameter::Scalar,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Variant {
    pub shape: Shape,
    pub devices: Devices,
    pub source: String,
    /// See [`Entries::of`].
    pub entry: Option<String>,
    /// Every kernel in the source takes the region's parameters, and then these.
    pub hidden: Vec<Hidden>,
    /// They would exceed [`super::PORTABLE_PARAMETER_BYTES`], so the kernels take only the pointers,
    /// without offsets. Each parameter, hidden ones too, has a `ulong` at [`scratch::NUMBERS_AT`]:
    /// a scalar's bits, or a pointer's offset. The scratch block's own offset must be 0.
    pub numbers_in_scratch: bool,
    /// Flat only: the iteration count, then the strides of the collapsed loops, outermost first. Their
    /// loads are safe only in a launch with a trip count, for which the host has read the same bounds.
    pub extents: Vec<Formula>,
    /// Spmd only: the threads that all its regions ask for, as an `int`. A work-group must have no
    /// more than that, if it is positive.
    pub threads: Option<Formula>,
    /// It is built for one size of work-group, which [`super::THREADS_MACRO`] gives.
    pub has_fixed_threads: bool,
    /// Spmd only: a work-group is one work-item, which runs its team's threads in loops.
    pub loops_over_threads: bool,
    /// OpenCL extensions that the device must have.
    pub extensions: Vec<String>,
    /// Of each work-item's private objects.
    pub private_bytes: u64,
    /// An iteration of its `distribute` loop has loops of its own.
    pub has_loops: bool,
    /// The compiler has vectorised it.
    pub has_vectors: bool,
    pub uses_globals: bool,
    /// It follows addresses that it finds in global memory or makes from integers.
    pub stored_pointers: bool,
    /// One team may read what another wrote, relying on a fence of device scope.
    pub fences: bool,
    pub reads_clock: bool,
    /// All of it was compiled with `-ffast-math`.
    pub fast_math: bool,
    pub scratch: Option<scratch::Needs>,
    /// The most stack that its objects of run-time size take, where the host can tell.
    pub stack_bytes: Option<Formula>,
}

/// The names of the kernels in a variant's source.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entries {
    /// Every variant has it.
    pub main: String,
    /// A flat variant's second kernel, which skips the work-items that lie outside the loop.
    pub guarded: String,
    /// Combines the teams' reduction records, in a launch that follows the main one with the same arguments.
    pub finish: String,
}

impl Entries {
    /// An image's own kernels have no name, and nor have those of older images.
    pub fn of(name: Option<&str>) -> Self {
        let [main, guarded, finish] = ["", "_guarded", "_finish"].map(|part| match name {
            Some(name) => format!("{name}{part}"),
            None => format!("ompzc{part}_kernel"),
        });
        Self { main, guarded, finish }
    }
}

impl Variant {
    pub fn entries(&self) -> Entries {
        Entries::of(self.entry.as_deref())
    }

    pub fn suits(&self, is_cpu: bool) -> bool {
        self.devices != if is_cpu { Devices::Gpus } else { Devices::Cpus }
    }

    /// Whether it has a [`Entries::finish`].
    pub fn reduces_across_teams(&self) -> bool {
        self.scratch.is_some_and(|needs| needs.record_bytes > 0)
    }
}

impl Kernel {
    pub fn confines(&self, parameter: usize) -> bool {
        self.confined.get(parameter) == Some(&true)
    }

    pub fn variant(&self, shape: Shape, is_cpu: bool) -> Option<&Variant> {
        self.variants.iter().find(|variant| variant.shape == shape && variant.suits(is_cpu))
    }
}
