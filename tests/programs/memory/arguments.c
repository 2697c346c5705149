// Pointer arguments that do not point at the start of a block. No pointer is stored in memory, so
// this runs on plain buffers too.
#include "memory.h"

enum { FAR = 1 << 22, N = 100 };

int main(void) {
  // The pointer lies megabytes before its section.
  int *big = calloc(FAR + N, sizeof *big);
#pragma omp target teams distribute parallel for map(tofrom : big[FAR:N])
  for (int i = FAR; i < FAR + N; i++) big[i] += i;
  CHECK(big[FAR - 1] == 0 && big[FAR] == FAR && big[FAR + N - 1] == FAR + N - 1);

  // The same, where the kernel is given only the displaced device pointer.
#pragma omp target data map(tofrom : big[FAR:N])
  {
    int *displaced = (int *)omp_get_mapped_ptr(&big[FAR], 0) - FAR;
#pragma omp target is_device_ptr(displaced)
    displaced[FAR + 1] = -1;
  }
  CHECK(big[FAR + 1] == -1);

  // Small arrays share a block, and two arguments may alias.
  int a[N], b[N], distance = 0;
  for (int i = 0; i < N; i++) a[i] = i, b[i] = 0;
  int *middle = &a[N / 2];
#pragma omp target map(tofrom : a, b, distance)
  {
    for (int i = 0; i < N; i++) b[i] = 2 * a[i];
    middle[1] = -7;
    distance = middle - a;
  }
  CHECK(b[N - 1] == 2 * (N - 1) && a[N / 2 + 1] == -7 && distance == N / 2);

  // A range whose end is one past its block.
  int *begin = omp_target_alloc(1 << 20, 0), *end = begin + (1 << 18), last = 0;
#pragma omp target is_device_ptr(begin, end) map(from : last)
  {
    for (int *at = begin; at != end; at++) *at = at - begin;
    last = end[-1];
  }
  CHECK(last == (1 << 18) - 1);

  // Pointers that lead nowhere on the device are fine until they are followed.
  int *null = NULL, *unmapped = malloc(sizeof *unmapped), is_null = 0, never = 0;
#pragma omp target map(from : is_null) map(to : never)
  {
    is_null = null == NULL;
    if (never) *unmapped = 1;
  }
  CHECK(is_null);
}
