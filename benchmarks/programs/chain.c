// Microseconds for each of many short kernels on resident data: first blocking, and then `nowait`.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 256, STEPS = 5000 };

int main(void) {
  float *a = calloc(N, sizeof *a);
  double start = 0;
#pragma omp target enter data map(to : a[0:N])
  for (int step = -1; step < STEPS; step++) {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) a[i] += 1;
    if (step < 0) {
#pragma omp target update from(a[0:N])
      start = omp_get_wtime();
    }
  }
#pragma omp target update from(a[0:N])
  printf("blocking %f\n", (omp_get_wtime() - start) * 1e6 / STEPS);

  for (int step = -1; step < STEPS; step++) {
#pragma omp target teams distribute parallel for nowait depend(inout : a[0])
    for (int i = 0; i < N; i++) a[i] += 1;
    if (step < 0) {
#pragma omp taskwait
      start = omp_get_wtime();
    }
  }
#pragma omp taskwait
#pragma omp target exit data map(from : a[0:N])
  printf("nowait %f\n", (omp_get_wtime() - start) * 1e6 / STEPS);
  return a[7] != 2 * (STEPS + 1);
}
