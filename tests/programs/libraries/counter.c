// A library with a device global, and another that every image defines.
#include "../check.h"

#pragma omp begin declare target
int count = START;
__attribute__((weak)) int everywhere = 100;
int next_count(void) { return ++count; }
#pragma omp end declare target
static int left_mapped = 1;

int counter_step(void) {
  int value;
#pragma omp target map(from : value)
  value = next_count(), everywhere++;
  return value;
}

// True only the first time after the library is loaded.
int counter_is_fresh(void) {
  int fresh = !PRESENT(&left_mapped);
#pragma omp target enter data map(to : left_mapped)
  return fresh;
}

__attribute__((constructor)) static void opening(void) { CHECK(counter_step() == START + 1); }
__attribute__((destructor)) static void closing(void) { CHECK(counter_step() > START + 1); }
