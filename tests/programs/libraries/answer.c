// A library whose one kernel gives ANSWER. Its constructor offloads from a team of its own.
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

__attribute__((constructor)) static void opening(void) {
  CHECK(answer() == ANSWER);
#pragma omp parallel num_threads(2)
  CHECK(answer() == ANSWER);
}
