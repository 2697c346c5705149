// Usage: unrelated_blocks BLOCKS ROUNDS. Each round launches kernels that reach their memory in
// every way, beside that many blocks that none of them uses.
#include "memory.h"

enum { BYTES = 1 << 16 };

int main(int argc, char **argv) {
  int count = atoi(argv[1]), rounds = atoi(argv[2]), host = omp_get_initial_device(), last = -1;
  void *unrelated[count + 1];
  for (int i = 0; i < count; i++) CHECK(unrelated[i] = omp_target_alloc(BYTES, 0));
  int *mapped = calloc(1, sizeof(int)), *device = omp_target_alloc(BYTES, 0);
  struct { int *stored; } holder = {calloc(1, sizeof(int))};
#pragma omp target data map(mapped[0:1], holder, holder.stored[0:1])
  for (int round = 0; round < rounds; round++) {
    void *temporary = omp_target_alloc(BYTES, 0);
#pragma omp target map(mapped[0:1])
    mapped[0]++;
#pragma omp target is_device_ptr(device)
    device[0] = round;
#pragma omp target
    holder.stored[0]++;
    omp_target_free(temporary, 0);
  }
  CHECK(!omp_target_memcpy(&last, device, sizeof last, 0, 0, host, 0));
  CHECK(mapped[0] == rounds && holder.stored[0] == rounds && last == rounds - 1);
  for (int i = 0; i < count; i++) omp_target_free(unrelated[i], 0);
}
