// Prints whether a kernel and the host see each other's writes to a large array, with no transfer.
#include "check.h"

enum { N = 1 << 22 };

int main(void) {
  int *data = calloc(N, sizeof *data), unseen = 0;
#pragma omp target data map(to : data[0:N])
  for (int round = 1; round <= 3; round++) {
    for (int i = 0; i < N; i++) data[i] = 10 * round;
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) data[i]++;
    for (int i = 0; i < N; i++) unseen |= data[i] != 10 * round + 1;
  }
  puts(unseen ? "copy" : "shared");
}
