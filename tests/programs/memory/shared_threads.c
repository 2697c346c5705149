// Threads take turns with the device on host-visible blocks, while others come and go.
#include "memory.h"

enum { THREADS = 4, ROUNDS = 40, N = 1 << 14 };

int main(void) {
  int *common = llvm_omp_target_alloc_shared(N * sizeof *common, 0);
  CHECK(common);
  for (int i = 0; i < N; i++) common[i] = i;

#pragma omp parallel num_threads(THREADS)
  for (int round = 0; round < ROUNDS; round++) {
    // Each thread writes its own block on the host, and all their kernels read the common one.
    int *own = omp_alloc(N * sizeof *own, llvm_omp_target_shared_mem_alloc), seed = omp_get_thread_num() + round;
    CHECK(own);
    for (int i = 0; i < N; i++) own[i] = seed;
#pragma omp target teams distribute parallel for map(tofrom : own[0:N]) map(to : common[0:N])
    for (int i = 0; i < N; i++) own[i] += common[i];
#pragma omp target teams distribute parallel for is_device_ptr(own, common)
    for (int i = 0; i < N; i++) own[i] += common[i];
    for (int i = 0; i < N; i++) CHECK(own[i] == seed + 2 * i);
    omp_free(own, llvm_omp_target_shared_mem_alloc);
  }
  CHECK(common[N - 1] == N - 1);
  llvm_omp_target_free_shared(common, 0);
}
