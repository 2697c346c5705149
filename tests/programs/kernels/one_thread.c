// One team of one thread runs its iterations in order, so each may use the result of the one before.
#include "../check.h"

enum { N = 3000 };

static void recurrence(void) {
  int values[N + 1] = {0};
#pragma omp target teams distribute parallel for num_teams(1) thread_limit(1) map(values)
  for (int i = 0; i < N; i++) values[N - 1 - i] = values[N - i] + 1;
  CHECK(values[0] == N);
}

static void nest_with_variable_clauses(void) {
  int one = omp_get_num_threads(), order[N], next = 0;
#pragma omp target teams distribute parallel for collapse(2) num_teams(one) thread_limit(one) map(order, next)
  for (int row = 0; row < N / 3; row++)
    for (int column = 0; column < 3; column++) order[next++] = 3 * row + column;
  for (int i = 0; i < N; i++) CHECK(order[i] == i);
}

// With no `parallel`, the team has one thread whatever its limit.
static void no_parallel(void) {
  int values[N + 1] = {0};
#pragma omp target teams distribute num_teams(1) map(values)
  for (int i = 0; i < N; i++) values[i + 1] = values[i] + 1;
  CHECK(values[N] == N);
}

MAIN(CASE(recurrence), CASE(nest_with_variable_clauses), CASE(no_parallel))
