// One kernel gets a device pointer, and so is told of every block. Once that block is freed, it gets
// mapped data, and is told of none.
#include "memory.h"

static void set(int *value) {
#pragma omp target
  *value = 1;
}

int main(void) {
  int *own = omp_target_alloc(1 << 20, 0), value = 0;
#pragma omp target data map(value)
  {
    set(own);
    omp_target_free(own, 0);
    set(&value);
  }
  CHECK(value == 1);
}
