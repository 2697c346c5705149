// Loops that find their arrays through a struct, among a thousand other mappings, and one that is
// all launch. These are the hardest cases for --check-bounds.
#include "least_time.h"
#include <stdlib.h>

enum { LENGTH = 1 << 22, ROWS = 1000, WIDTH = LENGTH / ROWS, LAUNCHES = 1000 };

typedef struct { int length; double *a, *b, *c; } Fields;

static void members(Fields *fields) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < fields->length; i++) fields->a[i] = fields->b[i] + 3 * fields->c[i];
}

static void rows(double **row) {
#pragma omp target teams distribute parallel for collapse(2)
  for (int y = 1; y < ROWS - 1; y++)
    for (int x = 0; x < WIDTH; x++) row[y][x] += 1;
}

static void launches(double *a) {
  for (int round = 0; round < LAUNCHES; round++) {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 64; i++) a[i] += 1;
  }
}

static double *zeros(int count) { return calloc(count, sizeof(double)); }

int main(void) {
  Fields fields = {LENGTH, zeros(LENGTH), zeros(LENGTH), zeros(LENGTH)};
  double **row = malloc(ROWS * sizeof *row);
#pragma omp target enter data map(to : fields, fields.a[0:LENGTH], fields.b[0:LENGTH], fields.c[0:LENGTH], row[0:ROWS])
  for (int y = 0; y < ROWS; y++) {
    row[y] = zeros(WIDTH);
#pragma omp target enter data map(to : row[y][0:WIDTH])
  }
  PRINT_LEAST_TIME("members", 5, members(&fields));
  PRINT_LEAST_TIME("rows", 5, rows(row));
  PRINT_LEAST_TIME("launches", 5, launches(fields.a));
}
