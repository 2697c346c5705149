// The OpenMP runtime that is linked into every kernel. The linker compiles these files as one
// unit for amdgcn, defining the upper-case constants that are not defined here.
//
// All of it is inlined, so a test of SHAPE costs nothing and Thread ends up in registers.

typedef unsigned char u8;
typedef int i32;
typedef unsigned u32;
typedef long i64;
typedef unsigned long u64;
typedef _Bool bool;

#define PURE __attribute__((const))
#define TEAM __attribute__((address_space(3)))

// A loop whose chunks are handed out one call at a time.
typedef struct {
  u64 first, count, chunk;
  u64 next;    // the first iteration of the next chunk, whoever takes it
  u64 current; // the iteration that this thread is running
  u32 turn;    // the thread that takes the next chunk
  bool guided;
} Dispatch;

// What a nested parallel region changes, and its end restores.
typedef struct {
  u32 level;
  u32 requested_threads; // omp_set_num_threads; 0 for the default
  u32 ordered_before;    // iterations of this region's earlier ordered loops
  Dispatch dispatch;
} Region;

typedef struct {
  Region region;
  u32 number, count; // in the outermost parallel region, the only one that can be active
  u32 fork;          // the message that starts the region which the sequential part has reached
  bool blocked;      // suspended by wait_a_round rather than by a barrier
  u64 stack;         // bytes in use for objects of run-time size
} Thread;

// The linker takes the types of these two, to make objects of them.
const Thread __ompzc_thread_layout;
const Region __ompzc_region_layout;

// The linker replaces calls of these.
PURE Thread *__ompzc_thread(void);
PURE u32 __ompzc_shape(void);
void __ompzc_suspend(void); // returns in a later round of team.c's loop
_Noreturn void __ompzc_stop(void);
PURE u8 *__ompzc_scratch(void);
PURE u8 *__ompzc_report(void); // the same block, which the host must then read
PURE u8 *__ompzc_stack(void);
PURE u64 __ompzc_stack_bytes(void);
PURE u64 *__ompzc_record(u64 team, u64 thread, u64 bytes); // the end of that thread's arena
int __ompzc_complain(const char *format, ...);             // printf, for the host's error message

// __cl_NAME is OpenCL C's NAME.
PURE u64 __cl_get_global_id(u32), __cl_get_global_size(u32);
PURE u64 __cl_get_group_id(u32), __cl_get_num_groups(u32);
PURE u64 __cl_get_local_id(u32), __cl_get_local_size(u32);
void __cl_ompzc_barrier(void);

#define SELF __ompzc_thread()
#define SHAPE __ompzc_shape()
#define FENCE() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define READ(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#define EXCHANGE(word, value) __atomic_exchange_n(word, value, __ATOMIC_RELAXED)
#define ADD(word, value) __atomic_fetch_add(word, value, __ATOMIC_RELAXED)

static u64 smaller(u64 a, u64 b) { return a < b ? a : b; }
static u64 larger(u64 a, u64 b) { return a > b ? a : b; }
static u32 *report_word(u64 offset) { return (u32 *)(__ompzc_report() + offset); }

static u64 team_number(void) { return SHAPE == GROUP ? __cl_get_group_id(0) : __cl_get_global_id(0); }
static u64 team_count(void) { return SHAPE == GROUP ? __cl_get_num_groups(0) : __cl_get_global_size(0); }
static u32 thread_limit(void) { return SHAPE == GROUP ? __cl_get_local_size(0) : 1; }

static bool in_outermost_region(void) { return SHAPE == GROUP && SELF->region.level == 1; }
static u32 thread_number(void) { return in_outermost_region() ? SELF->number : 0; }
static u32 thread_count(void) { return in_outermost_region() ? SELF->count : 1; }

static _Noreturn void fail(void) {
  EXCHANGE(report_word(FAILED_AT), 1);
  __ompzc_stop();
}
