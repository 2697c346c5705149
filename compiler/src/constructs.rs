//! The one form in which every front end leaves OpenMP's constructs.
//!
//! A construct is a call of a marker function, whose arguments describe it. Its code is a function,
//! the body, whose last parameters are the values that it captures.

use crate::llvm::{Builder, Function, Instruction, Module, Type, Value};

const PARALLEL: &str = "ompzc.parallel";
const LOOP: &str = "ompzc.loop";
const THREAD_REDUCTION: &str = "ompzc.reduce.threads";
const TEAM_REDUCTION: &str = "ompzc.reduce.teams";

/// A [`Loop::team_chunk`] that leaves the distribution to us.
pub const ANY_CHUNK: i64 = 0;
/// A [`Loop::team_chunk`] that gives each team one contiguous block.
pub const ONE_BLOCK: i64 = -1;

/// Who shares a loop's iterations.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Threads,
    Teams,
    /// The threads of all teams. The loop is all that its region does.
    Both,
}

/// How threads take iterations. Dynamic schedules are chunks that are dealt out in turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Schedule {
    /// Chunks of one.
    Cyclic,
    Blocks,
    Chunks,
    /// Blocks that are multiples of the chunk.
    Balanced,
    Guided,
}

pub struct Parallel {
    /// The value of the `if` clause.
    pub wanted: Value,
    /// The value of `num_threads`, or -1.
    pub threads: Value,
    pub body: Function,
    pub captures: Vec<Value>,
}

/// A body and a trip count. The marker's result says whether the caller ran the last iteration.
///
/// The body first takes an iteration's coordinates z, y and x, which make it iteration
/// `z * plane + y * width + x`. Its hints are those of the marker.
pub struct Loop {
    pub sharing: Sharing,
    pub count: Value,
    pub plane: Value,
    pub width: Value,
    /// How many coordinates there are besides x. The others are 0.
    pub depth: u64,
    pub team_chunk: Value,
    pub schedule: Schedule,
    pub chunk: Value,
    pub is_ordered: bool,
    /// An iteration's number has 32 bits.
    pub is_narrow: bool,
    pub body: Function,
    pub captures: Vec<Value>,
}

/// A private copy of a reduction's variable.
#[derive(Clone, Copy)]
pub struct Item {
    pub address: Value,
    pub bytes: u64,
    pub alignment: u64,
}

/// Across threads, the marker's result is 1 in the thread whose items end up with the result.
pub struct Reduction {
    /// Combines one list of pointers to items into another.
    pub combiner: Function,
    pub items: Vec<Item>,
    /// Across teams only.
    pub commit: Option<Commit>,
}

/// What is done once with a result. The body first takes the items' addresses.
pub struct Commit {
    pub body: Function,
    pub captures: Vec<Value>,
}

pub enum Construct {
    Parallel(Parallel),
    Loop(Loop),
    Reduction(Reduction),
}

fn marker(module: Module, name: &str, result: Type) -> Function {
    let function = module.variadic_function(name, result);
    // Merging two markers would leave neither with a known body, and a copy would run twice.
    ["nomerge", "convergent", "nounwind"].into_iter().for_each(|it| function.add_attribute(it));
    function
}

/// Takes a marker's arguments apart. They are what `insert` made them.
struct Fields(std::vec::IntoIter<Value>);

impl Fields {
    fn value(&mut self) -> Value {
        self.0.next().expect("a marker has all its fields")
    }

    fn number(&mut self) -> u64 {
        self.value().integer().expect("a marker's numbers are constants")
    }

    fn function(&mut self) -> Function {
        self.value().as_function().expect("a marker's body is a function")
    }
}

impl Parallel {
    pub const MARKER: &str = PARALLEL;

    pub fn insert(&self, builder: &Builder) -> Instruction {
        let fields = [self.wanted, self.threads, *self.body];
        let marker = marker(builder.module, PARALLEL, builder.module.void());
        builder.call(marker, &[&fields[..], &self.captures].concat())
    }

    pub fn of(call: Instruction) -> Option<Self> {
        let mut all = Fields(call.calls(PARALLEL).then(|| call.arguments())?.into_iter());
        let (wanted, threads, body) = (all.value(), all.value(), all.function());
        Some(Self { wanted, threads, body, captures: all.0.collect() })
    }

