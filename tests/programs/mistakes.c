// Programs that must be stopped, or warned. Each case does one thing right first.
#include "check.h"

static int a[100];

static void start(void) {
  printf("started\n");
#pragma omp target enter data map(to : a[10 : 10])
}

static void overlap(void) {
  start();
#pragma omp target map(tofrom : a[15 : 10])
  a[15] = 1;
}

static void absent_in_region(void) {
  start();
#pragma omp target map(present, tofrom : a[50 : 10])
  a[50] = 1;
}

static void absent_in_update(void) {
  start();
#pragma omp target update from(present : a[15 : 10])
}

static void absent_in_exit(void) {
  start();
#pragma omp target exit data map(present, from : a[0 : 5])
}

static void bad_device(void) {
  start();
#pragma omp target device(7)
  a[10] = 1;
}

static void bad_device_in_routine(void) {
  start();
  omp_target_alloc(4, omp_invalid_device);
}

static void double_free(void) {
  start();
  void *block = omp_target_alloc(4, 0);
  omp_target_free(block, 0), omp_target_free(block, 0);
}

static void negative_length(void) {
  volatile int length = -2;
  start();
#pragma omp target enter data map(to : a[0 : length])
}

static void too_large(void) {
  volatile size_t length = (size_t)1 << 50;
  char *beyond = (char *)((uintptr_t)1 << 52);
  start();
#pragma omp target enter data map(alloc : beyond[0 : length])
}

static void in_many_threads(void) {
  start();
#pragma omp parallel num_threads(4)
  {
#pragma omp target update to(present : a[0 : 1])
  }
}

#include <pthread.h>
#include <unistd.h>

static void *wait_for_input(void *stream) { return (void *)(intptr_t)fgetc(stream); }

static void while_a_thread_reads(void) {
  int ends[2];
  pthread_t thread;
  CHECK(!pipe(ends) && !pthread_create(&thread, NULL, wait_for_input, fdopen(ends[0], "r")));
  usleep(100000);
  bad_device();
}

static void in_two_parts(void) {
  start();
#pragma omp target enter data map(to : a[50 : 10])
  for (int i = 0; i < 2; i++) {
#pragma omp target
    a[10] = 1;
  }
}

MAIN(CASE(overlap), CASE(absent_in_region), CASE(absent_in_update), CASE(absent_in_exit),
     CASE(bad_device), CASE(bad_device_in_routine), CASE(double_free), CASE(negative_length),
     CASE(too_large), CASE(in_many_threads), CASE(while_a_thread_reads), CASE(in_two_parts))
