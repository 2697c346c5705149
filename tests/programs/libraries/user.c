// Uses the device global and device function of the counter library. Built as a program or a library.
#include "../check.h"

#pragma omp begin declare target
extern int count;
__attribute__((weak)) int everywhere = 100;
int next_count(void);
#pragma omp end declare target
int counter_step(void);

int user_step(void) {
  int direct, called, shared, before = counter_step();
#pragma omp target map(from : direct, called, shared)
  direct = count, called = next_count(), shared = everywhere += 1000;
  CHECK(direct == before && called == before + 1 && counter_step() == before + 2);
#pragma omp target update from(everywhere)
  CHECK(everywhere == shared + 1 && count < before);
  return before;
}

int main(void) { CHECK(user_step() == 12 && everywhere == 1103); }