    pub fn requests_threads(&self) -> bool {
        self.threads.signed_integer() != Some(-1)
    }
}

impl Loop {
    pub const MARKER: &str = LOOP;
    pub const COORDINATES: usize = 3;

    /// In the order that the runtime's `__ompzc_run_loop` takes them.
    pub fn description(&self, builder: &Builder) -> [Value; 10] {
        let number = |value| builder.long(value);
        [
            number(self.sharing as u64),
            self.count,
            self.plane,
            self.width,
            number(self.depth),
            self.team_chunk,
            number(self.schedule as u64),
            self.chunk,
            number(self.is_ordered.into()),
            number(self.is_narrow.into()),
        ]
    }

    pub fn insert(&self, builder: &Builder) -> Instruction {
        let marker = marker(builder.module, LOOP, builder.module.integer(32));
        builder
            .call(marker, &[&self.description(builder)[..], &[*self.body], &self.captures].concat())
    }

    pub fn of(call: Instruction) -> Option<Self> {
        use Schedule::*;
        let mut all = Fields(call.calls(LOOP).then(|| call.arguments())?.into_iter());
        Some(Self {
            sharing: [Sharing::Threads, Sharing::Teams, Sharing::Both][all.number() as usize],
            count: all.value(),
            plane: all.value(),
            width: all.value(),
            depth: all.number(),
            team_chunk: all.value(),
            schedule: [Cyclic, Blocks, Chunks, Balanced, Guided][all.number() as usize],
            chunk: all.value(),
            is_ordered: all.number() != 0,
            is_narrow: all.number() != 0,
            body: all.function(),
            captures: all.0.collect(),
        })
    }

    /// Puts this in the place of another loop's marker, whose hints it keeps.
    pub fn supersede(&self, old: Instruction) {
        let new = self.insert(&Builder::before(old));
        new.set_loop_hints(&old.loop_hints());
        old.replace(*new);
    }
}

impl Reduction {
    pub const THREADS_MARKER: &str = THREAD_REDUCTION;
    pub const TEAMS_MARKER: &str = TEAM_REDUCTION;

    pub fn insert(&self, builder: &Builder) -> Instruction {
        let mut fields = vec![*self.combiner, builder.long(self.items.len() as u64)];
        for item in &self.items {
            fields.extend([item.address, builder.long(item.bytes), builder.long(item.alignment)]);
        }
        if let Some(commit) = &self.commit {
            fields.extend([*commit.body].iter().chain(&commit.captures));
        }
        let name = if self.commit.is_some() { TEAM_REDUCTION } else { THREAD_REDUCTION };
        builder.call(marker(builder.module, name, builder.module.integer(32)), &fields)
    }

    pub fn of(call: Instruction) -> Option<Self> {
        let crosses_teams = call.calls(TEAM_REDUCTION);
        let arguments =
            (crosses_teams || call.calls(THREAD_REDUCTION)).then(|| call.arguments())?;
        let mut all = Fields(arguments.into_iter());
        let (combiner, count) = (all.function(), all.number());
        let item = |_| Item { address: all.value(), bytes: all.number(), alignment: all.number() };
        let items = (0..count).map(item).collect();
        let commit =
            crosses_teams.then(|| Commit { body: all.function(), captures: all.0.collect() });
        Some(Self { combiner, items, commit })
    }
}

impl Construct {
    pub fn of(call: Instruction) -> Option<Self> {
        (Parallel::of(call).map(Self::Parallel))
            .or_else(|| Loop::of(call).map(Self::Loop))
            .or_else(|| Reduction::of(call).map(Self::Reduction))
    }

    /// Each captured value, with the body's parameter for it.
    pub fn bindings(&self) -> Vec<(Value, Value)> {
        let (body, captures) = match self {
            Self::Parallel(it) => (it.body, &it.captures),
            Self::Loop(it) => (it.body, &it.captures),
            Self::Reduction(Reduction { commit: Some(it), .. }) => (it.body, &it.captures),
            Self::Reduction(_) => return Vec::new(),
        };
        captures.iter().copied().rev().zip(body.parameters().into_iter().rev()).collect()
    }
}
