// The benchmark's dot product and sparse product, small enough for a simulator. With one compute unit,
// a team has as much of the dot product as it would of 2^23 elements on an H100.
#include "../check.h"

enum { LENGTH = 1 << 16, ROWS = 128, ROW_LENGTH = 32, ENTRIES = ROWS * ROW_LENGTH };

static double *b, *c, *values, *x, *y;
static int *starts, *columns;

#define ALLOCATE(name, count) name = calloc(count, sizeof *name)

static void set_up(void) {
  ALLOCATE(b, LENGTH), ALLOCATE(c, LENGTH);
  ALLOCATE(starts, ROWS + 1), ALLOCATE(columns, ENTRIES), ALLOCATE(values, ENTRIES), ALLOCATE(x, ROWS), ALLOCATE(y, ROWS);
  for (int i = 0; i < LENGTH; i++) b[i] = i % 8, c[i] = 2;
  for (int row = 0; row < ROWS; row++) {
    x[row] = 2, starts[row + 1] = starts[row] + ROW_LENGTH - row * 7 % (ROW_LENGTH / 2);
    for (int at = starts[row]; at < starts[row + 1]; at++) columns[at] = at * 5 % ROWS, values[at] = 3;
  }
}

static void check_dot(double sum) { CHECK(sum == 7.0 * LENGTH); }

static void check_spmv(void) {
  for (int row = 0; row < ROWS; row++) CHECK(y[row] == 6 * (starts[row + 1] - starts[row]));
}
