// The two problems as target regions, written as in benchmarks/programs/kernels/openmp.c.
#include "problems.h"

int length = LENGTH, rows = ROWS;

static void dot(void) {
  double sum = 0;
  set_up();
#pragma omp target teams distribute parallel for reduction(+ : sum) map(to : b[0:LENGTH], c[0:LENGTH])
  for (int i = 0; i < length; i++) sum += b[i] * c[i];
  check_dot(sum);
}

static void spmv(void) {
  set_up();
#pragma omp target teams distribute map(from : y[0:ROWS]) \
    map(to : starts[0:ROWS + 1], columns[0:ENTRIES], values[0:ENTRIES], x[0:ROWS])
  for (int row = 0; row < rows; row++) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int at = starts[row]; at < starts[row + 1]; at++) sum += values[at] * x[columns[at]];
    y[row] = sum;
  }
  check_spmv();
}

MAIN(CASE(dot), CASE(spmv))
