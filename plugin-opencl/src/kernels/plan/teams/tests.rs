use super::super::tests::{CPU, GPU};
use super::*;
use ompzc_loader::opencl_image::{Shape, formula::Formula};
use scratch::Needs;

/// A launch that a test adjusts and then plans.
struct Case {
    machine: Machine,
    variant: Variant,
    wants: Parallelism,
    request: Request,
    num_threads: Option<u64>,
    stack_bytes: Option<u64>,
}

impl Case {
    fn new(machine: Machine, shape: Shape, trip_count: Option<u64>) -> Self {
        Self {
            machine,
            variant: Variant { shape, hidden: vec![Hidden::Teams], ..Variant::default() },
            wants: Parallelism::default(),
            request: Request { trip_count, ..Request::default() },
            num_threads: None,
            stack_bytes: None,
        }
    }

    fn plan(&self) -> Plan {
        let Self { machine, variant, request, .. } = self;
        let Self { wants, num_threads, stack_bytes, .. } = *self;
        Teams { machine, variant, wants, request, num_threads, stack_bytes }
            .plan(1024, variant.reduces_across_teams().then_some(1024))
    }

    /// The teams, and the work-groups and their size.
    fn main(&self) -> (u64, u64, u64) {
        let plan = self.plan();
        let range = plan.ranges[0].unwrap();
        (plan.teams, range.groups(), range.local[0])
    }
}

#[test]
fn a_team_gets_the_threads_that_it_asks_for() {
    for machine in [CPU, GPU] {
        let mut case = Case::new(machine, Shape::Spmd, None);
        for (asked, given) in [(1, 1), (100, 100), (1024, 1024), (5000, 1024)] {
            case.request.threads = Some(asked);
            assert_eq!(case.plan().threads, given);
        }
        case.num_threads = Some(33);
        assert_eq!(case.plan().threads, 33);
    }
}

#[test]
fn the_environments_limit_yields_to_thread_limit_but_not_to_num_threads() {
    let threads = |passed, num_threads: Option<u64>| {
        let mut case = Case::new(GPU, Shape::Spmd, None);
        case.request = Request { threads: passed, default_thread_limit: Some(6), ..case.request };
        (case.num_threads, case.wants.requests_threads) = (num_threads, num_threads.is_some());
        case.variant.threads = num_threads.map(Formula::Constant);
        case.plan().threads
    };
    assert_eq!(threads(None, None), 6);
    assert_eq!(threads(Some(64), None), 64);
    assert_eq!(threads(Some(64), Some(100)), 64);
    assert_eq!(threads(Some(64), Some(64)), 6);
    assert_eq!(threads(None, Some(64)), 6);
    assert_eq!(threads(Some(4), Some(4)), 4);
}

#[test]
fn many_rows_get_small_teams() {
    let threads = |warp, rows| {
        Case::new(Machine { compute_units: 1, warp, ..GPU }, Shape::Spmd, Some(rows)).plan().threads
    };
    assert_eq!([1, 10, 128, 1 << 20].map(|rows| threads(32, rows)), [256, 128, 32, 32]);
    assert_eq!(threads(64, 128), 64);
}

#[test]
fn a_gpu_is_filled_with_or_without_a_trip_count() {
    for shape in [Shape::Solo, Shape::Spmd] {
        for trip_count in [None, Some(1 << 24)] {
            let (_, groups, size) = Case::new(GPU, shape, trip_count).main();
            assert_eq!(groups * size, GPU.compute_units * RESIDENT_PER_UNIT);
        }
    }
}

#[test]
fn a_cpu_gets_few_teams_for_a_small_light_loop() {
    let teams = |iterations, has_loops| {
        let mut case = Case::new(CPU, Shape::Solo, Some(iterations));
        case.variant.has_loops = has_loops;
        case.plan().teams
    };
    assert_eq!([1000, 5000, 1 << 24].map(|it| teams(it, false)), [1, 4, 32]);
    assert_eq!(teams(1000, true), 32);
}

