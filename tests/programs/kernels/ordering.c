// Constructs whose result depends on the order of iterations or threads.
#include "check.h"

enum { N = 24, LONG = 997 };

static void nestable_locks(void) {
  int count = 0, depths = 0;
#pragma omp target map(count, depths)
  {
    omp_nest_lock_t lock;
    omp_init_nest_lock(&lock);
#pragma omp parallel for num_threads(8)
    for (int i = 0; i < 100; i++) {
      omp_set_nest_lock(&lock);
      omp_set_nest_lock(&lock);
      depths += omp_test_nest_lock(&lock);
      omp_unset_nest_lock(&lock);
      omp_unset_nest_lock(&lock);
      count++;
      omp_unset_nest_lock(&lock);
    }
    omp_destroy_nest_lock(&lock);
  }
  CHECK(count == 100 && depths == 300);
}

static void doacross(void) {
  long paths[N][N] = {0};
  for (int i = 0; i < N; i++) paths[i][0] = paths[0][i] = 1;
#pragma omp target parallel for ordered(2) num_threads(4) schedule(static, 1) map(paths)
  for (int i = 1; i < N; i++)
    for (int j = 1; j < N; j++) {
#pragma omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1)
      paths[i][j] = paths[i - 1][j] + paths[i][j - 1];
#pragma omp ordered depend(source)
    }
  // 46 choose 23.
  CHECK(paths[N - 1][N - 1] == 8233430727600);
}

static int last_multiple(int below) {
  int last = -1;
#pragma omp target parallel for lastprivate(conditional : last) num_threads(4) map(last)
  for (int i = 0; i < LONG; i++)
    if (i % 7 == 3 && i < below) last = i;
  return last;
}

static void conditional_lastprivate(void) {
#ifndef WITHOUT_CONDITIONAL
  CHECK(last_multiple(700) == 696);
  CHECK(last_multiple(20) == 17);
  CHECK(last_multiple(0) == -1);
#endif
}

static void scans(void) {
  int before[LONG], up_to[LONG], sum = 0, again = 0;
#pragma omp target parallel num_threads(4) map(from : before, up_to) map(sum, again)
  {
#pragma omp for reduction(inscan, + : sum)
    for (int i = 0; i < LONG; i++) {
      before[i] = sum;
#pragma omp scan exclusive(sum)
      sum += i;
    }
#pragma omp for reduction(inscan, + : again)
    for (int i = 0; i < LONG; i++) {
      again += before[LONG - 1 - i] % 2;
#pragma omp scan inclusive(again)
      up_to[i] = again;
    }
  }
  for (int i = 0, odd = 0; i < LONG; i++) {
    odd += before[LONG - 1 - i] % 2;
    CHECK(before[i] == i * (i - 1) / 2 && up_to[i] == odd);
  }
}

static void mark(int seen[3][4]) {
#ifdef __AMDGCN__
  seen[__builtin_amdgcn_workgroup_id_x()][__builtin_amdgcn_workitem_id_x()] += 1 + __builtin_amdgcn_workitem_id_y();
#endif
}

static void amd_coordinates(void) {
  int seen[3][4] = {0};
#pragma omp target teams num_teams(3) thread_limit(4) map(seen)
#pragma omp parallel num_threads(4)
  mark(seen);
  for (int i = 0; i < 12; i++) CHECK(seen[i / 4][i % 4] == 1);
}

MAIN(CASE(nestable_locks), CASE(doacross), CASE(conditional_lastprivate), CASE(scans), CASE(amd_coordinates))
