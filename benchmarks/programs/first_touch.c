// Seconds to map memory that has no pages yet, and for the kernel that first writes it.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  long n = 1L << 26;
  double *a = malloc(n * sizeof *a);
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 64; i++) {}

  double start = omp_get_wtime();
#pragma omp target enter data map(alloc : a[0 : n])
  double mapped = omp_get_wtime();
#pragma omp target teams distribute parallel for
  for (long i = 0; i < n; i++) a[i] = i;
  double end = omp_get_wtime();
#pragma omp target exit data map(from : a[0 : n])
  printf("map %.6f\nkernel %.6f\nboth %.6f\n", mapped - start, end - mapped, end - start);
  return a[n - 1] != n - 1;
}