#[test]
fn a_program_that_counts_its_teams_sees_as_many_for_a_short_loop() {
    let mut case = Case::new(CPU, Shape::Solo, Some(1000));
    case.wants.observes_teams = true;
    assert_eq!(case.plan().teams, 32);
}

#[test]
fn an_odd_count_of_solo_teams_is_padded_or_rounded() {
    let mut case = Case::new(GPU, Shape::Solo, Some(97));
    assert_eq!(case.main(), (97, 2, 64));
    case.variant.hidden.clear();
    assert_eq!(case.main(), (64, 1, 64));
    case.request.teams = Some(99);
    assert_eq!(case.main(), (99, 3, 33));
    case.wants.takes_locks = true;
    assert_eq!(case.main(), (99, 99, 1));
}

#[test]
fn without_a_fence_open_counts_give_one_work_group() {
    for shape in [Shape::Solo, Shape::Spmd] {
        let mut case = Case::new(Machine { has_device_fence: false, ..GPU }, shape, Some(1 << 20));
        case.variant.fences = true;
        assert_eq!(case.main().1, 1);
        case.request.teams = Some(128);
        assert_eq!(case.main().0, 128);
    }
}

#[test]
fn one_work_group_finishes_a_reduction() {
    for (iterations, teams, size) in [(5, 5, 8), (1 << 24, 40 * RECORDS_PER_UNIT, 256)] {
        let mut case = Case::new(GPU, Shape::Solo, Some(iterations));
        case.variant.scratch = Some(Needs { record_bytes: 8, ..Needs::default() });
        let plan = case.plan();
        assert_eq!(
            (plan.teams, plan.ranges[1]),
            (teams, Some(Range::line(1, size, Stage::Finish)))
        );
    }
}

#[test]
fn private_memory_limits_a_team_unless_a_gpu_has_promised_it() {
    let threads = |machine, observes_threads| {
        let mut case = Case::new(machine, Shape::Spmd, None);
        (case.variant.private_bytes, case.request.threads) = (8 << 10, Some(1024));
        case.wants.observes_threads = observes_threads;
        case.plan().threads
    };
    assert_eq!([threads(GPU, true), threads(GPU, false), threads(CPU, true)], [1024, 128, 192]);
    let with_stack = |thread_stack_bytes| Machine { thread_stack_bytes, ..CPU };
    assert_eq!(
        [threads(with_stack(1 << 20), false), threads(with_stack(4 << 20), true)],
        [64, 384]
    );
}

#[test]
fn arenas_scale_with_a_gpus_memory() {
    for memory_bytes in [4 << 30, 64 << 30] {
        let mut case = Case::new(Machine { memory_bytes, ..GPU }, Shape::Spmd, Some(1 << 24));
        case.variant.scratch = Some(Needs { arena_bytes: 1 << 20, ..Needs::default() });
        let plan = case.plan();
        assert_eq!(plan.teams * plan.threads * plan.arena_bytes, memory_bytes / 16);
    }
}

#[test]
fn a_stack_of_known_size_is_no_larger_than_that() {
    let mut case = Case::new(GPU, Shape::Spmd, Some(1 << 24));
    case.variant.scratch = Some(Needs { grows: true, ..Needs::default() });
    for (stack_bytes, arena_bytes) in
        [(Some(64), 128), (None, MIN_STACK_BYTES), (Some(u64::MAX), MIN_STACK_BYTES)]
    {
        case.stack_bytes = stack_bytes;
        assert_eq!(case.plan().arena_bytes, arena_bytes);
    }
}

#[test]
fn only_shares_of_the_scratch_block_limit_the_teams() {
    let mut case = Case::new(Machine { max_sharing_teams: 65_536, ..GPU }, Shape::Solo, None);
    case.request.teams = Some(100_000);
    case.variant.scratch = Some(Needs { reports: true, ..Needs::default() });
    assert_eq!(case.plan().teams, 100_000);
    case.variant.scratch = Some(Needs { team_bytes: 8, ..Needs::default() });
    assert_eq!(case.plan().teams, 65_536);
}
