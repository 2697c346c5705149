// Uses up the device's memory. Usage: exhaustion MIB_PER_BLOCK [map]. With `map`, goes on to map an
// array that cannot fit.
#include "memory.h"

enum { N = 1000, MOST = 1 << 14 };

int main(int argc, char **argv) {
  size_t block_bytes = (size_t)atoi(argv[1]) << 20, large_bytes = 3 * block_bytes;
  int kept[N], sum = 0, count = 0;
  for (int i = 0; i < N; i++) kept[i] = i;
#pragma omp target enter data map(to : kept, sum)
#pragma omp target map(alloc : kept)
  kept[0] = 1;

  void *blocks[MOST];
  while (count < MOST && (blocks[count] = omp_target_alloc(block_bytes, 0))) count++;
  CHECK(count > 0 && count < MOST);
  CHECK(!llvm_omp_target_alloc_shared((size_t)1 << 50, 0) && !omp_target_alloc(-1, 0));

#pragma omp target map(alloc : kept) map(always, from : sum)
  for (int i = 0; i < N; i++) sum += kept[i];
  CHECK(sum == N * (N - 1) / 2 + 1);

  char *large = calloc(large_bytes, 1);
  // Idle blocks of another size must make way for it.
  while (argc == 2 && count) omp_target_free(blocks[--count], 0);
#pragma omp target map(alloc : large[0:large_bytes]) map(always, from : sum)
  sum = large[large_bytes - 1] = 1;
  CHECK(sum == 1);
}
