// Private arrays of LENGTH doubles in each kind of region. A CPU driver keeps a whole work-group's
// private memory on one thread's stack.
#include "../check.h"

enum { N = 20000000 / LENGTH, THREADS = 256 };

static double out[N + THREADS];

static inline __attribute__((always_inline)) double partial_sum(int i) {
  double column[LENGTH];
  for (int k = 0; k < LENGTH; k++) column[k] = i + k;
  for (int k = 1; k < LENGTH; k++) column[k] += column[k - 1];
  return column[i % LENGTH];
}

static __attribute__((noinline)) double called(int i) { return partial_sum(i); }

static double expected(int i) { return (i % LENGTH + 1.0) * (i + i % LENGTH / 2.0); }

static void check_and_clear(int count) {
  for (int i = 0; i < count; i++) CHECK(out[i] == expected(i));
  memset(out, 0, sizeof out);
}

static void loop(void) {
#pragma omp target teams distribute parallel for map(out)
  for (int i = 0; i < N; i++) out[i] = partial_sum(i);
  check_and_clear(N);
}

static void callee(void) {
#pragma omp target teams distribute parallel for map(out)
  for (int i = 0; i < N; i++) out[i] = called(i);
  check_and_clear(N);
}

static void reduction(void) {
  double sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < N; i++) sum += partial_sum(i);
  for (int i = 0; i < N; i++) sum -= expected(i);
  CHECK(sum == 0);
}

// The arrays live across a barrier, so each thread needs its own at the same time.
static void team(void) {
  int threads = 0;
#pragma omp target teams num_teams(1) thread_limit(THREADS) map(out, threads)
#pragma omp parallel
  {
    int self = omp_get_thread_num();
    double column[LENGTH];
    for (int k = 0; k < LENGTH; k++) column[k] = self + k;
#pragma omp barrier
    for (int k = 1; k < LENGTH; k++) column[k] += column[k - 1];
    out[self] = column[self % LENGTH];
    if (self == 0) threads = omp_get_num_threads();
  }
  CHECK(threads == THREADS);
  check_and_clear(THREADS);
}

static void growing_regions(void) {
#pragma omp target teams num_teams(1) thread_limit(THREADS) map(out)
  for (int size = 1; size <= THREADS; size *= 16) {
#pragma omp parallel for num_threads(size)
    for (int i = 0; i < THREADS; i++) out[i] = partial_sum(i);
  }
  check_and_clear(THREADS);
}

MAIN(CASE(loop), CASE(callee), CASE(reduction), CASE(team), CASE(growing_regions))
