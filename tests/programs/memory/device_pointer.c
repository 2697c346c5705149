// A kernel whose arguments are a mapped array and a block from `omp_target_alloc`.
#include "check.h"

int main(void) {
  int *block = omp_target_alloc(sizeof(int), DEVICE), mapped[1] = {4}, result = 0;
#pragma omp target is_device_ptr(block) map(to : mapped)
  *block = mapped[0];
  omp_target_memcpy(&result, block, sizeof result, 0, 0, HOST, DEVICE);
  CHECK(result == 4);
}
