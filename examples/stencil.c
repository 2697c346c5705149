// Solves Laplace's equation on a square by Jacobi iteration. The grids stay on the device, and only
// the residual comes back.
//
//   ompzc cc -O2 stencil.c -o stencil -lm && ./stencil [points along a side]
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// It is harmonic on the grid too, so the iteration must converge to it.
static double exact(int row, int column, int n) { return (double)(row * row - column * column) / (n * n); }

static void sweep(double *to, const double *from, int n) {
#pragma omp target teams distribute parallel for collapse(2)
  for (int row = 1; row < n - 1; row++)
    for (int column = 1; column < n - 1; column++) {
      int at = row * n + column;
      to[at] = (from[at - n] + from[at - 1] + from[at + 1] + from[at + n]) / 4;
    }
}

static double largest_difference(const double *a, const double *b, int count) {
  double largest = 0;
#pragma omp target teams distribute parallel for reduction(max : largest)
  for (int at = 0; at < count; at++) largest = fmax(largest, fabs(a[at] - b[at]));
  return largest;
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 128, sweeps = 0;
  if (n < 3 || n > 4096) return fprintf(stderr, "usage: stencil [3 to 4096]\n"), 2;
  double *grid = calloc(n * n, sizeof *grid), *next = calloc(n * n, sizeof *next);
  for (int row = 0; row < n; row++)
    for (int column = 0; column < n; column++)
      if (row % (n - 1) == 0 || column % (n - 1) == 0)
        grid[row * n + column] = next[row * n + column] = exact(row, column, n);

#pragma omp target data map(tofrom : grid[0:n * n], next[0:n * n])
  do {
    for (int pair = 0; pair < 50; pair++, sweeps += 2) {
      sweep(next, grid, n);
      sweep(grid, next, n);
    }
  } while (largest_difference(grid, next, n * n) > 1e-4 / (n * n));

  double error = 0;
  for (int at = 0; at < n * n; at++) error = fmax(error, fabs(grid[at] - exact(at / n, at % n, n)));
  printf("%d x %d points, %d sweeps, largest error %.1e\n", n, n, sweeps, error);
  free(grid);
  free(next);
  return !(error < 1e-4);
}
