// One of each kind of waste, marked where it is, and then the same work done well.
#include <stdlib.h>

enum { N = 2048, STEPS = 5 };

#pragma omp declare target
double constant, changing;
#pragma omp end declare target

int main(void) {
  double *a = calloc(N, 8), *b = calloc(N, 8), *c = calloc(N, 8), *d = calloc(N, 8);
  double *e = calloc(N, 8), *f = calloc(N, 8);

  for (int step = 0; step < STEPS; step++) {
#pragma omp target update to(constant) // resent
#pragma omp target map(tofrom : a[0:N]) // remapped
    a[0] += 1 + constant;
  }

#pragma omp target map(tofrom : b[0:N])
  b[0] = 1;
#pragma omp target map(tofrom : b[0:N]) // round_trip
  b[1] = 2;

#pragma omp target map(tofrom : c[0:N], d[0:N]) // returned_unchanged
  d[0] = c[0] + 1;

#pragma omp target enter data map(to : e[0:N]) // unused
#pragma omp target exit data map(release : e[0:N])

#pragma omp target data map(tofrom : f[0:N])
  for (int step = 1; step <= STEPS; step++) {
    double total = 0;
    changing = step;
#pragma omp target update to(changing)
#pragma omp target map(from : total)
    total = f[0] += changing;
    if (total == 0) abort();
  }
  return a[0] != STEPS;
}
