// Maps a block of the given KiB fifty times.
#include "../check.h"

int main(int argc, char **argv) {
  size_t bytes = atol(argv[1]) << 10;
  char *block = calloc(bytes, 1);
  for (int i = 0; i < 50; i++) {
#pragma omp target map(alloc : block[0 : bytes])
    block[0] = 1;
  }
}
