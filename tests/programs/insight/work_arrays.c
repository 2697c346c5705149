// Real hazards among work arrays, in a program that then fails. The comment at the end of a line
// names it for the test.
#include <stdlib.h>

enum { N = 512 };

int main(void) {
  int *field = malloc(N * 4), *work = malloc(N * 4), *flux = calloc(N, 4), *counts = calloc(N, 4);
  int *edge = calloc(N, 4), seen = 0;
  for (int i = 0; i < N; i++) field[i] = i;

#pragma omp target enter data map(to : field[0:N], flux[0:N], edge[0:N]) map(alloc : work[0:N])
  for (int step = 0; step < 6; step++) {
    // The kernel counts on the host's zeros, at each step.
#pragma omp target data map(to : counts[0:N]) // data
    {
#pragma omp target // writer
      for (int i = 0; i < N; i++) counts[i]++, field[i] = work[i] = flux[i] = edge[i] = ~step;
#pragma omp target map(tofrom : seen) // reader
      seen += counts[1] + field[1] + work[1] + flux[1] + edge[1];
    }
#pragma omp target update from(edge[0:N / 2]) if (step == 0)
  }
#pragma omp target exit data map(release : field[0:N], work[0:N]) // exit
  return 3;
}
