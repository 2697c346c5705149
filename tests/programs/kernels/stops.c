// One thread fails, in a place where the others would wait for it for ever.
// FAILURE names how: assert, abort or trap. Without it nothing fails.
#include "../check.h"
#include <assert.h>

enum { NONE, ASSERT, ABORT, TRAP };
enum { TEAMS = 3, THREADS = 8, N = 1000 };

static int failure(void) {
  const char *name = getenv("FAILURE");
  return !name ? NONE : !strcmp(name, "assert") ? ASSERT : !strcmp(name, "abort") ? ABORT : TRAP;
}

static inline __attribute__((always_inline)) void fail_if(int chosen, int how) {
  if (!chosen) return;
  assert(how != ASSERT);
  if (how == ABORT) abort();
  if (how == TRAP) __builtin_trap();
}

static void loop(void) {
  int how = failure(), out[N];
#pragma omp target teams distribute parallel for map(from : out)
  for (int i = 0; i < N; i++) fail_if(i == 77, how), out[i] = i;
  CHECK(out[77] == 77);
}

static void sequential_part(void) {
  int how = failure(), rounds = 0;
#pragma omp target map(rounds) thread_limit(THREADS)
  while (rounds < 3) {
    fail_if(rounds == 1, how);
#pragma omp parallel
    if (omp_get_thread_num() == 0) rounds++;
  }
  CHECK(rounds == 3);
}

// Only the thread that fails could end the sequential part's loop.
static void region_in_a_loop(void) {
  int how = failure(), done = 0;
#pragma omp target map(done)
  while (!done) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) fail_if(1, how), done = 1;
  }
  CHECK(done);
}

static void between_barriers(void) {
  int how = failure(), rounds[TEAMS] = {0};
#pragma omp target teams num_teams(TEAMS) thread_limit(THREADS) map(rounds)
#pragma omp parallel
  for (int *own = rounds + omp_get_team_num(); *own < 3;) {
#pragma omp barrier
    if (omp_get_thread_num() == THREADS - 1) fail_if(*own == 1 && own == rounds + 1, how), ++*own;
#pragma omp barrier
  }
  CHECK(rounds[0] == 3 && rounds[1] == 3 && rounds[2] == 3);
}

static void reduction(void) {
  int how = failure(), sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < N; i++) fail_if(i == 77, how), sum += i;
  CHECK(sum == N * (N - 1) / 2);
}

// The first thread to get both locks never gives them back.
static void holding_locks(void) {
  int how = failure(), count = 0;
#pragma omp target teams num_teams(TEAMS) thread_limit(THREADS) map(count)
  {
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel
    {
      omp_set_lock(&lock);
#pragma omp critical
      fail_if(count == 0, how), count += omp_get_num_threads() == THREADS;
      omp_unset_lock(&lock);
    }
  }
  CHECK(count == TEAMS * THREADS);
}

static __attribute__((noinline)) int step(int from, int how) { return fail_if(from == 5, how), from + 1; }

static __attribute__((noinline)) int walk(int from, int how) {
  while (from != THREADS) from = step(from, how);
  return from;
}

static void callee(void) {
  int how = failure(), out[THREADS] = {0};
#pragma omp target parallel num_threads(THREADS) map(out)
  {
    int end = walk(omp_get_thread_num(), how);
#pragma omp barrier
    out[omp_get_thread_num()] = end;
  }
  for (int i = 0; i < THREADS; i++) CHECK(out[i] == THREADS);
}

MAIN(CASE(loop), CASE(sequential_part), CASE(region_in_a_loop), CASE(between_barriers), CASE(reduction),
     CASE(holding_locks), CASE(callee))
