// The group shape: a work-group acts as a team whose threads may be idle, wait for locks, or fail.
//
// OpenCL wants every work-item of a group at the same barrier. So the kernel's only barriers frame
// the body of a loop that all work-items leave together. The compiler makes the sequential part and
// the regions resumable, and each round of the loop runs a thread up to its next __ompzc_suspend.

// Why a region's thread returned to the loop, besides FINISHED and STOPPED.
enum { AT_BARRIER = 2, BLOCKED };
// Thread 0's message to all. The sequential part suspends with a FORK, which has two more fields.
enum { CARRY_ON, EXIT, JOIN, FORK };
enum { THREADS_SHIFT = 2, REGION_SHIFT = 13 };

extern TEAM u32 __ompzc_message;
extern TEAM u32 __ompzc_blocked_in; // the last round in which a thread had to wait for another
extern TEAM u32 __ompzc_any_stopped;
extern TEAM u32 __ompzc_ordered_turn;
// What a region's threads inherit from the sequential part.
extern TEAM u32 __ompzc_inherited_threads;
extern TEAM u64 __ompzc_inherited_stack;

// Intrinsics. `resume` is zero at a part's start.
void __ompzc_step_sequential(u32 *resume, u32 *reason);
void __ompzc_step_region(u32 *resume, u32 *reason, u32 region, u32 threads);

// Returns when the team has run the region. Regions count from 1.
INLINE void __ompzc_fork(u32 region, u32 wanted, i32 requested) {
  u32 threads = requested > 0 ? smaller(requested, thread_limit()) : default_threads();
  EXCHANGE(&__ompzc_ordered_turn, 0);
  __ompzc_inherited_threads = SELF->region.requested_threads, __ompzc_inherited_stack = SELF->stack;
  __ompzc_suspend(FORK | (wanted ? threads : 1) << THREADS_SHIFT | region << REGION_SHIFT);
}

INLINE void __ompzc_join_region(u32 threads) {
  SELF->region.level = SELF->region.is_team = SELF->can_suspend = 1;
  SELF->number = work_item(), SELF->count = threads;
  SELF->region.requested_threads = __ompzc_inherited_threads, SELF->stack = __ompzc_inherited_stack;
}

// Every work-item passes both barriers in every round, and nothing but the exit test lies between
// the second and the first. PoCL's work-group compiler fails on loops of other forms.
INLINE void __ompzc_run_team(void) {
  const u32 self = work_item();
  u32 sequential_resume = 0, region_resume = 0, region = 0, threads = 0, round = 0;
  u32 message = CARRY_ON, reason = FINISHED;
  bool retry = 0;
  if (self == 0) __ompzc_blocked_in = __ompzc_any_stopped = 0;
  do {
    __ompzc_barrier();
    round++;
    if (!retry && message == JOIN) {
      region = 0;
    } else if (!retry && message != CARRY_ON) {
      region = message >> REGION_SHIFT, region_resume = 0;
      threads = message % (1 << REGION_SHIFT) >> THREADS_SHIFT;
      reason = self < threads ? AT_BARRIER : FINISHED;
    }

    u32 reply = retry ? message : CARRY_ON;
    if (region && reason == (retry ? BLOCKED : AT_BARRIER)) {
      __ompzc_step_region(&region_resume, &reason, region, threads);
      if (reason == FINISHED) reply = JOIN;
      if (reason == BLOCKED) EXCHANGE(&__ompzc_blocked_in, round);
      if (reason == STOPPED) EXCHANGE(&__ompzc_any_stopped, 1);
    } else if (!region && self == 0) {
      __ompzc_step_sequential(&sequential_resume, &reply);
      if (reply == FINISHED || reply == STOPPED) reply = EXIT;
    }
    if (self == 0) __ompzc_message = reply;

    __ompzc_barrier();
    message = __ompzc_any_stopped ? EXIT : __ompzc_message;
    retry = __ompzc_blocked_in == round; // then only the blocked threads run in the next round
  } while (message != EXIT);
}
