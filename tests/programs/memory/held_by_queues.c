// The device is full only of memory that queues hold for work which the host has not waited for.
#include "memory.h"

enum { MIB = 1 << 20, REGIONS = 40 };

// For a device of 1 GiB. A stack of unknown size gives each launch a scratch block of 64 MiB.
static void scratch_of_many_regions(void) {
  static int sums[REGIONS];
  for (int k = 0; k < REGIONS; k++) {
    int *sum = &sums[k];
#pragma omp target teams distribute parallel for nowait map(sum[0 : 1])
    for (int i = 0; i < 400000; i++) {
      int length = 10 + i % 3;
      volatile int row[length];
      for (int j = 0; j < length; j++) row[j] = j;
      if (i == 399999) *sum = row[i % 10];
    }
  }
#pragma omp taskwait
  for (int k = 0; k < REGIONS; k++) CHECK(sums[k] == 9);
  for (int i = 0; i < 5; i++) CHECK(omp_target_alloc(190 * MIB, DEVICE));
}

// The rest are for a device of 256 MiB, with deferred waits.
static int ran, count;

static void free_behind_a_kernel(size_t bytes) {
#pragma omp target enter data map(to : ran, count)
  void *block = omp_target_alloc(bytes, DEVICE);
  CHECK(block);
#pragma omp target map(alloc : ran)
  ran = 1;
  omp_target_free(block, DEVICE);
}

static void a_launch_gets_the_blocks_freed_before_it(void) {
  free_behind_a_kernel(253 * MIB);
#pragma omp target teams distribute parallel for reduction(+ : count)
  for (int i = 0; i < 100000; i++) count += i & 1;
#pragma omp target update from(ran, count)
  CHECK(ran == 1 && count == 50000);
}

static void so_does_host_visible_memory(void) {
  free_behind_a_kernel(200 * MIB);
  CHECK(llvm_omp_target_alloc_shared(100 * MIB, DEVICE));
}

// A kernel with a device pointer is told of every block, the pool's idle ones too.
static void so_does_it_behind_a_device_pointer(void) {
  int *pointer = omp_target_alloc(sizeof *pointer, DEVICE);
  omp_target_free(omp_target_alloc(128 * MIB, DEVICE), DEVICE);
#pragma omp target is_device_ptr(pointer)
  *pointer = 1;
  CHECK(llvm_omp_target_alloc_shared(200 * MIB, DEVICE));
}

MAIN(CASE(scratch_of_many_regions), CASE(a_launch_gets_the_blocks_freed_before_it),
     CASE(so_does_host_visible_memory), CASE(so_does_it_behind_a_device_pointer))
