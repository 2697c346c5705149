// Reductions across many teams, for a few seconds. If one team can read another's record before it is
// whole, some sum has bits of the pass before.
#include <omp.h>
#include <stdio.h>

enum { N = 1 << 20, MOST_PASSES = 100000, SECONDS = 3 };

int main(void) {
  int passes = 0, wrong = 0;
  for (double start = 0; passes < MOST_PASSES && (!passes || omp_get_wtime() - start < SECONDS);) {
    // Both halves of the sum change with each pass. It needs no `double`.
    unsigned long each = ++passes * 0x100000001ul, sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < N; i++) sum += each;
    wrong += sum != each * N;
    if (passes == 1) start = omp_get_wtime();
  }
  printf("%d of %d passes wrong\n", wrong, passes);
  return wrong != 0;
}
