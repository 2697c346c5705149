// Tasks. Each runs at once on the thread that creates it, which satisfies every dependence.

typedef struct Task Task;
typedef i32 Routine(i32 thread, Task *);
typedef void Duplicate(Task *copy, Task *pattern, i32 has_last);

// Clang's layout. Only a taskloop's task has the last four fields.
struct Task {
  void *shareds;
  Routine *routine;
  i32 part;
  Routine *destructors;
  u64 priority;
  u64 lower, upper;
  i64 step;
  i32 has_last;
};

enum { HAS_DESTRUCTORS = 8 };
enum { BY_GRAINSIZE = 1, BY_NUM_TASKS = 2 };

INLINE void __ompzc_make_task(Task *task, void *shareds) {
  task->shareds = shareds;
  task->part = 0;
}

INLINE void __ompzc_end_task(Task *task, u32 flags) {
  if (flags & HAS_DESTRUCTORS) task->destructors(0, task);
}

INLINE i32 __ompzc_run_task(Task *task, u32 flags, Routine *routine) {
  routine(0, task);
  __ompzc_end_task(task, flags);
  return 0;
}

INLINE void __ompzc_run_taskloop(Task *pattern, u32 flags, Routine *routine, Task *copy, u64 bytes,
                                 i32 schedule, u64 amount, u32 is_strict, Duplicate *duplicate) {
  u64 count = pattern->upper - pattern->lower + 1, tasks = 1;
  if ((i64)count > 0 && amount) {
    if (schedule == BY_NUM_TASKS) tasks = smaller(amount, count);
    if (schedule == BY_GRAINSIZE) tasks = larger((count + (is_strict ? amount - 1 : 0)) / amount, 1);
  }
  for (u64 task = 0; task < tasks; task++) {
    bool exact = is_strict && schedule == BY_GRAINSIZE && tasks > 1;
    Range share = exact ? (Range){task * amount, smaller((task + 1) * amount, count)}
                        : block_of(count, task, tasks);
    __builtin_memcpy(copy, pattern, bytes);
    copy->lower = pattern->lower + share.begin;
    copy->upper = pattern->lower + share.end - 1;
    if (duplicate) duplicate(copy, pattern, task + 1 == tasks);
    routine(0, copy);
    if (flags & HAS_DESTRUCTORS) pattern->destructors(0, copy);
  }
  __ompzc_end_task(pattern, flags);
}

void __kmpc_omp_task_begin_if0(void *at, i32 thread, Task *task) {}
i32 __kmpc_omp_taskwait(void *at, i32 thread) { return 0; }
i32 __kmpc_omp_taskyield(void *at, i32 thread, i32 part) { return 0; }
void __kmpc_taskgroup(void *at, i32 thread) {}
void __kmpc_end_taskgroup(void *at, i32 thread) {}
void __kmpc_omp_taskwait_deps_51(void *at, i32 thread, i32 count, void *dependences, i32 more_count,
                                 void *more, i32 nowait) {}
i32 __kmpc_omp_reg_task_with_affinity(void *at, i32 thread, Task *task, i32 count, void *list) {
  return 0;
}

// Tasks that reduce into an item run one after another, so they can use the item itself.
void *__kmpc_taskred_init(i32 thread, i32 count, void *items) { return 0; }
void *__kmpc_taskred_modifier_init(void *at, i32 thread, i32 is_loop, i32 count, void *items) {
  return 0;
}
void __kmpc_task_reduction_modifier_fini(void *at, i32 thread, i32 is_loop) {}
void *__kmpc_task_reduction_get_th_data(i32 thread, void *group, void *item) { return item; }
