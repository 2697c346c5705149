// Makes the bad access that its argument names. The tests find each by the comment on its line.
#include <assert.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>

enum { N = 64 };

// Nothing lies between the two halves, on the host or in a device's pool.
static double both[2 * N];
typedef struct { long count; double *data; } Vector;

#pragma omp declare target
int table[10];
__attribute__((noinline)) static void clear(double *element) { *element = 0; } // callee
#pragma omp end declare target

static void shifted(double *a, double *b, long by) {
#pragma omp target teams distribute parallel for map(from : a[0:N]) map(to : b[0:N])
  for (long i = 0; i < N; i++) a[i + by] = b[i]; // shifted
}

static double total(double *data, long count) {
  double sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (long i = 0; i < count; i++) sum += data[i]; // total
  return sum;
}

static void fill(Vector *vector) {
#pragma omp target teams distribute parallel for
  for (long i = 0; i < vector->count; i++) vector->data[i] = i; // stored
}

static void raw(double *block, long count) {
#pragma omp target is_device_ptr(block)
  memset(block, 0, count * sizeof *block); // raw
}

int main(int argc, char **argv) {
  double *a = both, *b = both + N;
  const long one = argc - 1;
  Vector vector = {N + 1, a};
#define CASE(name) if (!strcmp(argv[1], name))
  CASE("past") shifted(a, b, 1);
  CASE("before") shifted(b, a, -1);
  CASE("far") shifted(a, b, 1L << 32);
  CASE("unmapped") total(a, N);
  CASE("null") total(NULL, N);
  CASE("short") {
#pragma omp target data map(to : a[0:N - 3])
    total(a, N);
  }
  CASE("exited") {
#pragma omp target enter data map(to : a[0:N])
    total(a, N);
#pragma omp target exit data map(delete : a[0:N])
    puts("the first use passed");
    total(a, N);
  }
  CASE("stored") {
#pragma omp target data map(vector, vector.data[0:N], b[0:N])
    fill(&vector);
  }
  CASE("unattached") {
#pragma omp target data map(vector)
    fill(&vector);
  }
  CASE("allocated") raw(omp_target_alloc(N * sizeof(double) - 4, omp_get_default_device()), N);
  CASE("freed") {
    double *block = omp_target_alloc(N * sizeof *block, omp_get_default_device());
    omp_target_free(block, omp_get_default_device());
    raw(block, N);
  }
  CASE("variable") {
#pragma omp target nowait
    table[9 + one] = 1; // variable
#pragma omp taskwait
  }
  CASE("callee") {
#pragma omp target map(a[0:N], b[0:N])
    clear(b), clear(&a[N - 1 + one]);
  }
  CASE("search") {
#pragma omp target map(a[0:N])
    {
      long i = 0;
      while (a[i] != 7) i++; // search
      assert(i > N);
    }
  }
  CASE("team") {
#pragma omp target teams num_teams(2) map(a[0:N])
#pragma omp parallel num_threads(4)
    {
#pragma omp atomic
      a[N - 3 + omp_get_thread_num()] += 1; // team
#pragma omp barrier
#pragma omp critical
      a[0]++;
    }
  }
  puts("nothing was found");
}
