// The runtime works before the program's image is registered, and after it is unregistered.
#include "check.h"

#pragma omp declare target
int steps;
#pragma omp end declare target

static void step(const char *when) {
  int value;
#pragma omp target map(from : value)
  value = ++steps;
  printf("%d %s\n", value, when);
}

static int *early;

#pragma clang diagnostic ignored "-Wprio-ctor-dtor"
__attribute__((constructor(1))) static void before_registration() {
  int value = 5;
  early = (int *)omp_target_alloc(sizeof value, 0);
  CHECK(omp_get_num_devices() == 1 && !omp_target_is_present(&value, 0));
  CHECK(!omp_target_memcpy(early, &value, sizeof value, 0, 0, 0, HOST));
}

static struct Object {
  Object() { step("constructor"); }
  ~Object() { step("destructor"); }
} object;

__attribute__((destructor)) static void after_unregistration() {
  step("destructor function");
  omp_target_free(early, 0);
}

int main() {
  int *pointer = early, value = 0;
#pragma omp target is_device_ptr(pointer) map(from : value)
  value = *pointer;
  CHECK(value == 5);
  atexit([] { step("exit handler"); });
  step("main");
}
