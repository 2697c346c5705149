// Recursive functions, with the host as the reference. DEPTH says how deep `to_a_depth` goes.
#include "check.h"

enum { N = 96 };

#pragma omp begin declare target
static long fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

static double descend(int n, double x);
static double ascend(int n, float x) { return n <= 0 ? x : descend(n - 1, x + 1) - 0.5 * descend(n - 3, x); }
static double descend(int n, double x) { return n <= 0 ? -x : x + ascend(n - 2, x * 0.5); }

// Each call reads its caller's array after its own callees have made theirs.
static int frames(int depth, const int *outer) {
  int own[5];
  for (int i = 0; i < 5; i++) own[i] = outer[(i + depth) % 5] + i;
  const int inner = depth ? frames(depth - 1, own) + frames(depth / 3, outer) : 0;
  return (inner + own[depth % 5] * outer[0]) % 10007;
}

static int growing(int n) {
  int cells[n + 1];
  for (int i = 0; i <= n; i++) cells[i] = i * n;
  return n ? growing(n - 1) + cells[n / 2] : 0;
}

typedef struct { long low, high; char name[20]; } Range;
static Range widen(Range range, int times) {
  if (!times) return range;
  range.low--, range.name[times % 20] += 2;
  Range wider = widen(range, times - 1);
  wider.high += range.name[times % 20];
  return wider;
}

static long widened(int i) {
  const Range range = widen((Range){i, i, "range"}, i % 30);
  return range.low * 1000 + range.high + range.name[3];
}

static long all(int i) {
  const int start[5] = {i, 1, 2, 3, 4};
  return fibonacci(i % 15) + (long)(64 * descend(i % 20, i)) + frames(i % 9, start) + growing(i % 12) + widened(i);
}

static void count_leaves(int depth, int *count, omp_lock_t *lock) {
  if (depth) return count_leaves(depth - 1, count, lock), count_leaves(depth - 1, count, lock);
  omp_set_lock(lock);
  ++*count;
  omp_unset_lock(lock);
}

static int by_tasks(int n) {
  int a, b;
  if (n < 2) return n;
#pragma omp task shared(a)
  a = by_tasks(n - 1);
#pragma omp task shared(b)
  b = by_tasks(n - 2);
#pragma omp taskwait
  return a + b;
}

static void halve(int *cells, int count) {
#pragma omp parallel for
  for (int i = 0; i < count; i++) cells[i]++;
  if (count > 1) halve(cells, count / 2), halve(cells + count / 2, count / 4);
}

static int deep(int depth, volatile int *outer) {
  volatile int own[16] = {*outer + 1};
  return depth ? deep(depth - 1, own) + own[1] : own[0];
}
#pragma omp end declare target

static void every_thread(void) {
  long got[N];
#pragma omp target teams distribute parallel for map(from : got)
  for (int i = 0; i < N; i++) got[i] = all(i);
  for (int i = 0; i < N; i++) CHECK(got[i] == all(i));
}

static void between_barriers(void) {
  long got[8], sum = 0;
#pragma omp target parallel num_threads(8) map(from : got) reduction(+ : sum)
  {
    const int me = omp_get_thread_num();
    got[me] = fibonacci(me + 3);
#pragma omp barrier
    sum += fibonacci(got[7 - me] % 11);
  }
  for (int i = 0; i < 8; i++) sum -= fibonacci(fibonacci(i + 3) % 11);
  CHECK(sum == 0);
}

static void with_locks(void) {
  int count = 0;
#pragma omp target map(count)
  {
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(4)
    count_leaves(omp_get_thread_num() + 1, &count, &lock);
  }
  CHECK(count == 2 + 4 + 8 + 16);
}

static void with_tasks(void) {
  int got = 0;
#pragma omp target parallel map(got)
#pragma omp single
  got = by_tasks(12);
  CHECK(got == 144);
}

static void through_a_region(void) {
  int got[N] = {0}, expected[N] = {0};
#pragma omp target map(got)
  halve(got, N);
  halve(expected, N);
  CHECK(!memcmp(got, expected, sizeof got));
}

static void to_a_depth(void) {
  const int depth = getenv("DEPTH") ? atoi(getenv("DEPTH")) : 100;
  int got = 0;
#pragma omp target map(got)
  got = deep(depth, &got);
  CHECK(got == depth + 1);
}

MAIN(CASE(every_thread), CASE(between_barriers), CASE(with_locks), CASE(with_tasks), CASE(through_a_region),
     CASE(to_a_depth))
