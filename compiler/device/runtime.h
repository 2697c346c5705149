// The OpenMP runtime that is linked into every kernel. The compiler builds these files as one unit
// for amdgcn, defining the upper-case constants that are not defined here.
//
// Each shape gets its own copy, so a test of SHAPE costs nothing.

typedef unsigned char u8;
typedef int i32;
typedef unsigned u32;
typedef long i64;
typedef unsigned long u64;
typedef _Bool bool;

#define PURE __attribute__((const))
#define TEAM __attribute__((address_space(3)))
#define PRIVATE __attribute__((address_space(5)))
#define NOINLINE __attribute__((noinline))
// For functions that take other functions: only inlining turns those calls into direct ones.
#define INLINE __attribute__((always_inline))

// What a parallel region changes, and its end restores.
typedef struct {
  u32 level;
  u32 requested_threads; // omp_set_num_threads; 0 for the default
  bool is_team;          // the work-group's work-items run it together
} Region;

typedef struct {
  Region region;
  u32 number, count;   // in the outermost parallel region, the only one that can be active
  u32 ordered_before;  // iterations of that region's earlier ordered loops
  u32 ordered_place;   // this iteration's place among all of those
  bool can_suspend;    // it is in a region of the state machine
  bool has_stopped;    // its functions are returning after a failure
  u32 allocator;       // omp_set_default_allocator; 0 for the default
  u64 stack;           // bytes in use of its stack
} Thread;

// The compiler takes its type, to make objects of it.
const Thread __ompzc_thread_layout;

// The compiler's intrinsics, which src/intrinsics.rs describes.
PURE Thread *__ompzc_thread(void);
PURE u32 __ompzc_shape(void);
PURE bool __ompzc_is_for_cpu(void);
PURE u64 __ompzc_global_id(u32), __ompzc_global_size(void), __ompzc_group_id(void);
PURE u64 __ompzc_local_id(void), __ompzc_local_size(void);
PURE u64 __ompzc_teams(void), __ompzc_extent(u32);
PURE u32 __ompzc_threads(void), __ompzc_lanes(void);
PURE bool __ompzc_is_leader(void), __ompzc_last_team_finishes(void);
PURE u8 *__ompzc_scratch(void), *__ompzc_report(void), *__ompzc_stack(void), *__ompzc_heap(void);
PURE u8 *__ompzc_thread_record(u64 bytes), *__ompzc_team_records(u64 bytes);
PURE u64 __ompzc_stack_bytes(void), __ompzc_arena_bytes(void);
u64 __ompzc_clock(void);
u32 __ompzc_shuffle_down(u32 word, u32 delta);
void __ompzc_barrier(void), __ompzc_ticket_fence(void), __ompzc_suspend(u32 reason);
_Noreturn void __ompzc_stop(void);
void __ompzc_note_extents(u64 count, u64 plane, u64 width, u32 depth);
void __ompzc_note_threads(i32 threads), __ompzc_note_stack(u64 bytes);

int printf(const char *format, ...);
int __ompzc_complain(const char *format, ...); // printf, for the host's error message

#define SELF __ompzc_thread()
#define SHAPE __ompzc_shape()
#define HAS_THREADS (SHAPE == SPMD || SHAPE == GROUP)
#define FENCE() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define EXCHANGE(word, value) __atomic_exchange_n(word, value, __ATOMIC_RELAXED)
#define ADD(word, value) __atomic_fetch_add(word, value, __ATOMIC_RELAXED)
#define COMPARE_EXCHANGE(word, expected, value) \
  __atomic_compare_exchange_n(word, expected, value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)
// OpenCL 1.2 orders only updates, and the runtime's own words are all writable.
#define READ(word) ADD(word, 0)

static u64 smaller(u64 a, u64 b) { return a < b ? a : b; }
static u64 larger(u64 a, u64 b) { return a > b ? a : b; }
static u32 *report_word(u64 offset) { return (u32 *)(__ompzc_report() + offset); }

// A known range lets the optimiser drop the conversions between OpenMP's `int`s and OpenCL's `size_t`s.
static INLINE u64 at_most(u64 value, u64 limit) { return __builtin_assume(value <= limit), value; }

static u64 work_item(void) { return at_most(__ompzc_local_id(), MAX_THREADS - 1); }
static u64 team_number(void) { return at_most(HAS_THREADS ? __ompzc_group_id() : __ompzc_global_id(0), __INT_MAX__); }
static u64 team_count(void) { return SHAPE == FLAT ? __ompzc_global_size() : __ompzc_teams(); }
static u32 thread_limit(void) { return HAS_THREADS ? __ompzc_threads() : 1; }

static bool in_team(void) { return HAS_THREADS && SELF->region.is_team; }
static u32 thread_number(void) { return in_team() ? SELF->number : 0; }
static u32 thread_count(void) { return in_team() ? SELF->count : 1; }
static bool is_primary_thread(void) { return in_team() ? __ompzc_is_leader() : 1; }

static _Noreturn void fail(void) {
  EXCHANGE(report_word(FAILED_AT), 1);
  __ompzc_stop();
}
