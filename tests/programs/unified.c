// `requires unified_shared_memory`: globals are the host's, and only `close` makes a copy.
#include "check.h"
#pragma omp requires unified_shared_memory

#pragma omp declare target
int global = 1;
int read_global(void) { return global; }
#pragma omp end declare target

int main(void) {
  int *unmapped = calloc(1, sizeof *unmapped), near[2] = {3, 0};
  global = 2;
#pragma omp target
  *unmapped = global++;
  CHECK(*unmapped == 2 && global == 3);

#pragma omp target data map(close, tofrom : near, global)
  {
    CHECK(SEPARATE(near));
#pragma omp target
    near[1] = near[0];
    CHECK(near[1] == 0);
  }
  global = 4;
#pragma omp target
  *unmapped = read_global();
  CHECK(near[1] == 3 && *unmapped == 4);
}
