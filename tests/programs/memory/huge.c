// Maps a 5 GiB array, and computes on both sides of the 4 GiB line. With an argument, only the
// array's ends are transferred, which takes far less time and memory.
#include "memory.h"
#include <sys/mman.h>

int main(int argc, char **argv) {
  const int whole = argc == 1;
  const long n = (5L << 30) / sizeof(long), line = (4L << 30) / sizeof(long);
  // One word in every 2 MiB is used, or only the first and last of those.
  const long step = (2 << 20) / sizeof(long), first = step - 1, stride = whole ? step : n - step;
  long *huge = aligned_alloc(4096, n * sizeof *huge);
  CHECK(huge);
  if (whole) madvise(huge, n * sizeof *huge, MADV_HUGEPAGE);
  for (long i = first; i < n; i += stride) huge[i] = i;

#pragma omp target enter data map(alloc : huge[0:n])
#pragma omp target update to(huge[0:n]) if (whole)
  for (long i = first; !whole && i < n; i += stride) {
#pragma omp target update to(huge[i:1])
  }
#pragma omp target teams distribute parallel for
  for (long i = first; i < n; i += stride) huge[i] += huge[i] + 1;

  // A pointer that itself lies beyond the line.
  long *beyond = &huge[line];
  beyond[1] = 20;
#pragma omp target map(always, tofrom : beyond[0:3])
  beyond[2] = beyond[1] + 1;
  CHECK(beyond[2] == 21);

  for (long i = first; !whole && i < n; i += stride) {
#pragma omp target update from(huge[i:1])
  }
#pragma omp target exit data map(from : huge[0:n]) if (whole)
  for (long i = first; i < n; i += stride) CHECK(huge[i] == 2 * i + 1);
}
