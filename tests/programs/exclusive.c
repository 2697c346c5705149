// A patched pointer makes only the kernels that can reach it run alone. For zero-copy, as an opencl image.
#include "check.h"
#include <pthread.h>
#include <unistd.h>

#pragma omp declare target
int on_device[4];
#pragma omp end declare target

static volatile int flags[2];

static void *wait_in_a_kernel(void *unused) {
#pragma omp target map(tofrom : flags)
  for (flags[0] = 1; !flags[1];) {}
  return unused;
}

int main(void) {
  alarm(120);
  struct view { int *data; } view = {on_device};
  // A kernel has seen the struct, so it can no longer move.
#pragma omp target enter data map(to : view)
#pragma omp target
  {}
#pragma omp target enter data map(to : view.data[0 : 4])
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, wait_in_a_kernel, NULL));
  while (!flags[0]) usleep(1000);

  // One follows the pointer, and one only reads it.
  int *seen = NULL;
#pragma omp target map(alloc : view)
  view.data[2] = 7;
#pragma omp target map(alloc : view) map(from : seen)
  seen = view.data;
  flags[1] = 1;
  pthread_join(thread, NULL);
  CHECK(view.data == on_device && on_device[2] == 0 && seen == omp_get_mapped_ptr(on_device, DEVICE));
#pragma omp target update from(on_device)
  CHECK(on_device[2] == 7);
}
