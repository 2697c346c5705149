// A library whose one kernel gives ANSWER. Unless it is QUIET, its constructor offloads from a team.
#include "../check.h"
#include <unistd.h>

#pragma omp begin declare target
__attribute__((weak)) int total;
#pragma omp end declare target

int answer(void) {
  int value;
#pragma omp target map(from : value)
  value = ANSWER;
  return value;
}

void add_slowly(void) {
#pragma omp target
  {
#pragma omp atomic
    total++;
    usleep(100000);
  }
}

#ifndef QUIET
__attribute__((constructor)) static void opening(void) {
  CHECK(answer() == ANSWER);
  // The other thread, which cannot have the dynamic linker's lock, needs the first runner.
#pragma omp parallel num_threads(2)
#pragma omp masked filter(1)
  CHECK(answer() == ANSWER);
}
#endif
