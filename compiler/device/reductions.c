// Reductions. The order of combining depends only on the numbers of teams and threads, so
// floating-point results repeat.
//
// A list has a pointer to each of a reduction's variables, and a record holds their values side by
// side. The compiler writes the functions that know the layout.

typedef void PointInto(void **list, u8 *record);
typedef void Apply(void **into, void **from);

#define REDUCTION void **own, void **other, u64 bytes, PointInto *point, Apply *copy, Apply *combine
#define SAME own, other, bytes, point, copy, combine

// A record up to the first size passes through local memory, and up to the second through registers.
enum { LOCAL_RECORD_BYTES = 16, SMALL_RECORD_BYTES = 64 };
enum { FINISH_FAN_IN = 16 };

// The compiler cuts it down to the team's size.
extern TEAM _Alignas(LOCAL_RECORD_BYTES) u8 __ompzc_thread_records[MAX_THREADS * LOCAL_RECORD_BYTES];

static INLINE void save(REDUCTION, u8 *record) { point(other, record), copy(other, own); }
static INLINE void restore(REDUCTION, u8 *record) { point(other, record), copy(own, other); }
static INLINE void fold(REDUCTION, u8 *record) { point(other, record), combine(own, other); }

static INLINE u8 *record_of_thread(u64 thread, u64 bytes) {
  if (bytes <= LOCAL_RECORD_BYTES) return (u8 *)(__ompzc_thread_records + thread * bytes);
  return __ompzc_thread_record(bytes) + (thread - work_item()) * __ompzc_arena_bytes();
}

// Leaves a sub-group's result in its first lane.
static INLINE void reduce_lanes(REDUCTION, u32 lanes, bool has_values) {
  for (u32 delta = lanes / 2; delta; delta /= 2) {
    _Alignas(SMALL_RECORD_BYTES) u32 words[SMALL_RECORD_BYTES / 4] = {0};
    if (has_values) save(SAME, (u8 *)words);
#pragma unroll
    for (u32 word = 0; word < SMALL_RECORD_BYTES / 4; word++)
      if (word < bytes / 4) words[word] = __ompzc_shuffle_down(words[word], delta);
    if (has_values) fold(SAME, (u8 *)words);
  }
}

// True in the thread that ends up with the result. There is no barrier in a loop, since CPU drivers
// take long to compile those: a few threads fold all the records, and then one folds theirs.
// Without values, as after a loop of no iterations, the threads only pass the barriers and
// shuffles.
INLINE i32 __ompzc_reduce_threads(REDUCTION, bool has_values) {
  if (!in_team()) return 1;
  const u32 lanes = SHAPE == SPMD && bytes <= SMALL_RECORD_BYTES ? __ompzc_lanes() : 1;
  reduce_lanes(SAME, lanes, has_values);
  const u32 self = thread_number(), holders = thread_count() / lanes;
  const u32 few = lanes > 1 || holders <= 4 ? 1 : holders <= 32 ? 4 : holders <= 256 ? 16 : 32;
  if (holders > 1) {
    if (has_values && self % lanes == 0) save(SAME, record_of_thread(self / lanes, bytes));
    barrier();
    if (few > 1) {
      if (has_values && self < few) {
        for (u32 step = few; step < holders; step += few)
          if (holders % few == 0 || self + step < holders) fold(SAME, record_of_thread((u64)self + step, bytes));
        save(SAME, record_of_thread(self, bytes));
      }
      barrier();
    }
    if (has_values && __ompzc_is_leader())
      for (u32 next = 1; next < (few > 1 ? few : holders); next++) fold(SAME, record_of_thread(next, bytes));
    barrier();
  }
  return __ompzc_is_leader();
}

INLINE u8 *__ompzc_record_of_team(u64 team, u64 bytes) { return __ompzc_team_records(bytes) + team * bytes; }
INLINE u8 *__ompzc_own_team_record(u64 bytes) { return __ompzc_record_of_team(team_number(), bytes); }

// Each team leaves a record for a second launch, the one way in which OpenCL 1.2 shows a work-group's
// writes to another. Where the plugin has a fence of device scope and launches are dear, the team
// that ends last does that launch's work instead, and gets true.
INLINE bool __ompzc_reduce_teams(REDUCTION) {
  save(SAME, __ompzc_own_team_record(bytes));
  if (!__ompzc_last_team_finishes()) return 0;
  u32 *ticket = (u32 *)(__ompzc_scratch() + TICKETS_AT);
  __ompzc_ticket_fence();
  if (ADD(ticket, 1) + 1 != team_count()) return 0;
  EXCHANGE(ticket, 0);
  __ompzc_ticket_fence();
  restore(SAME, __ompzc_record_of_team(0, bytes));
  for (u64 team = 1; team < team_count(); team++) fold(SAME, __ompzc_record_of_team(team, bytes));
  return 1;
}

// Folds the first `count` records into the first `width`, and returns how many are left.
static INLINE u64 fold_records(REDUCTION, u64 count, u64 width) {
  const u64 self = work_item();
  if (self < width && self + width < count) {
    const bool is_small = bytes <= SMALL_RECORD_BYTES;
    _Alignas(SMALL_RECORD_BYTES) u8 kept[SMALL_RECORD_BYTES];
    u8 *record = __ompzc_record_of_team(self, bytes);
    point(own, is_small ? kept : record);
    if (is_small) restore(SAME, record);
    for (u64 team = self + width; team < count; team += width) fold(SAME, __ompzc_record_of_team(team, bytes));
    if (is_small) save(SAME, record);
  }
  return smaller(count, width);
}

// The second launch, of one work-group. True in the work-item that has left the result in record 0.
INLINE bool __ompzc_finish_reduction(REDUCTION) {
  const bool has_failed = *(u32 *)(__ompzc_scratch() + FAILED_AT);
  u64 count = fold_records(SAME, has_failed ? 0 : __ompzc_teams(), __ompzc_local_size());
  __ompzc_barrier();
  count = fold_records(SAME, count, FINISH_FAN_IN);
  __ompzc_barrier();
  return fold_records(SAME, count, 1) && __ompzc_is_leader();
}

void *__kmpc_reduction_get_fixed_buffer(void) { return 0; }
