// Microseconds for a small region with three maps. With no argument it runs the region once.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 16 };

int main(int argc, char **argv) {
  int rounds = argc > 1 ? atoi(argv[1]) : 0, a[WIDTH] = {0}, b[WIDTH] = {1}, c[WIDTH] = {0};
  double start = 0;
  for (int round = 0; round <= rounds; round++) {
    if (round == 1) start = omp_get_wtime();
#pragma omp target teams distribute parallel for map(tofrom : a) map(to : b, c)
    for (int i = 0; i < WIDTH; i++) a[i] += b[i] + c[i];
  }
  if (rounds) printf("launch %.3f\n", (omp_get_wtime() - start) * 1e6 / rounds);
  return a[0] != rounds + 1;
}
