// Three regions of different shapes, on a grid of the size that the command line gives.
#include "check.h"
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

static void fill(int n, int *grid) {
#pragma omp target teams distribute parallel for collapse(2) map(from : grid[:n * n])
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) grid[j * n + i] = i == j;
}

static int sum(int n, const int *grid) {
  int total = 0;
#pragma omp target teams distribute parallel for reduction(+ : total) map(to : grid[:n * n])
  for (int i = 0; i < n * n; i++) total += grid[i];
  return total;
}

static void bump(int *count) {
#pragma omp target map(count[:1])
  ++*count;
}

// With a second argument it pauses after its first region, until its input ends.
int main(int argc, char **argv) {
  int n = atoi(argv[1]), *grid = malloc(n * n * sizeof *grid), count = 0;
  fill(n, grid);
  if (argc > 2) {
    puts("paused");
    fflush(stdout);
    while (getchar() != EOF) {}
  }
  CHECK(wait(NULL) < 0 && errno == ECHILD);
  bump(&count);
  CHECK(sum(n, grid) == n && count == 1);
  return 0;
}
