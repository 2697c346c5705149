// Sixteen threads mix all kinds of operation, on their own data and on data that they share. They are
// replaced by new ones ten times, and the process's usage is printed after the third and the last.
// Usage: soak OPERATIONS
#include "usage.h"
#include <pthread.h>

enum { THREADS = 16, GENERATIONS = 10, LENGTH = 8192 };

#pragma omp declare target
long tallies[THREADS];
#pragma omp end declare target

static long operations_each, common[LENGTH], expected_common[THREADS], expected_tallies[THREADS];

struct vector { int length; long *data; };

// Returns how many runtime calls it made.
static int operate(int me, unsigned choice, long *own) {
  int length = 1 + (choice >> 8) % ((choice >> 4) % 16 ? 64 : LENGTH);
  long before = own[length - 1], back = 0;
  switch (choice % 16) {
  case 0:
#pragma omp target map(tofrom : common)
    common[me * 8]++;
    expected_common[me]++;
    return 1;
  case 1: case 2: case 3:
#pragma omp target map(tofrom : own[0 : length])
    own[length - 1]++;
    CHECK(own[length - 1] == before + 1);
    return 1;
  case 4: case 5: {
    struct vector v = {length, own};
#pragma omp target map(to : v) map(tofrom : v.data[0 : length])
    v.data[v.length - 1]++, tallies[me]++;
    CHECK(own[length - 1] == before + 1 && v.data == own);
    expected_tallies[me]++;
    return 1;
  }
  case 6: case 7: {
#pragma omp target update from(tallies[me : 1])
    CHECK(tallies[me] == expected_tallies[me]);
    return 1;
  }
  case 8: case 9: {
    long *block = omp_target_alloc(length * sizeof *block, DEVICE);
    omp_target_memcpy(block, &before, sizeof before, 0, 0, DEVICE, HOST);
    omp_target_memcpy(&back, block, sizeof back, 0, 0, HOST, DEVICE);
    omp_target_free(block, DEVICE);
    CHECK(back == before);
    return 4;
  }
  default: {
#pragma omp target enter data map(to : own[0 : length])
    CHECK(PRESENT(own + length - 1));
#pragma omp target exit data map(from : own[0 : length])
    CHECK(!PRESENT(own) && own[length - 1] == before);
    return 4;
  }
  }
}

static void *work(void *argument) {
  int me = (intptr_t)argument;
  long own[LENGTH] = {0};
  unsigned seed = me + expected_tallies[me];
  for (long done = 0; done < operations_each;) done += operate(me, rand_r(&seed), own);
  return NULL;
}

int main(int argc, char **argv) {
  CHECK(argc == 2 && omp_get_num_devices() > 0);
  operations_each = atol(argv[1]) / THREADS / GENERATIONS;
  for (int generation = 1; generation <= GENERATIONS; generation++) {
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, work, (void *)i));
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    if (generation == 3 || generation == GENERATIONS) report_usage();
  }
  for (int i = 0; i < THREADS; i++) CHECK(common[i * 8] == expected_common[i]);
  CHECK(!PRESENT(common));
}
