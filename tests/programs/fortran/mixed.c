// The other half of mixed.f.
#include "check.h"

#pragma omp begin declare target
extern int tally;
int triple(int x) { return 3 * x; }
#pragma omp end declare target
void bump(void);

int main(void) {
#pragma omp target
  tally = 4;
  bump();
  CHECK(tally == 0);
#pragma omp target update from(tally)
  CHECK(tally == 13);
}
