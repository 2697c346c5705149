// A combined loop with a reduction runs each iteration once, whatever other clauses it has.
#include "check.h"

enum { N = 1000 };

static void each_iteration_once(void) {
  int runs[N] = {0}, n = N;
  long sum = 5;
#pragma omp target teams distribute parallel for num_teams(3) thread_limit(8) reduction(+ : sum)
  for (int i = 0; i < n; i++) runs[i]++, sum += i;
  CHECK(sum == 5 + N * (N - 1) / 2);
  for (int i = 0; i < N; i++) CHECK(runs[i] == 1);
}

static void collapsed_and_wide(void) {
  long sum = 0;
  unsigned long rows = 37;
#pragma omp target teams distribute parallel for simd collapse(2) reduction(+ : sum)
  for (unsigned long row = 0; row < rows; row++)
    for (int column = 10; column > 0; column -= 3) sum += row * column;
  CHECK(sum == 37 * 36 / 2 * 22);
}

static void with_lastprivate(void) {
  int sum = 0, last = -1, n = N;
#pragma omp target teams distribute parallel for num_teams(7) thread_limit(8) reduction(+ : sum) \
    lastprivate(last) map(tofrom : last)
  for (int i = 0; i < n; i++) sum++, last = 2 * i;
  CHECK(sum == N && last == 2 * (N - 1));
}

static void with_fewer_threads(void) {
  for (int wanted = 0; wanted < 2; wanted++) {
    int sum = 0, most = 0;
#pragma omp target teams distribute parallel for num_teams(4) thread_limit(8) num_threads(3) \
    if (parallel : wanted) reduction(+ : sum) reduction(max : most)
    for (int i = 0; i < N; i++) sum++, most = most > omp_get_num_threads() ? most : omp_get_num_threads();
    CHECK(sum == N && most <= (wanted ? 3 : 1));
  }
}

static void inside_a_teams_region(void) {
  int first = 0, second = 0;
#pragma omp target teams num_teams(5) thread_limit(4) reduction(+ : first, second)
  {
#pragma omp distribute parallel for reduction(+ : first)
    for (int i = 0; i < N; i++) first++;
#pragma omp distribute parallel for reduction(+ : second)
    for (int i = 0; i < 3; i++) second++;
  }
  CHECK(first == N && second == 3);
}

MAIN(CASE(each_iteration_once), CASE(collapsed_and_wide), CASE(with_lastprivate),
     CASE(with_fewer_threads), CASE(inside_a_teams_region))
