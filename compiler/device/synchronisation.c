// Barriers, locks and the constructs that one thread runs.

static void barrier(void) {
  if (!in_team()) return;
  if (SHAPE == SPMD) __ompzc_barrier();
  else __ompzc_suspend(AT_BARRIER);
}

// Lets the rest of the work-group run, without counting as a barrier. Spinning in place would
// starve a lock's holder on hardware that runs work-items in step or in turn.
static void wait_a_round(void) {
  if (SHAPE == GROUP && SELF->can_suspend) __ompzc_suspend(BLOCKED);
}

// What it waits for may never happen once another thread has failed.
static void keep_waiting(void) {
  if (READ((u32 *)(__ompzc_scratch() + FAILED_AT))) __ompzc_stop();
  wait_a_round();
}

void __kmpc_barrier(void *at, i32 thread) { barrier(); }
void __ompzc_amdgcn_s_barrier(void) { barrier(); }
void __ompzc_amdgcn_s_sleep(i32 cycles) {}
void __kmpc_flush(void *at) { FENCE(); }

// Cancellation is off, as it is by default on the host.
i32 __kmpc_cancel(void *at, i32 thread, i32 kind) { return 0; }
i32 __kmpc_cancellationpoint(void *at, i32 thread, i32 kind) { return 0; }
i32 __kmpc_cancel_barrier(void *at, i32 thread) { return barrier(), 0; }
void __kmpc_push_proc_bind(void *at, i32 thread, i32 policy) {}

i32 __kmpc_master(void *at, i32 thread) { return is_primary_thread(); }
void __kmpc_end_master(void *at, i32 thread) {}
i32 __kmpc_masked(void *at, i32 thread, i32 filter) { return thread_number() == (u32)filter; }
void __kmpc_end_masked(void *at, i32 thread) {}
i32 __kmpc_single(void *at, i32 thread) { return is_primary_thread(); }
void __kmpc_end_single(void *at, i32 thread) {}

extern void *TEAM __ompzc_broadcast;

INLINE void __kmpc_copyprivate(void *at, i32 thread, u64 bytes, void *list,
                               void (*copy)(void *, void *), i32 is_source) {
  if (!in_team()) return;
  if (is_source) __ompzc_broadcast = list;
  barrier();
  if (!is_source) copy(list, __ompzc_broadcast);
  barrier();
}

// A thread's latest assignment to a lastprivate(conditional:) variable.
typedef struct { u64 iteration, is_made, value[2]; } Assignment;

INLINE void __ompzc_forget_assignment(Assignment *own) { *own = (Assignment){0}; }

// The combiner of a reduction.
INLINE void __ompzc_keep_later(Assignment **into, Assignment **from) {
  if ((*from)->is_made && (*from)->iteration >= (*into)->iteration) **into = **from;
}

extern TEAM Assignment __ompzc_last_assignment;

// After that reduction, gives every thread the result.
INLINE void __ompzc_share_assignment(Assignment *own) {
  if (!in_team()) return;
  if (is_primary_thread()) __ompzc_last_assignment = *own;
  barrier();
  *own = __ompzc_last_assignment;
  barrier();
}

void __kmpc_ordered(void *at, i32 thread) {
  if (SHAPE != GROUP || !in_team()) return;
  while (READ(&__ompzc_ordered_turn) != SELF->ordered_place) keep_waiting();
}

void __kmpc_end_ordered(void *at, i32 thread) {}

// An iteration passes the turn on whether or not it had an ordered part.
static void end_ordered_iteration(void) {
  __kmpc_ordered(0, 0);
  wait_a_round();
  ADD(&__ompzc_ordered_turn, 1);
}

// A doacross loop is run as an ordered one, so every earlier iteration has ended at a sink.
void __kmpc_doacross_init(void *at, i32 thread, i32 depth, void *bounds) {}
void __kmpc_doacross_wait(void *at, i32 thread, i64 *iteration) { __kmpc_ordered(at, thread); }
void __kmpc_doacross_post(void *at, i32 thread, i64 *iteration) {}
void __kmpc_doacross_fini(void *at, i32 thread) {}

void omp_init_lock(u32 *lock) { EXCHANGE(lock, 0); }
void omp_init_lock_with_hint(u32 *lock, i32 hint) { omp_init_lock(lock); }
void omp_destroy_lock(u32 *lock) {}

i32 omp_test_lock(u32 *lock) {
  bool taken = EXCHANGE(lock, 1) == 0;
  FENCE();
  // A caller that polls must let the holder run.
  if (!taken) keep_waiting();
  return taken;
}

// A holder is always a work-item that has started, so no work-group waits for one that has not.
void omp_set_lock(u32 *lock) {
  while (!omp_test_lock(lock)) {}
}

// The extra round puts the work-group's barrier between this holder and the next.
void omp_unset_lock(u32 *lock) {
  wait_a_round();
  FENCE();
  EXCHANGE(lock, 0);
}

// Only its owner touches the depth.
typedef struct { u32 owner, depth; } NestLock;

// Launches that run at the same time have different scratch blocks. It is never 0.
static u32 own_name(void) {
  const u32 launch = ((u64)__ompzc_scratch() * 0x9E3779B97F4A7C15) >> 32;
  return (launch + __ompzc_global_id(0)) | 1u << 31;
}

void omp_init_nest_lock(NestLock *lock) { omp_init_lock(&lock->owner); }
void omp_init_nest_lock_with_hint(NestLock *lock, i32 hint) { omp_init_nest_lock(lock); }
void omp_destroy_nest_lock(NestLock *lock) {}

i32 omp_test_nest_lock(NestLock *lock) {
  u32 owner = 0;
  const bool taken = COMPARE_EXCHANGE(&lock->owner, &owner, own_name());
  FENCE();
  if (taken || owner == own_name()) return lock->depth = taken ? 1 : lock->depth + 1;
  return keep_waiting(), 0;
}

void omp_set_nest_lock(NestLock *lock) {
  while (!omp_test_nest_lock(lock)) {}
}

void omp_unset_nest_lock(NestLock *lock) {
  if (--lock->depth == 0) omp_unset_lock(&lock->owner);
}

void __kmpc_critical(void *at, i32 thread, u32 *lock) { omp_set_lock(lock); }
void __kmpc_critical_with_hint(void *at, i32 thread, u32 *lock, u32 hint) { omp_set_lock(lock); }
void __kmpc_end_critical(void *at, i32 thread, u32 *lock) { omp_unset_lock(lock); }
