// Moves data without the host: 1 MiB up, ten 1 MiB copies and two rows of 16 bytes within the device, and a fill.
#include "../check.h"

int main(void) {
  size_t bytes = 1 << 20, volume[] = {2, 16}, origin[] = {0, 0}, extents[] = {4, 32};
  char *host = calloc(bytes, 1), *a = omp_target_alloc(bytes, DEVICE), *b = omp_target_alloc(bytes, DEVICE);
  omp_target_memcpy(a, host, bytes, 0, 0, DEVICE, HOST);
  for (int i = 0; i < 9; i++) omp_target_memcpy(b, a, bytes, 0, 0, DEVICE, DEVICE);
  omp_target_memcpy_async(b, a, bytes, 0, 0, DEVICE, DEVICE, 0, NULL);
#pragma omp taskwait
  omp_target_memcpy_rect(b, a, 1, 2, volume, origin, origin, extents, extents, DEVICE, DEVICE);
  omp_target_memset(a, 1, 100, DEVICE);
#pragma omp target
  {}
}
