// Reductions. Each returns 1 in the one thread that ends up holding the combined values.
//
// A `list` points at a thread's private copies, and a `record` holds the same values side by side.
// The linker writes the functions that go between the two. The order of combining depends only on
// the numbers of teams and threads, so floating-point results repeat.

typedef void Move(void *list, u64 *record, u32 to_record);
typedef void Fold(void *list, u64 *record);

enum { TEAM_RECORD_BYTES = 16, FAN_IN = 16 };

extern TEAM u64 __ompzc_records[MAX_THREADS * TEAM_RECORD_BYTES / 8];

void __ompzc_move_item(void *item, u64 *slot, u64 bytes, u32 to_record) {
  if (to_record) __builtin_memcpy(slot, item, bytes);
  else __builtin_memcpy(item, slot, bytes);
}

static u64 *record_of_thread(u32 thread, u64 bytes) {
  if (bytes > TEAM_RECORD_BYTES) return __ompzc_record(team_number(), thread, bytes);
  return (u64 *)(__ompzc_records + thread * (bytes / 8));
}

i32 __ompzc_reduce_threads(void *list, u64 bytes, Move *move, Fold *fold) {
  u32 self = thread_number(), count = thread_count();
  if (count == 1) return 1;
  // The upper half of those that remain hand their values to the lower half.
  for (u32 half = 1u << (31 - __builtin_clz(count - 1)); half; half /= 2) {
    if (self >= half && self < 2 * half) move(list, record_of_thread(self, bytes), 1);
    barrier();
    if (self < half && self + half < count) fold(list, record_of_thread(self + half, bytes));
  }
  barrier();
  return self == 0;
}

// OpenCL 1.2 shows one work-group's writes to another only when both sides are atomic. So a team's
// record has two halves: one that only the team touches, and one that is published word by word.
static void publish(u32 *shown, const u32 *own, u64 bytes) {
  for (u64 word = 0; word < bytes / 4; word++) EXCHANGE(shown + word, own[word]);
  FENCE();
}

static void collect(u32 *own, u32 *shown, u64 bytes) {
  for (u64 word = 0; word < bytes / 4; word++) own[word] = READ(shown + word);
}

static u32 *shown_by(u64 team, u64 bytes) { return (u32 *)__ompzc_record(team, 0, 2 * bytes); }

// Teams form a tree. At each node the team that arrives last combines its siblings' records and
// goes on upwards, so no team ever waits for another.
i32 __ompzc_reduce_teams(void *list, u64 bytes, Move *move, Fold *fold) {
  const u64 count = team_count();
  u64 place = team_number();
  u32 *own = shown_by(place, bytes) + bytes / 4;
  for (u64 gap = 1, height = 0; gap < count; gap *= FAN_IN, height++) {
    u64 first = place - place % (gap * FAN_IN);
    u64 siblings = smaller((count - first + gap - 1) / gap, FAN_IN);
    move(list, (u64 *)own, 1);
    publish(shown_by(place, bytes), own, bytes);
    u32 *ticket = (u32 *)(__ompzc_scratch() + TICKETS_AT) + first + height;
    if (ADD(ticket, 1) + 1 != siblings) return 0;
    EXCHANGE(ticket, 0);
    FENCE();
    for (u64 sibling = 0; sibling < siblings; sibling++) {
      collect(own, shown_by(first + sibling * gap, bytes), bytes);
      if (sibling == 0) move(list, (u64 *)own, 0);
      else fold(list, (u64 *)own);
    }
    place = first;
  }
  return 1;
}

void *__kmpc_reduction_get_fixed_buffer(void) { return 0; }
