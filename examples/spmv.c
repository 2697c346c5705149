// A sparse matrix-vector product in compressed rows. Each row goes to a team, whose threads share
// its entries. On a GPU that team is a work-group; on a CPU it is one work-item.
//
//   ompzc cc -O2 spmv.c -o spmv && ./spmv [rows]
#include <stdio.h>
#include <stdlib.h>

static void multiply(int rows, const int *starts, const int *columns, const double *values,
                     const double *x, double *y) {
#pragma omp target teams distribute map(from : y[0:rows]) \
    map(to : starts[0:rows + 1], columns[0:starts[rows]], values[0:starts[rows]], x[0:rows])
  for (int row = 0; row < rows; row++) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int at = starts[row]; at < starts[row + 1]; at++) sum += values[at] * x[columns[at]];
    y[row] = sum;
  }
}

int main(int argc, char **argv) {
  enum { LONGEST_ROW = 64 };
  int rows = argc > 1 ? atoi(argv[1]) : 100000;
  if (rows < 1 || rows > 10000000) return fprintf(stderr, "usage: spmv [1 to 10000000]\n"), 2;
  int *starts = calloc(rows + 1, sizeof *starts), *columns = calloc(rows, LONGEST_ROW * sizeof *columns);
  double *values = calloc(rows, LONGEST_ROW * sizeof *values);
  double *x = calloc(rows, sizeof *x), *y = calloc(rows, sizeof *y);
  // Small whole numbers, so that the order of the sums makes no difference.
  for (int row = 0; row < rows; row++) {
    x[row] = row % 10;
    starts[row + 1] = starts[row] + rand() % LONGEST_ROW;
    for (int at = starts[row]; at < starts[row + 1]; at++) columns[at] = rand() % rows, values[at] = rand() % 7;
  }

  multiply(rows, starts, columns, values, x, y);

  int wrong = 0;
  for (int row = 0; row < rows; row++) {
    double sum = 0;
    for (int at = starts[row]; at < starts[row + 1]; at++) sum += values[at] * x[columns[at]];
    wrong += y[row] != sum;
  }
  printf("%d rows, %d entries, %d wrong\n", rows, starts[rows], wrong);
  free(starts), free(columns), free(values), free(x), free(y);
  return wrong != 0;
}
