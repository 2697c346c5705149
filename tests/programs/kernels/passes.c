// One small region for each thing that a pass of the compiler does. It is compiled and never run.
#include <assert.h>
#include <math.h>
#include <omp.h>
#include <stdarg.h>
#include <stdio.h>

typedef struct { int rows, columns; } Size;

#pragma omp begin declare target
static int calls;
__attribute__((noinline)) static int checked(int n) { return assert(n > 0), n + omp_get_thread_num(); }
#pragma omp end declare target

void nest(double *a, Size size) {
#pragma omp target teams distribute parallel for collapse(2) schedule(static)
  for (int y = 0; y < size.rows; y++)
    for (int x = 0; x < size.columns; x++) a[y * size.columns + x] = 1;
}

void dot(float *a, int n, float sum) {
#pragma clang fp contract(fast)
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += a[i] * a[i];
}

void rows(int *a, int n) {
#pragma omp target teams distribute
  for (int i = 0; i < n; i++) {
    int last = 0;
#pragma omp parallel for lastprivate(last)
    for (int j = 0; j < n; j++) last = i + j;
    a[i] = last;
  }
}

void mirror(int *a) {
#pragma omp target teams thread_limit(64)
  {
    int shared[64];
#pragma omp parallel
    {
      int self = omp_get_thread_num(), own = a[self];
      shared[self] = own;
#pragma omp barrier
      a[self] = own - shared[63 - self];
    }
  }
}

void halve(int *a, int half) {
#pragma omp target teams thread_limit(64)
  {
    int shared[64];
#pragma omp parallel
    {
      int self = omp_get_thread_num();
      shared[self] = a[self];
#pragma omp barrier
      if (self < half) a[self] = shared[self + half];
    }
  }
}

void locked(int *a) {
#pragma omp target parallel
#pragma omp critical
  a[0] += ++calls;
}

void failing(int *a, int n) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++) a[i] = checked(a[i]);
}

void objects(int n) {
#pragma omp target
  {
    volatile int array[n];
#pragma omp task
    printf("%d\n", n);
    array[0] = n;
  }
}

void latest(int *a, int last) {
#pragma omp target parallel for lastprivate(conditional : last)
  for (int i = 0; i < 9; i++)
    if (a[i]) last = i;
}

void wavefront(int *a) {
#pragma omp target parallel for ordered(1)
  for (int i = 1; i < 9; i++) {
#pragma omp ordered depend(sink : i - 1)
    a[i] += a[i - 1];
#pragma omp ordered depend(source)
  }
}

static int tree(int n) { return n ? tree(n - 1) ^ tree(n / 2) * 3 : 1; }

static int first(int n, ...) {
  va_list list;
  va_start(list, n);
  return va_arg(list, int);
}

void choice(int *a, double x) {
#pragma omp target
  a[0] = (a[1] ? tree : checked)(first(1, a[2])) + (jn(2, x) < 0.5L);
}
