// Under --shared-heap large blocks are shared and small ones copied. Pointers lead both ways.
#include "memory.h"

enum { MANY = 1 << 16, FEW = 8 };
struct small { int *values; };
struct large { int *values; int padding[MANY]; };

int main(void) {
  int *many = calloc(MANY, sizeof *many), *few = calloc(FEW, sizeof *few), *more = calloc(MANY, sizeof *more);
  struct small *small = malloc(sizeof *small);
  struct large *to_few = malloc(sizeof *to_few), *to_more = malloc(sizeof *to_more);
  small->values = many, to_few->values = few, to_more->values = more;

#pragma omp target enter data map(to : small[0:1], to_few[0:1], to_more[0:1])
#pragma omp target enter data map(to : small->values[0:MANY], to_few->values[0:FEW], to_more->values[0:MANY])
  CHECK(small->values == many && to_few->values == few && to_more->values == more);
#pragma omp target
  {
    small->values[MANY - 1] = 1;
    to_few->values[FEW - 1] = 2;
    to_more->values[MANY - 1] = 3;
  }
  CHECK(small->values == many && to_few->values == few && to_more->values == more);
#pragma omp target exit data map(from : small->values[0:MANY], to_few->values[0:FEW], to_more->values[0:MANY])
#pragma omp target exit data map(from : small[0:1], to_few[0:1], to_more[0:1])
  CHECK(small->values == many && to_few->values == few && to_more->values == more);
  CHECK(many[MANY - 1] == 1 && few[FEW - 1] == 2 && more[MANY - 1] == 3);
}
