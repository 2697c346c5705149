// Regions from several threads and tasks. Run with OMP_NUM_THREADS=2.
#include "check.h"
#include <unistd.h>

#pragma omp declare target
int arrived, table[4];
#pragma omp end declare target

// Each region waits for the other, so this ends well only if they run at the same time.
static void nowait_regions_overlap(void) {
  int met[2] = {0};
  for (int i = 0; i < 2; i++) {
#pragma omp target nowait map(from : met[i : 1])
    {
      __atomic_add_fetch(&arrived, 1, __ATOMIC_SEQ_CST);
      double deadline = omp_get_wtime() + 60;
      while (__atomic_load_n(&arrived, __ATOMIC_SEQ_CST) < 2 && omp_get_wtime() < deadline) {}
      met[i] = __atomic_load_n(&arrived, __ATOMIC_SEQ_CST) == 2;
    }
  }
#pragma omp taskwait
  CHECK(met[0] && met[1]);
}

static void dependences_order_data_and_kernels(void) {
  int a[2] = {1, 0};
#pragma omp target enter data map(to : a) nowait depend(out : a)
  for (int i = 0; i < 50; i++) {
#pragma omp target nowait depend(inout : a)
    a[0] = (a[0] * 3 + i) % 1009;
  }
#pragma omp target update from(a[0 : 1]) nowait depend(inout : a)
#pragma omp target exit data map(release : a) nowait depend(inout : a)
#pragma omp taskwait
  int expected = 1;
  for (int i = 0; i < 50; i++) expected = (expected * 3 + i) % 1009;
  CHECK(a[0] == expected && !PRESENT(a));
}

struct context { int level, thread, iterations, team, device; };

#pragma omp declare target
static void look_around(struct context *seen) {
  *seen = (struct context){omp_get_level(), omp_get_thread_num(), 0, 0, omp_get_device_num()};
#pragma omp for
  for (int i = 0; i < 10; i++) seen->iterations++;
#pragma omp parallel
#pragma omp single
  seen->team = omp_get_num_threads();
}
#pragma omp end declare target

static void check_context(struct context seen) {
  CHECK(seen.level == 0 && seen.thread == 0 && seen.iterations == 10);
  CHECK(seen.team == 2 && seen.device == DEVICE);
}

static void each_region_has_a_context_of_its_own(void) {
#pragma omp parallel num_threads(2)
  {
    struct context seen;
#pragma omp target map(from : seen)
    look_around(&seen);
    check_context(seen);
  }
  struct context seen;
#pragma omp target map(from : seen) nowait
  look_around(&seen);
#pragma omp taskwait
  check_context(seen);
}

// A thread that finds the array present must never see it before its copy has ended, nor lose its
// own write to another thread's copy out.
static void a_count_and_its_copy_are_one_step(void) {
  enum { N = 1 << 19, THREADS = 4, ROUNDS = 100 };
  int *data = calloc(N, sizeof *data), stale = 0;
  data[N - 1] = 42;
#pragma omp parallel num_threads(THREADS) reduction(+ : stale)
  for (int round = 0, me = omp_get_thread_num(); round < ROUNDS; round++) {
#pragma omp target map(tofrom : data[0 : N], stale)
    stale += data[N - 1] != 42, data[N - 2 - me]++;
  }
  CHECK(stale == 0 && !PRESENT(data));
  for (int i = 0; i < THREADS; i++) CHECK(data[N - 2 - i] == ROUNDS);
}

struct holder { int *pointer; };
#pragma omp declare mapper(deep : struct holder h) map(h, h.pointer[0 : 4])

// Under zero-copy every kernel borrows the holder's pointer, and puts it back at its end.
static void an_unmapped_holder_is_left_alone(void) {
  struct holder holder = {table};
#pragma omp target enter data map(to : holder)
#pragma omp target
  {}
#pragma omp target enter data map(mapper(deep), to : holder)
#pragma omp target nowait
  usleep(200000);
  usleep(50000);
#pragma omp target exit data map(mapper(deep), delete : holder)
  *(int *volatile *)&holder.pointer = NULL;
#pragma omp taskwait
  CHECK(!*(int *volatile *)&holder.pointer);
}

__attribute__((noinline)) static int fill_32_mib_of_stack(void) {
  volatile char bytes[32 << 20];
  int sum = 0;
  for (int i = 1; i <= 32 << 10; i++) sum += bytes[sizeof bytes - (i << 10)] = 1;
  return sum;
}

// Run with OMP_STACKSIZE=64M.
static void a_region_has_its_threads_stack(void) {
  int sum = 0;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 1) {
#pragma omp target map(tofrom : sum)
    sum = fill_32_mib_of_stack();
  }
  CHECK(sum == 32 << 10);
}

MAIN(CASE(nowait_regions_overlap), CASE(dependences_order_data_and_kernels),
     CASE(each_region_has_a_context_of_its_own), CASE(a_count_and_its_copy_are_one_step),
     CASE(an_unmapped_holder_is_left_alone), CASE(a_region_has_its_threads_stack))
