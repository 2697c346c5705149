// Two kernels in the style of CUDA, with team-shared arrays and barriers: their data, checks and timing.
// openmp.c and opencl.c each define them.
#include "../least_time.h"
#include <stdlib.h>

enum { SIDE = 512, TILE = 16, THREADS = TILE * TILE, TREES = 8192, LENGTH = TREES * THREADS };

// c = a b, for matrices of side n. A team makes one tile of c.
static void tiles(float *a, float *b, float *c, int n);
// A team adds THREADS elements of a into one of c.
static void tree(float *a, float *b, float *c, int n);

int main(int argc, char **argv) {
  // Unknown to the compiler.
  int n = SIDE * argc;
  size_t bytes = LENGTH * sizeof(float);
  float *a = aligned_alloc(4096, bytes), *b = aligned_alloc(4096, bytes), *c = aligned_alloc(4096, bytes);
  for (int i = 0; i < LENGTH; i++) a[i] = i % 7, b[i] = i % 5;

  PRINT_LEAST_TIME("tiles", 4, tiles(a, b, c, n));
  for (int i = 0; i < n * n; i += 101) {
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[i / n * n + k] * b[k * n + i % n];
    if (c[i] != sum) return 1;
  }
  PRINT_LEAST_TIME("tree", 4, tree(a, b, c, n));
  for (int team = 0; team < TREES; team++) {
    float sum = 0;
    for (int i = 0; i < THREADS; i++) sum += a[team * THREADS + i];
    if (c[team] != sum) return 1;
  }
}
