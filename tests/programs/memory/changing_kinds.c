// One kernel gets a shared block, and then, once that is freed, device memory.
#include "memory.h"

static void set(int *value) {
#pragma omp target is_device_ptr(value)
  *value = 1;
}

int main(void) {
  int *shared = llvm_omp_target_alloc_shared(sizeof *shared, 0), value = 0;
  set(shared);
  CHECK(*shared == 1);
  llvm_omp_target_free_shared(shared, 0);

  int *own = omp_target_alloc(sizeof *own, 0);
  set(own);
  CHECK(!omp_target_memcpy(&value, own, sizeof value, 0, 0, omp_get_initial_device(), 0) && value == 1);
}
