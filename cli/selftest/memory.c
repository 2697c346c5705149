// What any memory back end must do. It uses no memory that migrates.
#include "check.h"

void *llvm_omp_target_alloc_host(size_t, int);

enum { N = 1 << 20 };

static int *counting(int *data) {
  for (int i = 0; i < N; i++) data[i] = i;
  return data;
}

static void add_to_half(int *data) {
#pragma omp target teams distribute parallel for map(data[N / 2 : N / 2])
  for (int i = N / 2; i < N; i++) data[i] += 3;
  for (int i = 0; i < N; i++) CHECK(data[i] == (i < N / 2 ? i : i + 3));
}

static void sections(void) {
  add_to_half(counting(malloc(N * sizeof(int))));
  int *pinned = llvm_omp_target_alloc_host(N * sizeof(int), DEVICE);
  if (pinned) add_to_half(counting(pinned));
}

static void device_pointers(void) {
  size_t bytes = N * sizeof(int);
  int *host = counting(malloc(bytes)), *first = omp_target_alloc(bytes, DEVICE), *second = omp_target_alloc(bytes, DEVICE);
  CHECK(first && second && omp_target_memset(second, 1, bytes, DEVICE));
  CHECK(!omp_target_memcpy(first, host, bytes, 0, 0, DEVICE, HOST));
  CHECK(!omp_target_memcpy(second, first, bytes / 2, 0, bytes / 2, DEVICE, DEVICE));
  int *shifted = second - 5;
#pragma omp target teams distribute parallel for is_device_ptr(first, shifted)
  for (int i = 0; i < N; i++) first[i] += shifted[i + 5];
  CHECK(!omp_target_memcpy(host, first, bytes, 0, 0, HOST, DEVICE));
  for (int i = 0; i < N; i++) CHECK(host[i] == i + (i < N / 2 ? i + N / 2 : 0x01010101));
}

static void stored_pointers(void) {
  enum { ROWS = 40, LENGTH = 1 << 14 };
  int *rows[ROWS];
#pragma omp target enter data map(alloc : rows)
  for (int row = 0; row < ROWS; row++) {
    rows[row] = calloc(LENGTH, sizeof(int));
#pragma omp target enter data map(to : rows[row][0:LENGTH])
  }
#pragma omp target teams distribute parallel for collapse(2)
  for (int row = 0; row < ROWS; row++)
    for (int i = 0; i < LENGTH; i++) rows[row][i] += row + i;
  for (int row = 0; row < ROWS; row++) {
#pragma omp target exit data map(from : rows[row][0:LENGTH])
    for (int i = 0; i < LENGTH; i++) CHECK(rows[row][i] == row + i);
  }
}

MAIN(CASE(sections), CASE(device_pointers), CASE(stored_pointers))
