// Things that look like hazards and are none. `ompzc check` must be silent on all of them.
#include <omp.h>
#include <stdlib.h>

enum { N = 1 << 18 };

#pragma omp declare target
int resident[4];
#pragma omp end declare target

static int *late;

/// Copies back after `main`, when the checker has already looked at what is left.
__attribute__((destructor)) static void fetch_late(void) {
#pragma omp target exit data map(from : late[0:8]) if (late)
}

int main(int argc, char **argv) {
  if (argc > 1 && argv[1][0] == 'n') return 0;
  double *a = calloc(N, sizeof *a), *b = calloc(N, sizeof *b), seen = 0;

  // A global has two instances under zero-copy too.
  resident[0] = 1;
#pragma omp target
  resident[1] = 2;
#pragma omp target update from(resident)

  // The host fills one buffer while kernels use the other.
#pragma omp target data map(to : a[0:N], b[0:N])
  {
    b[0] = 1;
#pragma omp target map(tofrom : seen)
    seen += a[0];
    a[N - 1] = 2;
#pragma omp target map(tofrom : seen) map(to : a[0:N / 2])
    seen += a[1];

    // The host replaces what a kernel wrote, with values that share bytes with the old ones.
#pragma omp target map(to : a[0:8])
    for (int i = 0; i < 8; i++) a[i] = 0.1;
    for (int i = 0; i < 8; i++) a[i] = 2;
#pragma omp target update to(a[0:8])
  }

  // An attached pointer differs between the two sides by design.
  struct { double *values; long count; } list = {b, N};
#pragma omp target data map(to : list, list.values[0:N])
#pragma omp target map(tofrom : seen)
  seen += list.values[0];

  // A kernel fills only part of its output, and private data is never shared.
  int scratch[8] = {0};
#pragma omp target map(from : b[0:N]) firstprivate(scratch)
  b[3] = ++scratch[2];

  // Threads share an input, and each has an output.
#pragma omp parallel for num_threads(4)
  for (int i = 0; i < 200; i++) {
#pragma omp target map(to : a[0:64]) map(tofrom : b[i:1])
    b[i] = a[i % 64] + 1;
  }

  // The memory goes back to the system before its mapping ends.
  char *large = calloc(64 << 20, 1);
#pragma omp target enter data map(alloc : large[0:1 << 20])
  free(large);
#pragma omp target exit data map(delete : large[0:1 << 20])

  int *values = calloc(8, sizeof *values);
#pragma omp target enter data map(to : values[0:8])
#pragma omp target
  values[0] = 1;
  late = values;

  if (argc > 1 && argv[1][0] == 'c') abort();
  return argc > 1 || seen != 1;
}
