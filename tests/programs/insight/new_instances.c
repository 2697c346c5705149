// The same bytes move twice, but each time to or from a new instance, so both copies are needed.
#include <stdlib.h>

enum { N = 2048 };

int main(void) {
  double *out = calloc(N, 8), *in = calloc(N, 8);
#pragma omp target map(from : out[0:N])
  for (int i = 0; i < N; i++) out[i] = 2 * i;
#pragma omp target map(from : out[0:N])
  for (int i = 0; i < N; i++) out[i] = i + i;

  for (int step = 0; step < 2; step++) {
#pragma omp target data map(alloc : in[0:N])
    {
#pragma omp target update to(in[1:N - 1])
#pragma omp target map(alloc : in[0:N])
      in[0]++;
    }
  }
}
