// Once warm, a construct makes no heap allocation. This program counts them by replacing malloc.
#include "check.h"

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
static _Thread_local volatile long allocations;
void *malloc(size_t bytes) { return allocations++, __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return allocations++, __libc_calloc(count, bytes); }
void *realloc(void *old, size_t bytes) { return allocations++, __libc_realloc(old, bytes); }
int posix_memalign(void **out, size_t alignment, size_t bytes) {
  return allocations++, !(*out = __libc_memalign(alignment, bytes));
}

typedef struct { int length; int *data; } row;
#pragma omp declare mapper(row r) map(r, r.data[0 : r.length])
#pragma omp declare target
int global;
#pragma omp end declare target

int main(void) {
  enum { ROWS = 200 };
  static int store[ROWS][20], large[50000], private_data[8];
  static row rows[ROWS];
  for (int i = 0; i < ROWS; i++) rows[i] = (row){16, store[i]};
  long when_warm = 0;
  for (int round = 0; round < 50; round++) {
    if (round == 3) when_warm = allocations;
#pragma omp target update to(global)
#pragma omp target data map(to : large)
#pragma omp target map(tofrom : rows[0 : ROWS]) firstprivate(private_data)
    rows[7].data[0] += 1 + large[0] + private_data[0] + global;
  }
  CHECK(when_warm > 0 && allocations == when_warm);
  CHECK(store[7][0] == 50 && omp_get_num_devices() == 1 && SEPARATE(&global));
}
