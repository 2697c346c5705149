// The kernels that submissions.c launches itself.
#include <assert.h>
#include <stdio.h>

void add(long *sum, long step) {
#pragma omp target is_device_ptr(sum)
  *sum = *sum * 3 + step;
}

void say(long number) {
#pragma omp target
  {
    printf("said %ld\n", number);
    assert(number != 13);
  }
}

int main(void) {}
