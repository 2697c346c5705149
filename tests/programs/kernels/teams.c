// Teams with sequential parts, regions of different sizes, barriers, locks and tasks.
#include "check.h"

enum { TEAMS = 3, THREADS = 6 };

static void sequential_parts_and_regions(void) {
  int sums[TEAMS], sizes[TEAMS][4], teams = 0, limit = 0;
#pragma omp target teams num_teams(TEAMS) thread_limit(THREADS) map(sums, sizes, teams, limit)
  {
    int team = omp_get_team_num(), ring[THREADS], sum = 0;
    if (team == 0) teams = omp_get_num_teams();
    for (int size = 1; size <= 4; size++) {
      // Fewer threads than the work-group has, and each reads what its neighbour wrote.
#pragma omp parallel num_threads(size + 1) if (size != 2)
      {
        int self = omp_get_thread_num(), count = omp_get_num_threads();
        ring[self] = 10 * team + self;
#pragma omp barrier
#pragma omp atomic
        sum += ring[(self + 1) % count] * (self + 1);
#pragma omp single
        sizes[team][size - 1] = count;
#pragma omp parallel
        if (team + self == 0) limit = omp_get_thread_limit() * omp_get_num_threads() + omp_get_level();
      }
    }
    sums[team] = sum;
  }
  CHECK(teams == TEAMS && limit == THREADS + 2);
  for (int team = 0; team < TEAMS; team++) {
    int expected = 0;
    for (int size = 1; size <= 4; size++) {
      int count = size == 2 ? 1 : size + 1;
      CHECK(sizes[team][size - 1] == count);
      for (int self = 0; self < count; self++) expected += (10 * team + (self + 1) % count) * (self + 1);
    }
    CHECK(sums[team] == expected);
  }
}

static void exclusion_and_order(void) {
  int guarded = 0, locked = 0, order[20], next = 0, sections[3] = {0};
#pragma omp target map(guarded, locked, order, next, sections) thread_limit(THREADS)
  {
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(THREADS)
    {
      int self = omp_get_thread_num();
      for (int turn = 0; turn < self; turn++) {
#pragma omp critical
        guarded += self;
      }
      omp_set_lock(&lock);
      locked = locked * 2 + 1;
      omp_unset_lock(&lock);
#pragma omp for ordered schedule(dynamic, 2) nowait
      for (int i = 0; i < 30; i++)
        if (i % 3) {
#pragma omp ordered
          order[next++] = i;
        }
#pragma omp sections
      {
        sections[0]++;
#pragma omp section
        sections[1] += 2;
#pragma omp section
        sections[2] += 3;
      }
    }
  }
  CHECK(guarded == 55 && locked == 63 && next == 20);
  CHECK(sections[0] == 1 && sections[1] == 2 && sections[2] == 3);
  for (int i = 0; i < 20; i++) CHECK(order[i] == i / 2 * 3 + i % 2 + 1);
}

static void tasks(int n) {
  int value = 1, sum = 0, last = 0, starts = 0, fresh = 1;
#pragma omp target parallel num_threads(2) map(value, sum, last, starts)
#pragma omp single
  {
    int step = 4;
#pragma omp task depend(out : value) firstprivate(step)
    value += step;
#pragma omp task depend(in : value) if (0)
    value *= 2;
#pragma omp taskloop reduction(+ : sum) lastprivate(last) num_tasks(3) firstprivate(fresh)
    for (int i = 0; i < n; i++) {
      sum += i, last = i;
#pragma omp atomic
      starts += fresh;
      fresh = 0;
    }
  }
  CHECK(value == 10 && sum == n * (n - 1) / 2 && last == n - 1 && starts == 3);
}

int main(void) {
  sequential_parts_and_regions();
  exclusion_and_order();
  tasks(10);
}
