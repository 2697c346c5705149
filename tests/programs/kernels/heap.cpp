// The device heap. HEAP_MIB is the size that `until_it_is_full` expects.
#include "check.h"
#include <new>

enum { N = 2048 };

static size_t size_of(int i) { return i % 16 ? 1 + i * 37 % 300 : 5000 + i; }

// A block that overlapped another would lose its pattern.
static void blocks_are_apart() {
  unsigned char *blocks[N];
  int bad = 0;
#pragma omp target data map(alloc : blocks)
  for (int round = 0; round < 2; round++) {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) blocks[i] = (unsigned char *)memset(malloc(size_of(i)), i + round, size_of(i));
#pragma omp target teams distribute parallel for reduction(+ : bad)
    for (int i = 0; i < N; i++) {
      bad += (uintptr_t)blocks[i] % 16 != 0;
      for (size_t at = 0; at < size_of(i); at++) bad += blocks[i][at] != (unsigned char)(i + round);
      free(blocks[i]);
    }
  }
  CHECK(bad == 0);
}

struct alignas(256) Wide { int value = 3; };

// In the region itself, clang would map `std::nothrow` and copy it back to read-only memory.
static char *too_much() { return new (std::nothrow) char[1L << 40]; }

static void every_routine() {
  int bad = 0;
#pragma omp target teams distribute parallel for reduction(+ : bad)
  for (int i = 1; i < 64; i++) {
    int *volatile cells = (int *)calloc(i, sizeof(int));
    bad += cells[i - 1] != 0, cells[0] = i;
    cells = (int *)realloc(cells, 900 * i);
    bad += cells[0] != i;
    free(cells);
    Wide *volatile wide = new Wide[i];
    bad += (uintptr_t)wide % 256 || wide[i - 1].value != 3;
    delete[] wide;
    void *volatile huge = too_much(), *volatile wrapped = calloc(1L << 62, 8);
    bad += huge || wrapped;

    omp_alloctrait_t trait = {omp_atk_alignment, 128};
    const omp_allocator_handle_t allocator = omp_init_allocator(omp_default_mem_space, 1, &trait);
    cells = (int *)omp_calloc(i, sizeof(int), allocator);
    bad += (uintptr_t)cells % 128 || cells[i - 1];
    omp_free(cells, allocator);
    omp_destroy_allocator(allocator);
  }
  CHECK(bad == 0);
}

// Freed small blocks join again, so 18 or 19 large ones fit both times.
static void until_it_is_full() {
  const long bytes = atol(getenv("HEAP_MIB") ? getenv("HEAP_MIB") : "64") << 20;
  const long sizes[] = {bytes / 20, bytes / 4000, bytes / 20};
  long counts[3] = {0};
#pragma omp target map(to : sizes) map(counts)
  for (int round = 0; round < 3; round++) {
    void **last = nullptr;
    for (void **next; (next = (void **)malloc(sizes[round])); last = next) *next = last, counts[round]++;
    for (void **earlier; last; last = earlier) earlier = (void **)*last, free(last);
  }
  CHECK(counts[0] / 2 == 9 && counts[2] / 2 == 9);
  CHECK(counts[1] > 2000 && counts[1] < 4000);
}

MAIN(CASE(blocks_are_apart), CASE(every_routine), CASE(until_it_is_full))
