// Makes the driver allocate, copy, fill, build, launch and wait, and checks every value.
#include "check.h"

enum { LARGE = 1 << 19 };

#pragma omp declare target
int factor = 1;
#pragma omp end declare target

int main(void) {
  struct { int *data; } holder = {malloc(LARGE * sizeof(int))};
  int offsets[2] = {1, 2}, *filled = omp_target_alloc(LARGE * sizeof *filled, DEVICE);
  // A failed allocation is the program's to handle. It tries once more.
  if (!filled && !(filled = omp_target_alloc(LARGE * sizeof *filled, DEVICE))) return 3;
  omp_target_memset(filled, 1, LARGE * sizeof *filled, DEVICE);
  for (int i = 0; i < LARGE; i++) holder.data[i] = i % 100;
  factor = 3;
#pragma omp target update to(factor)
  for (int round = 1; round <= 2; round++) {
    long sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) firstprivate(offsets) \
    is_device_ptr(filled) map(to : holder) map(tofrom : holder.data[0 : LARGE])
    for (int i = 0; i < LARGE; i++) holder.data[i] += factor + offsets[i & 1], sum += filled[i] & 3;
    CHECK(sum == LARGE);
    for (int i = 0; i < LARGE; i++) CHECK(holder.data[i] == i % 100 + round * (4 + (i & 1)));
  }
  omp_target_free(filled, DEVICE);
  puts("right");
}
