// `nowait` regions and deferred waits, as opencl images. A kernel waits at a gate that the host opens,
// so nothing here depends on speed: a construct that wrongly waits hangs, and one that wrongly does
// not wait sees stale data.
#include "check.h"
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum { N = 64, LARGE = 1 << 19 };

// Device memory. The tests' devices execute inside the process, so the host can use it directly,
// which it does where a call to the runtime would wait.
static volatile int *gate, *result;

static void close_gate(void) {
  alarm(120);
  if (!gate) gate = omp_target_alloc(sizeof *gate, DEVICE), result = omp_target_alloc(sizeof *result, DEVICE);
  *gate = *result = 0;
}

static void *open_gate_soon(void *unused) {
  usleep(20000);
  *gate = 1;
  return unused;
}

static void open_gate_later(void) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, open_gate_soon, NULL) && !pthread_detach(thread));
}

// There are more regions than libomp has threads for them, and all begin while none can end.
static void waiting_regions_hold_no_thread(void) {
  static int data[4][N];
  close_gate();
  volatile int *is_open = gate;
  for (int i = 0; i < 4; i++) {
    int *own = data[i];
#pragma omp target nowait is_device_ptr(is_open) map(from : own[0 : N])
    {
      while (!*is_open) {}
      for (int j = 0; j < N; j++) own[j] = i + j;
    }
  }
  static int behind_them;
#pragma omp target enter data nowait map(alloc : behind_them) depend(out : behind_them)
  usleep(100000);
#pragma omp target exit data nowait map(release : behind_them) depend(inout : behind_them)
#pragma omp taskwait depend(in : behind_them)
  CHECK(data[3][5] == 0);
  *gate = 1;
#pragma omp taskwait
  for (int i = 0; i < 4; i++) CHECK(data[i][5] == i + 5 && !PRESENT(data[i]));
}

static void a_copy_overlaps_a_running_kernel(void) {
  static int large[LARGE];
  close_gate();
  volatile int *is_open = gate, *started = result;
#pragma omp target nowait is_device_ptr(is_open, started)
  for (*started = 1; !*is_open;) {}
  while (!*started) usleep(1000);
  large[7] = 7;
#pragma omp target enter data map(to : large)
  large[7] = 0;
#pragma omp target exit data map(from : large)
  CHECK(large[7] == 7);
  *gate = 1;
#pragma omp taskwait
}

// They outnumber the threads and the queues, and each waits for the entries of another.
static void many_regions_share_their_arrays(void) {
  enum { REGIONS = 150 };
  static int input[LARGE], sums[REGIONS], own[REGIONS];
  for (int i = 0; i < LARGE; i++) input[i] = 1;
  for (int i = 0; i < REGIONS; i++) {
#pragma omp target nowait map(to : input) map(from : own[i : 1])
    {
      own[i] = i;
      for (int j = 0; j < LARGE; j++) own[i] += ((volatile int *)input)[j];
    }
#pragma omp target nowait map(tofrom : sums)
    for (int j = 0; j < 100000; j++) ((volatile int *)sums)[i]++;
  }
#pragma omp taskwait
  for (int i = 0; i < REGIONS; i++) CHECK(own[i] == LARGE + i && sums[i] == 100000);
  CHECK(!PRESENT(input) && !PRESENT(sums));
}

