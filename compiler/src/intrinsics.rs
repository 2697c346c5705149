//! The functions that the device runtime declares and the compiler gives a meaning to.

use crate::llvm::{Builder, Function, Instruction, Module, Value};

macro_rules! intrinsics {
    ($($(#[$doc:meta])* $name:ident = $symbol:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Intrinsic { $($(#[$doc])* $name,)* }

        impl Intrinsic {
            pub fn symbol(self) -> &'static str {
                match self { $(Self::$name => concat!("__ompzc_", $symbol),)* }
            }

            pub fn named(symbol: &str) -> Option<Self> {
                match symbol.strip_prefix("__ompzc_")? {
                    $($symbol => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

intrinsics! {
    // Passes replace these.
    Shape = "shape",
    IsForCpu = "is_for_cpu",
    /// The running thread's state.
    Thread = "thread",
    /// Returns to the state machine with a reason, and goes on in a later round.
    Suspend = "suspend",
    StepSequential = "step_sequential",
    StepRegion = "step_region",
    /// Each note tells the compiler of values for which the host needs a formula.
    NoteExtents = "note_extents",
    NoteThreads = "note_threads",
    NoteStack = "note_stack",
    /// Carries hints to the loop that ends up around it.
    NoteLoop = "note_loop",

    // The printer knows these.
    GlobalId = "global_id",
    GlobalSize = "global_size",
    GroupId = "group_id",
    LocalId = "local_id",
    LocalSize = "local_size",
    /// Whether this is the first work-item of its group.
    IsLeader = "is_leader",
    Teams = "teams",
    /// [`Self::Threads`] as a parameter. A constant would have drivers unroll whole teams.
    LoopedThreads = "looped_threads",
    Extent = "extent",
    /// The plugin sets these three at build time.
    Threads = "threads",
    Lanes = "lanes",
    LastTeamFinishes = "last_team_finishes",
    ShuffleDown = "shuffle_down",
    Barrier = "barrier",
    /// A fence that the kernel needs only under [`Self::LastTeamFinishes`].
    TicketFence = "ticket_fence",
    /// Ends the work-item, which has reported a failure.
    Stop = "stop",
    Scratch = "scratch",
    /// The scratch block, which the host must then read.
    Report = "report",
    /// The part of the work-item's arena that is left for objects of run-time size.
    Stack = "stack",
    StackBytes = "stack_bytes",
    Heap = "heap",
    Clock = "clock",
    ArenaBytes = "arena_bytes",
    /// Room for a reduction record of the given size in the work-item's arena.
    ThreadRecord = "thread_record",
    /// Room for one such record for each team.
    TeamRecords = "team_records",

    // These check bounds. A span is the memory that a pointer may reach.
    /// Takes a kernel's pointer parameter and its index.
    SpanOfParameter = "span_of_parameter",
    /// Takes a variable, its size and its number.
    SpanOfVariable = "span_of_variable",
    /// Takes a pointer of which only the value is known.
    SpanAround = "span_around",
    /// For the kernel's own objects, which are not checked.
    OpenSpan = "open_span",
    /// Takes an address, a size, a span and a site. It stands right before an access, which is left
    /// out if it would leave the span.
    Check = "check",
    /// Whether one of this work-item's checks has failed.
    HasFaulted = "has_faulted",
}

impl Intrinsic {
    /// The one that a value is a call of.
    pub fn of(value: Value) -> Option<Self> {
        Self::named(&value.as_instruction()?.callee()?.name())
    }

    pub fn is(self, value: Value) -> bool {
        Self::of(value) == Some(self)
    }

    /// Whether it neither touches memory nor waits.
    pub fn is_pure(self) -> bool {
        use Intrinsic::*;
        !matches!(
            self,
            Suspend | StepSequential | StepRegion | Barrier | TicketFence | Stop | Clock
        )
    }

    /// Whether it checks bounds. These keep no pointer that they are given.
    pub fn is_for_bounds(self) -> bool {
        use Intrinsic::*;
        matches!(
            self,
            SpanOfParameter | SpanOfVariable | SpanAround | OpenSpan | Check | HasFaulted
        )
    }

    pub fn calls_in(self, function: Function) -> Vec<Instruction> {
        function.calls_of(self.symbol())
    }

    pub fn all_calls(self, module: Module) -> Vec<Instruction> {
        module.calls_of(self.symbol())
    }

    /// For those that take no argument. The optimiser may have dropped the runtime's declaration.
    pub fn call(self, builder: &Builder) -> Instruction {
        let module = builder.module;
        let function = module.function(self.symbol()).unwrap_or_else(|| {
            let result = match self {
                Self::Thread => module.pointer(),
                Self::IsLeader => module.integer(1),
                Self::Clock => module.integer(64),
                Self::LoopedThreads => module.integer(32),
                _ => module.void(),
            };
            let function = module.add_function(self.symbol(), result, &[]);
            let purity = ["memory", "nounwind", "willreturn"].into_iter();
            purity.filter(|_| self.is_pure()).for_each(|it| function.add_attribute(it));
            function
        });
        builder.call(function, &[])
    }
}
