// Heat spreads along a rod. Like most first ports to OpenMP offload, this maps its arrays again at
// every step: slow with copies, and free with zero-copy. Only the global `rate` always travels.
//
//   ompzc cc -O2 -g diffuse.c -o diffuse && ompzc run --log info -- ./diffuse 10 2
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#pragma omp declare target
double rate;
#pragma omp end declare target

static void step(double *next, const double *now, long n) {
#pragma omp target teams distribute parallel for map(from : next[1 : n - 2]) map(to : now[0 : n])
  for (long i = 1; i < n - 1; i++) next[i] = now[i] + rate * (now[i - 1] - 2 * now[i] + now[i + 1]);
}

int main(int argc, char **argv) {
  int size = argc > 1 ? atoi(argv[1]) : 24, pairs = argc > 2 ? atoi(argv[2]) : 15;
  if (size < 8 || size > 34 || pairs < 1 || pairs > 60)
    return fprintf(stderr, "usage: diffuse [log2 of the points: 8 to 34] [pairs of steps: 1 to 60]\n"), 2;
  long n = 1L << size;
  double *a = malloc(n * sizeof *a), *b = malloc(n * sizeof *b), heat = 0;
  if (!a || !b) return perror("diffuse"), 2;
  for (long i = 0; i < n; i++) a[i] = b[i] = i == n / 2;

  rate = 0.25;
#pragma omp target update to(rate)
  // The first step also builds the kernel, so it is not timed.
  step(b, a, n);
  double start = omp_get_wtime();
  for (int pair = 0; pair < pairs; pair++) step(b, a, n), step(a, b, n);
  printf("%.3f seconds\n", omp_get_wtime() - start);

  // No heat has reached the ends yet, so all of it is still there.
  for (long i = 0; i < n; i++) heat += a[i];
  int right = heat > 0.999999 && heat < 1.000001 && a[n / 2] < 0.5;
  free(a), free(b);
  return !right;
}
