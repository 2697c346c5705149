// Parallel regions, and a work-group that acts as a team.
//
// OpenCL wants every work-item of a group at the same barrier, while OpenMP has sequential parts,
// idle threads and locks. So the kernel's only barriers frame the body of a loop that all
// work-items leave together. The linker makes the sequential part and the regions resumable, and
// each round of the loop runs a thread up to its next __ompzc_suspend.

enum { CARRY_ON, EXIT, JOIN, FORK };
enum { THREADS_SHIFT = 2, REGION_SHIFT = 12 };

extern TEAM u32 __ompzc_message;    // from thread 0 to all
extern TEAM u32 __ompzc_blocked_in; // the last round in which a thread had to wait for another
extern TEAM u32 __ompzc_ordered_turn;

// They leave *resume zero when they have finished.
void __ompzc_step_sequential(u32 *resume);
void __ompzc_step_region(u32 *resume, u32 region);

void __ompzc_start(void) { *SELF = (Thread){.count = 1}; }

// Field by field: the optimiser would keep a struct that is copied whole in memory.
static void copy_region(Region *to, const Region *from) {
  to->level = from->level;
  to->requested_threads = from->requested_threads;
  to->ordered_before = from->ordered_before;
  to->dispatch.first = from->dispatch.first;
  to->dispatch.count = from->dispatch.count;
  to->dispatch.chunk = from->dispatch.chunk;
  to->dispatch.next = from->dispatch.next;
  to->dispatch.current = from->dispatch.current;
  to->dispatch.turn = from->dispatch.turn;
  to->dispatch.guided = from->dispatch.guided;
}

void __ompzc_enter_region(Region *outer) {
  copy_region(outer, &SELF->region);
  SELF->region.level++;
  SELF->region.ordered_before = 0;
}

void __ompzc_leave_region(const Region *outer) { copy_region(&SELF->region, outer); }

static u32 default_threads(void) {
  u32 requested = SELF->region.requested_threads;
  return requested ? smaller(requested, thread_limit()) : thread_limit();
}

// Returns when the team has run the region. Regions count from 1.
void __ompzc_fork(u32 region, u32 wanted, i32 requested) {
  u32 threads = requested > 0 ? smaller(requested, thread_limit()) : default_threads();
  EXCHANGE(&__ompzc_ordered_turn, 0);
  SELF->fork = FORK | (wanted ? threads : 1) << THREADS_SHIFT | region << REGION_SHIFT;
  __ompzc_suspend();
}

// Every work-item passes both barriers in every round, and nothing but the exit test lies between
// the second and the first. PoCL's work-group compiler fails on loops of other forms.
void __ompzc_run_team(void) {
  const u32 self = __cl_get_local_id(0);
  u32 sequential_resume = 0, region_resume = 0, region = 0, round = 0, message = CARRY_ON;
  bool running = 0, retry = 0;
  Region outer = {0};
  if (self == 0) __ompzc_blocked_in = 0;
  do {
    __cl_ompzc_barrier();
    round++;
    if (!retry && message == JOIN) {
      __ompzc_leave_region(&outer);
      region = 0;
    } else if (!retry && message != CARRY_ON) {
      __ompzc_enter_region(&outer);
      region = message >> REGION_SHIFT;
      region_resume = 0;
      SELF->number = self;
      SELF->count = message % (1 << REGION_SHIFT) >> THREADS_SHIFT;
      running = self < SELF->count;
    }

    u32 reply = retry ? message : CARRY_ON;
    if (region && (retry ? SELF->blocked : running)) {
      SELF->blocked = 0;
      __ompzc_step_region(&region_resume, region);
      running = region_resume != 0;
      if (!running) reply = JOIN;
      if (SELF->blocked) EXCHANGE(&__ompzc_blocked_in, round);
    } else if (!region && self == 0) {
      __ompzc_step_sequential(&sequential_resume);
      reply = sequential_resume ? SELF->fork : EXIT;
    }
    if (self == 0) __ompzc_message = reply;

    __cl_ompzc_barrier();
    message = __ompzc_message;
    retry = __ompzc_blocked_in == round; // then only the blocked threads run in the next round
  } while (message != EXIT);
}

i32 __kmpc_target_init(void *environment, void *launch) { return -1; }
void __kmpc_target_deinit(void) {}
i32 __kmpc_global_thread_num(void *at) { return 0; }

// Clang guards `critical` with a loop over the hardware's threads. Our locks need none.
i32 __kmpc_get_hardware_thread_id_in_block(void) { return 0; }
i32 __kmpc_get_hardware_num_threads_in_block(void) { return 1; }
u64 __kmpc_warp_active_thread_mask(void) { return 1; }
void __kmpc_syncwarp(u64 mask) {}
