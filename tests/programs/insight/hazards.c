// Usage: hazards CASE [safe]. Each case prints a result that depends on separate storage, unless it
// is told to be safe. The comment at the end of a line marks where `ompzc check` must point.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
static int safe;

#pragma omp declare target
int *reached;
#pragma omp end declare target

static long sum(const int *a) {
  long total = 0;
  for (int i = 0; i < N; i++) total += a[i];
  return total;
}

/// Changes every byte of elements 10 to 19.
#define SCRIBBLE(a) for (int i = 10; i < 20; i++) (a)[i] = -1

static long written_to(int *a) {
  if (safe) {
#pragma omp target map(tofrom : a[0:N])
    SCRIBBLE(a);
  } else {
#pragma omp target map(to : a[0:N]) // written_to
    SCRIBBLE(a);
  }
  return sum(a);
}

static long written_alloc(int *a) {
#pragma omp target map(alloc : a[0:N]) // written_alloc
  if (!safe) SCRIBBLE(a);
  return sum(a);
}

static long released(int *a) {
#pragma omp target enter data map(to : a[0:N])
#pragma omp target
  SCRIBBLE(a);
#pragma omp target update from(a[10:10]) if (safe)
#pragma omp target exit data map(release : a[0:N]) // released
  return sum(a);
}

static long deleted(int *a) {
#pragma omp target data map(tofrom : a[0:N])
  {
#pragma omp target
    SCRIBBLE(a);
#pragma omp target exit data map(delete : a[0:N]) if (!safe) // deleted
  }
  return sum(a);
}

static long left_mapped(int *a) {
#pragma omp target enter data map(to : a[0:N])
#pragma omp target // left_mapped
  SCRIBBLE(a);
#pragma omp target update from(a[0:N]) if (safe)
  return sum(a);
}

static long not_sent(int *a) {
  long seen = 0;
#pragma omp target data map(to : a[0:N])
  for (int step = 0; step < 3; step++) {
    SCRIBBLE(a);
#pragma omp target update to(a[10:10]) if (safe)
#pragma omp target map(tofrom : seen) // not_sent
    seen += a[15];
  }
  return seen;
}

static long behind_member(int *a) {
  struct { long seen; int *values; } list = {0, a}, *outer = &list;
#pragma omp target data map(to : a[0:N])
#pragma omp target data map(tofrom : list) map(to : list.values[0:N])
  {
    SCRIBBLE(a);
#pragma omp target update to(a[0:N]) if (safe)
#pragma omp target // behind_member
    outer->seen = outer->values[15];
  }
  return list.seen;
}

static int peek(void) { return reached[15]; }

static long behind_global(int *a) {
  long seen;
  reached = a;
#pragma omp target data map(to : a[0:N], reached[0:N])
  {
    SCRIBBLE(a);
#pragma omp target update to(a[0:N]) if (safe)
#pragma omp target map(from : seen) // behind_global
    seen = peek();
  }
  return seen;
}

static long behind_device_pointer(int *a) {
  long seen;
#pragma omp target data map(to : a[0:N])
  {
    int *inside = (int *)omp_get_mapped_ptr(a, 0) + 5;
    SCRIBBLE(a);
    if (safe) omp_target_memcpy(inside, a + 5, 100, 0, 0, 0, omp_get_initial_device());
#pragma omp target is_device_ptr(inside) map(from : seen) // behind_device_pointer
    seen = inside[10];
  }
  return seen;
}

static long copied_over_host(int *a) {
#pragma omp target enter data map(to : a[0:N])
#pragma omp target
  a[500] = 7;
  SCRIBBLE(a);
#pragma omp target update to(a[0:100]) if (safe)
#pragma omp target exit data map(from : a[0:N]) // copied_over_host
  return sum(a);
}

static long copied_over_device(int *a) {
#pragma omp target data map(tofrom : a[0:N])
  {
#pragma omp target
    SCRIBBLE(a);
#pragma omp target update from(a[0:N]) if (safe)
    a[500] = 7;
#pragma omp target update to(a[0:N]) // copied_over_device
  }
  return sum(a);
}

/// Nothing is lost here, and a read leaves no mark, so only --compare finds it.
static long read_early(int *a) {
  long seen;
#pragma omp target data map(tofrom : a[0:N])
  {
#pragma omp target
    SCRIBBLE(a);
#pragma omp target update from(a[0:N]) if (safe)
    seen = sum(a);
  }
  return seen;
}

#define CASE(name) if (!strcmp(argv[1], #name)) return printf("%ld\n", name(a)), 0

int main(int argc, char **argv) {
  safe = argc > 2;
  int *a = calloc(N, sizeof *a);
  CASE(written_to);
  CASE(written_alloc);
  CASE(released);
  CASE(deleted);
  CASE(left_mapped);
  CASE(not_sent);
  CASE(behind_member);
  CASE(behind_global);
  CASE(behind_device_pointer);
  CASE(copied_over_host);
  CASE(copied_over_device);
  CASE(read_early);
  return 1;
}
