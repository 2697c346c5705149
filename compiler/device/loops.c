// Shares a loop's iterations among teams and threads. src/constructs.rs describes the arguments.

typedef void LoopBody(void *context, u64 z, u64 y, u64 x);

// A loop of `depth` + 1 dimensions, with `width` iterations in a row and `plane` in a plane.
typedef struct {
  LoopBody *body;
  void *context;
  u64 plane, width;
  u32 depth;
  bool is_ordered, is_narrow;
} Nest;

typedef struct { u64 z, y, x; } Point;
typedef struct { u64 begin, end; } Range;

static Range block_of(u64 count, u64 taker, u64 takers) {
  u64 least = count / takers, spare = count % takers, begin = taker * least + smaller(taker, spare);
  return (Range){begin, begin + least + (taker < spare)};
}

static INLINE Point locate(const Nest *nest, u64 index) {
  if (nest->depth == 0) return (Point){0, 0, index};
  if (nest->depth == 1) return (Point){0, index / nest->width, index % nest->width};
  u64 within = index % nest->plane;
  return (Point){index / nest->plane, within / nest->width, within % nest->width};
}

// Adds with carries, so that no iteration divides.
static INLINE void advance(const Nest *nest, Point *at, Point by) {
  at->x += by.x, at->y += by.y, at->z += by.z;
  if (nest->depth > 0 && at->x >= nest->width) at->x -= nest->width, at->y++;
  if (nest->depth < 2) return;
  u64 height = nest->plane / nest->width;
  if (at->y >= height) at->y -= height, at->z++;
}

static INLINE void run_strided(const Nest *nest, u64 index, u64 end, u64 step) {
  if (index >= end) return;
  const bool takes_turns = SHAPE == GROUP && nest->is_ordered && in_team();
  Point at = locate(nest, index), by = locate(nest, step);
  // A GPU's registers have 32 bits. Testing before the step keeps such an index from wrapping round.
  const u64 last_step = end > step ? end - step : 0;
  bool goes_on;
  do {
    if (nest->is_narrow) index = (u32)index;
    if (takes_turns) SELF->ordered_place = SELF->ordered_before + index;
    nest->body(nest->context, at.z, at.y, nest->depth ? at.x : index);
    if (takes_turns) end_ordered_iteration();
    advance(nest, &at, by);
    goes_on = nest->is_narrow ? (u32)index < (u32)last_step : index < last_step;
    index = nest->is_narrow ? (u32)index + (u32)step : index + step;
  } while (goes_on);
}

// A CPU wants an innermost loop along each row, which can be vectorised.
static INLINE void run_rows(const Nest *nest, u64 index, u64 end) {
  if (index >= end) return;
  Point at = locate(nest, index);
  do {
    u64 x = at.x, stop = nest->depth ? smaller(nest->width, x + (end - index)) : end;
    index += stop - x;
    do nest->body(nest->context, at.z, at.y, x);
    while (++x < stop);
    at.x = 0;
    advance(nest, &at, (Point){0, 1, 0});
  } while (nest->depth && index < end);
}

static INLINE void run_range(const Nest *nest, u64 begin, u64 end) {
  if (__ompzc_is_for_cpu()) run_rows(nest, begin, end);
  else run_strided(nest, begin, end, 1);
}

// Any thread may take any chunk of a dynamic or guided loop. Dealing them out in turn needs no
// shared counter, and work-items that run in step gain nothing from one.
static INLINE bool run_chunks(const Nest *nest, u64 first, u64 count, u32 schedule, u64 chunk) {
  const u64 self = thread_number(), threads = thread_count();
  chunk = smaller(chunk, count);
  if (schedule == BALANCED) chunk = (count / threads + chunk) / chunk * chunk;
  bool has_last = 0;
  for (u64 begin = 0, ahead = self; begin < count; ahead = threads - 1) {
    // Skips the chunks of the threads that come before this one's next turn.
    if (schedule != GUIDED) begin += ahead * chunk;
    for (; schedule == GUIDED && ahead && begin < count; ahead--)
      begin += larger((count - begin) / (2 * threads), chunk);
    if (begin >= count) break;
    u64 size = schedule == GUIDED ? larger((count - begin) / (2 * threads), chunk) : chunk;
    u64 end = smaller(begin + size, count);
    run_range(nest, first + begin, first + end);
    has_last = end == count, begin = end;
  }
  return has_last;
}

