// A launch needs a large scratch block while freed blocks fill the pool. For a device of 256 MiB.
#include "memory.h"

enum { MIB = 1 << 20, N = 16 * MIB };

int main(int argc, char **argv) {
  void *large = omp_target_alloc(128 * MIB, 0), *small = omp_target_alloc(32 * MIB, 0);
  omp_target_free(large, 0), omp_target_free(small, 0);

  int *zeros = calloc(N, sizeof *zeros), length = 10 * argc, sum = 0;
#pragma omp target teams distribute parallel for map(to : zeros[0:N]) reduction(+ : sum)
  for (int i = 0; i < 1000; i++) {
    int row[length];
    for (int j = 0; j < length; j++) row[j] = zeros[i + j] + j;
    sum += row[i % length];
  }
  CHECK(sum == 4500);
}
