// Usage: unrelated_blocks BLOCKS ROUNDS. Each round launches kernels that reach their memory in
// every way, beside that many blocks that none of them uses.
#include "memory.h"

int main(int argc, char **argv) {
  int rounds = atoi(argv[2]), *mapped = calloc(1, sizeof(int)), *device = omp_target_alloc(1 << 16, 0);
  struct { int *stored; } holder = {calloc(1, sizeof(int))};
  for (int i = atoi(argv[1]); i > 0; i--) CHECK(omp_target_alloc(1 << 16, 0));
#pragma omp target data map(mapped[0:1], holder, holder.stored[0:1])
  for (int round = 0; round < rounds; round++) {
#pragma omp target map(mapped[0:1])
    mapped[0]++;
#pragma omp target is_device_ptr(device)
    device[0] = round;
    void *temporary = omp_target_alloc(1 << 16, 0);
#pragma omp target
    holder.stored[0]++;
    omp_target_free(temporary, 0);
  }
  CHECK(mapped[0] == rounds && holder.stored[0] == rounds);
}
