// Worksharing loops and `distribute`. Clang has normalised each loop to steps of one.

enum {
  STATIC_CHUNKED = 33,
  STATIC_BLOCKS = 34,
  GUIDED = 36,
  STATIC_BALANCED = 45,
  GUIDED_SIMD = 46,
  ORDERED_OFFSET = 32,
  ORDERED_FIRST = 65,
  DISTRIBUTE_CHUNKED = 91,
  MODIFIER_BITS = 3 << 29,
};

// The linker replaces these two with the work-item's coordinates, once it knows that the host can
// work out their first arguments.
PURE u64 __ompzc_iteration(u64 count);
PURE u64 __ompzc_coordinate(u64 stride, u32 depth, u32 is_quotient, u64 computed);

u64 __ompzc_work_item(u32 dimension) {
  u64 index = __cl_get_global_id(dimension);
  __builtin_assume(index <= __INT_MAX__);
  return index;
}

// The launch may be padded, so this is a parameter rather than get_global_size.
PURE u64 __ompzc_extent(u32 dimension);
u64 __ompzc_loop_extent(u32 dimension) { return __ompzc_extent(dimension); }

// A quotient or remainder by which a collapsed loop recovers its indices.
u64 __ompzc_collapsed(u64 stride, u32 depth, u32 is_quotient, u64 computed) {
  return SHAPE == FLAT ? __ompzc_coordinate(stride, depth, is_quotient, computed) : computed;
}

// The test of a loop that runs exactly once in a flat kernel.
bool __ompzc_loop_test(bool is_first_pass, bool test) { return SHAPE == FLAT ? is_first_pass : test; }

// The test for a thread's next chunk. A thread that is always alone has them all in its first.
bool __ompzc_chunk_test(bool is_first_pass, bool test) { return test & (SHAPE == GROUP | is_first_pass); }

// A taker's iterations, counted from 0: `begin` to before `end`, and again every `stride`.
typedef struct {
  u64 begin, end, stride;
  bool has_last;
} Share;

static Share block_of(u64 count, u64 taker, u64 takers) {
  u64 least = count / takers, spare = count % takers;
  u64 begin = taker * least + smaller(taker, spare), end = begin + least + (taker < spare);
  return (Share){begin, end, larger(count - begin, 1), begin < end && end == count};
}

// Clang adds the stride to an index of the loop's own type, so it must not lead far past the end.
static Share chunks_of(u64 count, u64 taker, u64 takers, u64 chunk) {
  chunk = smaller(chunk, larger(count, 1));
  u64 begin = smaller(taker * chunk, count), stride = larger(smaller(takers * chunk, count - begin), 1);
  bool has_last = count && (count - 1) / chunk % takers == taker;
  return (Share){begin, smaller(begin + chunk, count), stride, has_last};
}

static Share share_of_team(i32 schedule, u64 count, u64 chunk) {
  if (SHAPE == FLAT) {
    u64 index = __ompzc_iteration(count);
    return (Share){index, index + 1, count - index, index + 1 == count};
  }
  if (schedule == DISTRIBUTE_CHUNKED) return chunks_of(count, team_number(), team_count(), chunk);
  return block_of(count, team_number(), team_count());
}

static Share share_of_thread(i32 schedule, u64 count, u64 chunk) {
  // A lone thread may take all of its chunks as one, unless the loop steps by the stride itself.
  if (thread_count() == 1 && schedule & LOOPS_OVER_CHUNKS) return block_of(count, 0, 1);
  schedule &= ~LOOPS_OVER_CHUNKS;
  if (schedule == STATIC_CHUNKED) return chunks_of(count, thread_number(), thread_count(), chunk);
  if (schedule == STATIC_BALANCED) {
    u64 even = count / thread_count() + 1;
    return chunks_of(count, thread_number(), thread_count(), (even + chunk - 1) / chunk * chunk);
  }
  return block_of(count, thread_number(), thread_count());
}

// Any thread may take any chunk of a dynamic or guided loop. Dealing them out in turn needs no
// shared counter, and work-items that run in step gain nothing from one.
static void begin_dispatch(i32 schedule, u64 first, u64 count, u64 chunk) {
  Region *region = &SELF->region;
  bool ordered = schedule >= ORDERED_FIRST;
  if (ordered) schedule -= ORDERED_OFFSET;
  if (schedule == STATIC_BLOCKS) chunk = count / thread_count() + (count % thread_count() != 0);
  region->dispatch = (Dispatch){.first = first, .count = count, .chunk = smaller(chunk, count),
                                .guided = schedule == GUIDED || schedule == GUIDED_SIMD};
  if (ordered) region->ordered_before += count;
}

