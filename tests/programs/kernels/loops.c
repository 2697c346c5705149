// Every iteration of every kind of loop runs exactly once, whatever the bounds.
// Usage: loops [iterations of the longest loop].
#include "check.h"
#include <stdlib.h>

static int *hits, capacity;

static int each_once(int first, int end) {
  int right = 1;
  for (int i = 0; i < capacity; i++) right &= hits[i] == (i >= first && i < end), hits[i] = 0;
  return right;
}

static void combined(int *hit, int n) {
#pragma omp target teams distribute parallel for map(hit[0:capacity])
  for (int i = 0; i < n; i++) hit[i]++;
  CHECK(each_once(0, n));
}

static void collapsed(int *hit, int planes, int rows, int columns) {
#pragma omp target teams distribute parallel for collapse(3) map(hit[0:capacity])
  for (int p = planes - 1; p >= 0; p--)
    for (int r = 2; r < 2 * rows + 2; r += 2)
      for (int c = 0; c < columns; c++) hit[(p * rows + r / 2 - 1) * columns + c]++;
  CHECK(each_once(0, planes > 0 && rows > 0 && columns > 0 ? planes * rows * columns : 0));
}

static void constant_bounds(int *hit) {
#pragma omp target teams distribute parallel for collapse(2) map(hit[0:capacity])
  for (int r = 0; r < 5; r++)
    for (int c = 0; c < 20; c++) hit[r * 20 + c]++;
  CHECK(each_once(0, 100));
}

// The host's bound is not the device's, so the launch cannot go by the host's trip count.
static void bound_on_device(int *hit) {
  int n = 5;
#pragma omp target data map(to : n)
  {
#pragma omp target map(n)
    n = 40;
#pragma omp target teams loop map(n, hit[0:capacity])
    for (int i = 3; i < n; i++) hit[i]++;
  }
  CHECK(each_once(3, 40));
}

static void schedules(int *hit, unsigned long n) {
  long last[4] = {0};
#pragma omp target teams distribute parallel for simd dist_schedule(static, 7) schedule(static, 3) \
    num_teams(3) num_threads(5) map(hit[0:capacity])
  for (unsigned long i = 0; i < n; i++) hit[i]++;
  CHECK(each_once(0, n));

  int index = -1;
#pragma omp target parallel num_threads(5) map(hit[0:capacity], last, index)
  {
#pragma omp for schedule(dynamic, 3) lastprivate(index)
    for (int i = 0; i < (int)n; i++) hit[i] += 1, index = i;
#pragma omp master
    last[0] = index;
#pragma omp barrier
#pragma omp for schedule(guided, 2) lastprivate(index)
    for (unsigned i = 0; i < n; i++) hit[i] *= 3, index = 2 * i;
#pragma omp for schedule(runtime)
    for (long i = 0; i < (long)n; i++) hit[i] -= 1;
#pragma omp for schedule(simd : static, 4)
    for (int i = 0; i < (int)n; i++) hit[i] -= 1;
  }
  CHECK(each_once(0, n) && last[0] == (long)n - 1 && index == 2 * ((int)n - 1));
}

static void last_of_teams(int n) {
  int last = -1;
#pragma omp target teams distribute parallel for lastprivate(last) map(last)
  for (int i = 0; i < n; i++) last = 3 * i;
  CHECK(last == 3 * (n - 1));
}

// The number of takers times the chunk does not fit the loop's index.
static void huge_chunks(int *hit, int n, int chunk) {
#pragma omp target parallel for schedule(static, chunk) num_threads(4) map(hit[0:capacity])
  for (int i = 0; i < n; i++) hit[i]++;
  CHECK(each_once(0, n));
#pragma omp target teams distribute dist_schedule(static, chunk) num_teams(4) map(hit[0:capacity])
  for (int i = 0; i < n; i++) hit[i]++;
  CHECK(each_once(0, n));
}

static void threads_fit_their_maximum(void) {
  int fits = 0;
#pragma omp target parallel num_threads(2) map(fits)
#pragma omp master
  fits = omp_get_max_threads() >= omp_get_num_threads();
  CHECK(fits);
}

int main(int argc, char **argv) {
  capacity = argc > 1 ? atoi(argv[1]) : 70001;
  hits = calloc(capacity, sizeof *hits);
  int counts[] = {-3, 0, 1, 7, capacity};
  for (int i = 0; i < 5; i++) combined(hits, counts[i]);
  collapsed(hits, 2, 3, capacity / 6);
  collapsed(hits, 3, 2, 1);
  collapsed(hits, -2, -2, 2);
  collapsed(hits, 2, 0, 2);
  constant_bounds(hits);
  bound_on_device(hits);
  schedules(hits, 3);
  schedules(hits, 101);
  last_of_teams(7);
  huge_chunks(hits, 103, 1 << 30);
  huge_chunks(hits, 103, __INT_MAX__);
  threads_fit_their_maximum();
}
