// Copies from and to the driver's two kinds of host-visible memory, which are far larger than a
// staging buffer.
#include "memory.h"

enum { N = (64 << 20) / sizeof(int) + 5 };

static void round_trip(int *data) {
  CHECK(data);
  for (int i = 0; i < N; i++) data[i] = i;
#pragma omp target teams distribute parallel for map(tofrom : data[0:N])
  for (int i = 0; i < N; i++) data[i] += 2;
  for (int i = 0; i < N; i++) CHECK(data[i] == i + 2);
}

static void host(void) { round_trip(llvm_omp_target_alloc_host(N * sizeof(int), 0)); }
static void shared(void) { round_trip(llvm_omp_target_alloc_shared(N * sizeof(int), 0)); }

static void as_argument(void) {
  int *block = llvm_omp_target_alloc_host(4 * sizeof(int), 0), *inner = block + 2;
  block[0] = 5;
#pragma omp target is_device_ptr(block, inner)
  inner[1] = block[0], block[1] = block[3] + 1;
  CHECK(block[1] == 6 && block[3] == 5);
}

static void address_kept(void) {
  int **block = llvm_omp_target_alloc_host(sizeof(int *), 0);
#pragma omp target is_device_ptr(block)
  *block = (int *)block;
}

static void alignment(void) {
  int *data = malloc(1 << 20);
#pragma omp target data map(alloc : data[0:1 << 18])
  CHECK((uintptr_t)omp_get_mapped_ptr(data, DEVICE) % 256 == 0);
#pragma omp target data map(alloc : data[1:1 << 17])
  CHECK((uintptr_t)omp_get_mapped_ptr(data + 1, DEVICE) % 256 == sizeof(int));
}

MAIN(CASE(host), CASE(shared), CASE(as_argument), CASE(address_kept), CASE(alignment))