static bool next_chunk(Share *share) {
  Dispatch *loop = &SELF->region.dispatch;
  while (loop->next < loop->count) {
    u64 left = loop->count - loop->next;
    u64 size = loop->guided ? larger(left / (2 * thread_count()), loop->chunk) : loop->chunk;
    // Equal chunks can be skipped together, and a lone thread can take them together.
    u32 ahead = (thread_number() + thread_count() - loop->turn) % thread_count();
    u32 taken = loop->guided || !ahead ? 1 : ahead;
    if (thread_count() == 1) size = left;
    loop->current = loop->next;
    loop->next += smaller(size * taken, left);
    loop->turn = (loop->turn + taken) % thread_count();
    if (!ahead) {
      *share = (Share){loop->current, loop->next, 1, loop->next == loop->count};
      return 1;
    }
  }
  return 0;
}

#define COUNT(first, last) ((last) < (first) ? 0 : (u64)(last) - (u64)(first) + 1)
#define CHUNK(chunk) ((chunk) > 0 ? (u64)(chunk) : 1)

#define DEFINE_LOOPS(suffix, Index, Step)                                                          \
  static void report_##suffix(Share share, u64 first, i32 *has_last, Index *lower, Index *upper,   \
                              Step *stride) {                                                      \
    *has_last = share.has_last;                                                                    \
    *lower = first + share.begin;                                                                  \
    *upper = first + share.end - 1;                                                                \
    *stride = share.stride;                                                                        \
  }                                                                                                \
  void __kmpc_distribute_static_init_##suffix(void *at, i32 thread, i32 schedule, i32 *has_last,   \
                                              Index *lower, Index *upper, Step *stride, Step step, \
                                              Step chunk) {                                        \
    u64 count = SHAPE == FLAT ? (u64)*upper - (u64)*lower + 1 : COUNT(*lower, *upper);             \
    Share share = share_of_team(schedule, count, CHUNK(chunk));                                    \
    report_##suffix(share, *lower, has_last, lower, upper, stride);                                \
  }                                                                                                \
  void __kmpc_for_static_init_##suffix(void *at, i32 thread, i32 schedule, i32 *has_last,          \
                                       Index *lower, Index *upper, Step *stride, Step step,        \
                                       Step chunk) {                                               \
    u64 count = COUNT(*lower, *upper);                                                             \
    Share share = share_of_thread(schedule & ~MODIFIER_BITS, count, CHUNK(chunk));                 \
    report_##suffix(share, *lower, has_last, lower, upper, stride);                                \
  }                                                                                                \
  void __kmpc_dispatch_init_##suffix(void *at, i32 thread, i32 schedule, Index lower, Index upper, \
                                     Step step, Step chunk) {                                      \
    begin_dispatch(schedule & ~MODIFIER_BITS, lower, COUNT(lower, upper), CHUNK(chunk));           \
  }                                                                                                \
  i32 __kmpc_dispatch_next_##suffix(void *at, i32 thread, i32 *has_last, Index *lower,             \
                                    Index *upper, Step *stride) {                                  \
    Share share;                                                                                   \
    if (!next_chunk(&share)) return 0;                                                             \
    report_##suffix(share, SELF->region.dispatch.first, has_last, lower, upper, stride);           \
    return 1;                                                                                      \
  }                                                                                                \
  void __kmpc_dispatch_fini_##suffix(void *at, i32 thread) { end_ordered_iteration(); }

void __kmpc_ordered(void *at, i32 thread) {
  if (thread_count() == 1) return;
  const Region *region = &SELF->region;
  u32 turn = region->ordered_before - region->dispatch.count + region->dispatch.current;
  while (READ(&__ompzc_ordered_turn) != turn) keep_waiting();
}

void __kmpc_end_ordered(void *at, i32 thread) {}

// An iteration passes the turn on whether or not it had an ordered part.
static void end_ordered_iteration(void) {
  if (thread_count() == 1) return;
  __kmpc_ordered(0, 0);
  wait_a_round();
  ADD(&__ompzc_ordered_turn, 1);
  SELF->region.dispatch.current++;
}

DEFINE_LOOPS(4, i32, i32)
DEFINE_LOOPS(4u, u32, i32)
DEFINE_LOOPS(8, i64, i64)
DEFINE_LOOPS(8u, u64, i64)

void __kmpc_for_static_fini(void *at, i32 thread) {}
void __kmpc_distribute_static_fini(void *at, i32 thread) {}
void __kmpc_dispatch_deinit(void *at, i32 thread) {}
