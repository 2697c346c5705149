// A wrong program that every CPU driver forgives: its kernel writes to memory that is not mapped.
#include "memory.h"

int main(void) {
  int *forgotten = malloc(sizeof *forgotten);
#pragma omp target
  *forgotten = 1;
}