// Each of these three returns whether the caller ran the last iteration.
static INLINE bool share_among_threads(const Nest *nest, u64 first, u64 count, u32 schedule, u64 chunk) {
  const u64 self = thread_number(), threads = thread_count();
  if (!in_team()) return run_range(nest, first, first + count), 1;
  if (schedule == CYCLIC) {
    run_strided(nest, first + self, first + count, threads);
    return (count - 1) % threads == self;
  }
  if (schedule != BLOCKS) return run_chunks(nest, first, count, schedule, chunk);
  Range own = block_of(count, self, threads);
  run_range(nest, first + own.begin, first + own.end);
  return self == smaller(count, threads) - 1;
}

// A CPU core wants one stretch of memory; a GPU wants neighbours to take neighbouring iterations.
static bool takes_block(i64 team_chunk) {
  return team_chunk == ONE_BLOCK || (team_chunk == ANY_CHUNK && __ompzc_is_for_cpu());
}

static u64 team_chunk_size(u64 count, i64 team_chunk, u32 sharing) {
  return team_chunk > 0 ? smaller(team_chunk, count) : sharing == AMONG_BOTH ? thread_limit() : 1;
}

static bool team_has_last(u64 count, i64 team_chunk, u32 sharing) {
  if (SHAPE == FLAT) {
    bool is_last = 1;
#pragma unroll
    for (u32 side = 0; side < 3; side++) is_last &= __ompzc_global_id(side) + 1 == __ompzc_extent(side);
    return is_last;
  }
  if (takes_block(team_chunk)) return team_number() == smaller(count, team_count()) - 1;
  return (count - 1) / team_chunk_size(count, team_chunk, sharing) % team_count() == team_number();
}

static INLINE bool share_among_teams(const Nest *nest, u32 sharing, u64 count, i64 team_chunk,
                                     u32 schedule, u64 chunk) {
  const u64 team = team_number(), teams = team_count();
  const bool has_last = team_has_last(count, team_chunk, sharing);
  const bool is_alone = sharing == AMONG_TEAMS || !HAS_THREADS, is_block = takes_block(team_chunk);
  if (!is_block && team_chunk == ANY_CHUNK && is_alone) return run_strided(nest, team, count, teams), has_last;
  if (SHAPE == SPMD && !is_block && team_chunk == ANY_CHUNK && schedule <= BLOCKS) {
    run_strided(nest, __ompzc_global_id(0), count, __ompzc_global_size());
    return (count - 1) % __ompzc_global_size() == __ompzc_global_id(0);
  }
  const u64 size = team_chunk_size(count, team_chunk, sharing);
  Range own = is_block ? block_of(count, team, teams) : (Range){team * size, team * size + size};
  bool ran_last = 0;
  while (own.begin < smaller(own.end, count)) {
    u64 end = smaller(own.end, count);
    if (is_alone) run_range(nest, own.begin, end), ran_last = 1;
    else ran_last = share_among_threads(nest, own.begin, end - own.begin, schedule, chunk);
    if (is_block) break;
    own.begin += teams * size, own.end += teams * size;
  }
  return has_last && ran_last;
}

// The host launches a flat kernel for at most 2^30 iterations.
static INLINE u64 flat_coordinate(const Nest *nest, u32 side) {
  return side > nest->depth ? 0 : at_most(__ompzc_global_id(side), __INT_MAX__);
}

INLINE i32 __ompzc_run_loop(u32 sharing, u64 count, u64 plane, u64 width, u32 depth, i64 team_chunk,
                            u32 schedule, i64 chunk, bool is_ordered, bool is_narrow, LoopBody *body,
                            void *context) {
  const Nest nest = {body, context, plane, width, depth, is_ordered, is_narrow};
  if (SHAPE == FLAT && sharing != AMONG_THREADS) {
    __ompzc_note_extents(count, plane, width, depth);
    body(context, flat_coordinate(&nest, 2), flat_coordinate(&nest, 1), flat_coordinate(&nest, 0));
    return team_has_last(count, team_chunk, sharing);
  }
  if ((i64)count <= 0) return 0;
  if (chunk < 1) chunk = 1;
  if (sharing != AMONG_THREADS) return share_among_teams(&nest, sharing, count, team_chunk, schedule, chunk);
  bool has_last = share_among_threads(&nest, 0, count, schedule, chunk);
  if (SHAPE == GROUP && is_ordered && in_team()) SELF->ordered_before += count;
  return has_last;
}

// For the sequential part around a combined loop, which copies `lastprivate` values out.
i32 __ompzc_team_has_last(u64 count, i64 team_chunk) {
  return (i64)count > 0 && team_has_last(count, team_chunk, AMONG_BOTH);
}

// The value of a `dist_schedule` chunk, kept apart from ANY_CHUNK and ONE_BLOCK.
i64 __ompzc_team_chunk(i64 chunk) { return chunk < 1 ? 1 : chunk; }

// The barrier that ends a worksharing loop, for a front end that leaves it out.
INLINE void __ompzc_end_loop(void) { barrier(); }
