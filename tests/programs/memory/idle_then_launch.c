// The first launch comes when the pool holds idle memory, which it can give back.
#include "memory.h"

int main(void) {
  omp_target_free(omp_target_alloc(1 << 20, 0), 0);
  int value = 0;
#pragma omp target map(value)
  value = 1;
  CHECK(value == 1);
}
