// Regions whose launches must suit a GPU. ITERATIONS gives the extents of a case's loops.
#include "../check.h"

static int planes, rows, columns, n;

static char *set_up(void) {
  planes = rows = columns = 1;
  CHECK(sscanf(getenv("ITERATIONS"), "%d %d %d", &planes, &rows, &columns) > 0);
  return calloc(n = planes * rows * columns, 1);
}

static void check_each_once(char *hits) {
  for (int i = 0; i < n; i++) CHECK(hits[i] == 1);
  free(hits);
}

static void combined(void) {
  char *hits = set_up();
#pragma omp target teams distribute parallel for map(hits[0:n])
  for (int i = 0; i < n; i++) hits[i]++;
  check_each_once(hits);
}

static void many_teams(void) {
  char *hits = set_up();
#pragma omp target teams distribute parallel for num_teams(1024) thread_limit(1024) map(hits[0:n])
  for (int i = 0; i < n; i++) hits[i]++;
  check_each_once(hits);
}

static void reduction(void) {
  long sum = 0;
  free(set_up());
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += i;
  CHECK(sum == n * (n - 1L) / 2);
}

static void reduction_of_teams(void) {
  long sum = 0;
  free(set_up());
#pragma omp target teams distribute reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += i;
  CHECK(sum == n * (n - 1L) / 2);
}

static void inner_loop(void) {
  char *hits = set_up();
#pragma omp target teams distribute map(hits[0:n])
  for (int plane = 0; plane < planes; plane++) {
#pragma omp parallel for
    for (int row = 0; row < rows; row++) hits[plane * rows + row]++;
  }
  check_each_once(hits);
}

static void nest_of_two(void) {
  char *hits = set_up();
#pragma omp target teams distribute parallel for collapse(2) map(hits[0:n])
  for (int plane = 0; plane < planes; plane++)
    for (int row = 0; row < rows; row++) hits[plane * rows + row]++;
  check_each_once(hits);
}

static void nest_of_three(void) {
  char *hits = set_up();
#pragma omp target teams distribute parallel for collapse(3) map(hits[0:n])
  for (int plane = 0; plane < planes; plane++)
    for (int row = 0; row < rows; row++)
      for (int column = 0; column < columns; column++) hits[(plane * rows + row) * columns + column]++;
  check_each_once(hits);
}

MAIN(CASE(combined), CASE(many_teams), CASE(reduction), CASE(reduction_of_teams), CASE(inner_loop),
     CASE(nest_of_two), CASE(nest_of_three))
