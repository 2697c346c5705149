// Parallel regions that need no state machine.

typedef void RegionBody(void *context);

INLINE void __ompzc_start(void) { *SELF = (Thread){.count = 1}; }
INLINE void __ompzc_mark_stopped(void) { SELF->has_stopped = 1; }
INLINE void __ompzc_stop_if_stopped(void) {
  if (SELF->has_stopped) __ompzc_stop();
}

static INLINE void run_region(bool is_team, RegionBody *body, void *context) {
  const u32 level = SELF->region.level, requested_threads = SELF->region.requested_threads;
  const bool was_team = SELF->region.is_team;
  SELF->region.level = level + 1, SELF->region.is_team = is_team;
  body(context);
  SELF->region.level = level, SELF->region.is_team = was_team;
  SELF->region.requested_threads = requested_threads;
}

// For nested regions, and all those of shapes whose teams have one thread.
INLINE void __ompzc_run_alone(RegionBody *body, void *context) { run_region(0, body, context); }

// Every work-item of an SPMD team comes here. The host has given the team the size that is noted.
INLINE void __ompzc_run_together(u32 wanted, i32 requested, RegionBody *body, void *context) {
  __ompzc_note_threads(wanted ? requested : 1);
  SELF->number = work_item(), SELF->count = thread_limit();
  __ompzc_barrier();
  run_region(1, body, context);
  __ompzc_barrier();
  SELF->number = 0, SELF->count = 1;
}

// Between these, the primary thread does a whole team's work.
INLINE bool __ompzc_is_primary(void) { return is_primary_thread(); }
INLINE bool __ompzc_leave_team(void) {
  const bool was_team = SELF->region.is_team;
  return SELF->region.is_team = 0, was_team;
}
INLINE void __ompzc_rejoin_team(bool was_team) { SELF->region.is_team = was_team; }

static u32 default_threads(void) {
  u32 requested = SELF->region.requested_threads;
  return requested ? smaller(requested, thread_limit()) : thread_limit();
}

i32 __kmpc_target_init(void *environment, void *launch) { return -1; }
void __kmpc_target_deinit(void) {}
i32 __kmpc_global_thread_num(void *at) { return 0; }

// Clang guards `critical` with a loop over the hardware's threads. Our locks need none.
i32 __kmpc_get_hardware_thread_id_in_block(void) { return 0; }
i32 __kmpc_get_hardware_num_threads_in_block(void) { return 1; }
u64 __kmpc_warp_active_thread_mask(void) { return 1; }
void __kmpc_syncwarp(u64 mask) {}
