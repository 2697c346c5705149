// One kernel, first on a small block and then on the far end of one over 4 GiB.
#include "check.h"

static void set_last(size_t bytes) {
  char *block = omp_target_alloc(bytes, DEVICE), last = 0;
  CHECK(block);
#pragma omp target is_device_ptr(block)
  block[bytes - 1] = 7;
  omp_target_memcpy(&last, block, 1, 0, bytes - 1, HOST, DEVICE);
  CHECK(last == 7);
}

int main(void) { set_last(1 << 20), set_last((size_t)5 << 30); }
