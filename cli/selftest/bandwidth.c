// Prints the least seconds for each way of moving 64 MiB.
#include "check.h"
#include "least_time.h"

void *llvm_omp_target_alloc_host(size_t, int);

enum { BYTES = 64 << 20, N = BYTES / sizeof(int), ROUNDS = 6 };

static void copy_by_kernel(int *to, const int *from) {
#pragma omp target teams distribute parallel for is_device_ptr(to, from)
  for (int i = 0; i < N; i++) to[i] = from[i];
}

static void map_both_ways(int *data) {
#pragma omp target map(tofrom : data[0:N])
  data[N - 1]++;
}

int main(void) {
  int *pageable = memset(malloc(BYTES), 1, BYTES), *pinned = llvm_omp_target_alloc_host(BYTES, DEVICE);
  int *first = omp_target_alloc(BYTES, DEVICE), *second = omp_target_alloc(BYTES, DEVICE);
  CHECK(first && second);
  PRINT_LEAST_TIME("to_device", ROUNDS, omp_target_memcpy(first, pageable, BYTES, 0, 0, DEVICE, HOST));
  PRINT_LEAST_TIME("by_kernel", ROUNDS, copy_by_kernel(second, first));
  pageable[N - 1] = 0;
  PRINT_LEAST_TIME("to_host", ROUNDS, omp_target_memcpy(pageable, second, BYTES, 0, 0, HOST, DEVICE));
  PRINT_LEAST_TIME("mapped", ROUNDS, map_both_ways(pageable));
  CHECK(pageable[N - 1] == 0x01010101 + ROUNDS);
  if (!pinned) return 0;
  PRINT_LEAST_TIME("pinned_to_host", ROUNDS, omp_target_memcpy(pinned, first, BYTES, 0, 0, HOST, DEVICE));
  PRINT_LEAST_TIME("pinned_to_device", ROUNDS, omp_target_memcpy(first, pinned, BYTES, 0, 0, DEVICE, HOST));
  CHECK(pinned[N - 1] == 0x01010101);
}