// Together they map more than twice the machine's memory, and touch none of it.
static void regions_that_do_not_all_fit_at_once(void) {
  enum { REGIONS = 60 };
  size_t bytes = sysconf(_SC_PHYS_PAGES) / 25 * sysconf(_SC_PAGESIZE);
  char *all = mmap(NULL, REGIONS * bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(all != MAP_FAILED);
  close_gate();
  volatile int *is_open = gate, *started = result;
  for (int i = 0; i < REGIONS; i++) {
    char *own = all + i * bytes;
#pragma omp target nowait is_device_ptr(is_open, started) map(alloc : own[0 : bytes])
    for (*started = own != NULL; !*is_open;) {}
  }
  while (!*started) usleep(1000);
  usleep(200000);
  *gate = 1;
#pragma omp taskwait
}

static void dependences_order_copies_and_kernels(void) {
  static int large[LARGE];
  struct { int step; } by = {3};
#pragma omp target enter data nowait map(to : large) depend(out : large)
  for (int round = 0; round < 20; round++) {
#pragma omp target teams distribute parallel for nowait depend(inout : large)
    for (int i = 0; i < LARGE; i++) large[i] = 2 * large[i] % 1001 + 1;
#pragma omp target teams distribute parallel for nowait depend(inout : large) firstprivate(by)
    for (int i = 0; i < LARGE; i++) large[i] += by.step;
  }
#pragma omp target exit data nowait map(from : large) depend(inout : large)
#pragma omp taskwait
  int expected = 0;
  for (int round = 0; round < 20; round++) expected = 2 * expected % 1001 + 4;
  CHECK(large[0] == expected && large[LARGE - 1] == expected);
}

// The rest need OMPZC_DEFER_WAITS and copies.

static int mapped[N];

// Returns with a kernel still at the gate, which will then write 1 to `*result` and `mapped[0]`.
static void defer_a_kernel(void) {
  close_gate();
  volatile int *is_open = gate, *out = result;
  mapped[0] = 0;
#pragma omp target enter data map(always, to : mapped)
#pragma omp target is_device_ptr(is_open, out)
  {
    while (!*is_open) {}
    *out = mapped[0] = 1;
  }
}

static void *update_from_the_device(void *unused) {
#pragma omp target update from(mapped)
  return unused;
}

#define WAITS(...) \
  defer_a_kernel(), open_gate_later(); \
  __VA_ARGS__; \
  CHECK(*result == 1)

static void whatever_could_see_deferred_work_waits_for_it(void) {
  int value = 0, *pointer = mapped;
  pthread_t thread;
  omp_interop_t object = omp_interop_none;
  WAITS(update_from_the_device(NULL));
  WAITS(pthread_create(&thread, NULL, update_from_the_device, NULL), pthread_join(thread, NULL));
  WAITS(_Pragma("omp target map(from : value)") value = mapped[0]);
  CHECK(value == 1 && mapped[0] == 0);
  WAITS(omp_target_memcpy(&value, (int *)result, sizeof value, 0, 0, HOST, DEVICE));
  WAITS(omp_target_memset((int *)gate, 0, sizeof *gate, DEVICE));
  WAITS(omp_get_mapped_ptr(mapped, DEVICE));
  WAITS(_Pragma("omp target data use_device_ptr(pointer)") value = pointer != NULL);
  WAITS(_Pragma("omp target") printf("kernel\n"));
  printf("host\n");
  WAITS(_Pragma("omp interop init(targetsync : object)"));
  // While the object lives, nothing is deferred.
  volatile int *out = result;
#pragma omp target is_device_ptr(out)
  for (int i = 0; i < 1000000; i++) *out += 1;
  CHECK(*result == 1000001);
#pragma omp interop destroy(object)
}

static void a_kernel_with_a_host_pointer_is_not_deferred(void) {
  close_gate();
  volatile int on_host = 0, *pointer = &on_host;
#pragma omp target
  for (int i = 0; i < 1000000; i++) *pointer += 1;
  CHECK(on_host == 1000000);
}

// The host changes each source, and frees each block, long before the device gets to them.
static void deferred_work_keeps_its_data(void) {
  struct { int values[4]; } step = {0};
  int input[N] = {0};
  defer_a_kernel();
  for (int round = 1; round <= 10; round++) {
    step.values[2] = round, input[3] = 100 * round;
    int *block = omp_target_alloc(sizeof *block, DEVICE);
#pragma omp target firstprivate(step) map(to : input) is_device_ptr(block)
    *block = step.values[2] + input[3];
#pragma omp target is_device_ptr(block)
    mapped[0] += *block;
    omp_target_free(block, DEVICE);
    // The first round has had to grow the pool, which waits.
    if (round == 1) CHECK(*result == 0);
  }
  *gate = 1;
#pragma omp target update from(mapped)
  CHECK(mapped[0] == 1 + 55 * 101);
}

static void check_result(void) { CHECK(*result == 1); }

static void *leave(void *unused) { exit(0); }

static void exit_waits(void) {
  atexit(check_result);
  defer_a_kernel(), open_gate_later();
}

static void exit_from_another_thread_waits(void) {
  pthread_t thread;
  exit_waits();
  pthread_create(&thread, NULL, leave, NULL), pthread_join(thread, NULL);
}

// For target tasks that run on the team's threads. Neither is left to poll the region.
static void exit_ends_a_suspended_region(void) {
  close_gate();
  volatile int *is_open = gate, *started = result;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
#pragma omp target nowait is_device_ptr(is_open, started)
    for (*started = 1; !*is_open;) {}
    while (!*started) usleep(1000);
    usleep(100000);
#pragma omp task
    for (;;) pause();
    usleep(100000);
    alarm(15), open_gate_later(), exit(0);
  }
}

MAIN(CASE(waiting_regions_hold_no_thread), CASE(a_copy_overlaps_a_running_kernel),
     CASE(many_regions_share_their_arrays), CASE(regions_that_do_not_all_fit_at_once),
     CASE(dependences_order_copies_and_kernels),
     CASE(whatever_could_see_deferred_work_waits_for_it), CASE(a_kernel_with_a_host_pointer_is_not_deferred),
     CASE(deferred_work_keeps_its_data), CASE(exit_waits), CASE(exit_from_another_thread_waits),
     CASE(exit_ends_a_suspended_region))
