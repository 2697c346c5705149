// Large mappings on a device that shares the host's RAM, but cannot take its pointers.
#include "check.h"
#include <sys/mman.h>

enum { N = 1 << 19 };

// As from `malloc`, but sure to go back to the system when it is freed.
static int *make(void) {
  char *pages = mmap(NULL, N * sizeof(int) + 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  int *data = (int *)(pages + 16);
  for (int i = 0; i < N; i++) data[i] = i;
  return data;
}

static void check_and_free(int *data, int added) {
  for (int i = 0; i < N; i++) CHECK(data[i] == i + added);
  munmap((char *)data - 16, N * sizeof(int) + 16);
}

static void add_one(int *data) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++) data[i]++;
}

static void updates(void) {
  int *updated = make();
#pragma omp target data map(tofrom : updated[0:N])
  {
    add_one(updated);
#pragma omp target update from(updated[0:N])
    for (int i = 0; i < N; i++) updated[i] += 10;
#pragma omp target update to(updated[0:N])
    add_one(updated);
  }
  check_and_free(updated, 12);
}

static void reductions_and_teams(void) {
  int *summed = make();
  long sum = 0;
#pragma omp target teams distribute parallel for map(to : summed[0:N]) reduction(+ : sum)
  for (int i = 0; i < N; i++) sum += summed[i];
#pragma omp target teams distribute map(tofrom : summed[0:N])
  for (int row = 0; row < N / 512; row++)
#pragma omp parallel for
    for (int i = 0; i < 512; i++) summed[row * 512 + i]++;
  CHECK(sum == (long)N * (N - 1) / 2);
  check_and_free(summed, 1);
}

static void neighbours(void) {
  int *first = make(), *second = first + N / 2;
#pragma omp target teams distribute parallel for map(first[0:N / 2], second[0:N / 2])
  for (int i = 0; i < N / 2; i++) first[i]++, second[i]++;
  check_and_free(first, 1);
}

static const int constants[N] = {1, 2, 3};

static void read_only(void) {
  const int *table = constants;
  int third = 0;
#pragma omp target map(to : table[0:N]) map(from : third)
  third = table[2];
  CHECK(third == 3);
}

static void attached(void) {
  struct { int *data; } holder = {make()};
#pragma omp target teams distribute parallel for map(holder, holder.data[0:N])
  for (int i = 0; i < N; i++) holder.data[i]++;
  check_and_free(holder.data, 1);
}

// The kernels before the attachment may still be running when it comes.
static void attached_late(void) {
  int *late = make();
  struct { int *data; } holder = {late};
#pragma omp target enter data map(to : late[0:N])
  for (int round = 0; round < 4; round++)
#pragma omp target teams distribute parallel for nowait
    for (int i = 0; i < N; i++)
#pragma omp atomic
      late[i]++;
#pragma omp target enter data map(to : holder, holder.data[0:N])
#pragma omp taskwait
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++) holder.data[i]++;
#pragma omp target exit data map(release : holder.data[0:N], holder)
#pragma omp target exit data map(from : late[0:N])
  check_and_free(late, 5);
}

// An array of pointers whose device address the program already has.
static void holds_pointers(void) {
  int **rows = calloc(N, sizeof *rows), value = 7, seen = 0;
  rows[3] = &value;
#pragma omp target data map(to : rows[0:N])
  {
    int **on_device = omp_get_mapped_ptr(rows, DEVICE);
#pragma omp target map(to : rows[3][0:1]) map(from : seen) is_device_ptr(on_device)
    seen = *on_device[3];
#pragma omp target update from(rows[0:N])
  }
  CHECK(seen == 7 && rows[3] == &value);
  free(rows);
}

// Each thread's import ends while the others' kernels, which follow stored pointers, are running.
static void threads(void) {
#pragma omp parallel num_threads(3)
  for (int round = 0; round < 5; round++) {
    attached();
    updates();
  }
}

// A team of one thread would keep no address.
static void kept_by_some_threads(void) {
  int *sliced = make(), *slices[4] = {0};
#pragma omp target data map(tofrom : sliced[0:N]) map(to : slices)
  {
#pragma omp target parallel num_threads(4)
    if (omp_get_thread_num() > 0) slices[omp_get_thread_num()] = sliced + omp_get_thread_num();
#pragma omp target
    for (int at = 1; at < 4; at++) *slices[at] = -1;
  }
  for (int at = 1; at < 4; at++) {
    CHECK(sliced[at] == -1);
    sliced[at] = at;
  }
  check_and_free(sliced, 0);
}

MAIN(CASE(updates), CASE(reductions_and_teams), CASE(neighbours), CASE(read_only), CASE(attached),
     CASE(attached_late), CASE(holds_pointers), CASE(threads), CASE(kept_by_some_threads))
