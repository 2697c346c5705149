// One thread fills a staging block while another runs kernels that follow stored pointers.
#include "memory.h"

enum { N = 1 << 16, LAUNCHES = 30 };

int main(void) {
  int *staging = llvm_omp_target_alloc_host(N * sizeof *staging, 0), count = 0, done = 0, passes = 0;
  struct { int *count; } holder = {&count};
  CHECK(staging);
  memset(staging, 0, N * sizeof *staging);

#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
    for (int launch = 0; launch < LAUNCHES; launch++)
#pragma omp target map(tofrom : holder, holder.count[0:1])
      ++*holder.count;
    __atomic_store_n(&done, 1, __ATOMIC_RELEASE);
  } else {
    for (; !__atomic_load_n(&done, __ATOMIC_ACQUIRE); passes++)
      for (int i = 0; i < N; i++) staging[i]++;
  }
  CHECK(count == LAUNCHES && passes > 0 && staging[0] == passes && staging[N - 1] == passes);
}
