// A failed CHECK names its line, and makes `return failures` non-zero.
#include <omp.h>
#include <stdio.h>

static int failures;
#define CHECK(test) ((test) || (failures = 1, printf("%s:%d: %s\n", __FILE__, __LINE__, #test)))
