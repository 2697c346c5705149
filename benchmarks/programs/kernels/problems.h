// Six problems: their data, their checks and the timing. openmp.c and opencl.c each solve them all.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LENGTH = 1 << 23, SIDE = 3000, ROWS = 1 << 18, ROW_LENGTH = 32, SAMPLES = 1 << 22, BINS = 4096, BODIES = 4096 };
enum { ENTRIES = ROWS * ROW_LENGTH };

static double *a, *b, *c, *grid, *smoothed, *values, *x, *y, dot;
static int *starts, *columns, *samples, *bins;
static float *bodies, *pulls; // x, y, z and mass, then x, y and z, each BODIES long

// Staggered, so that arrays which are walked together do not compete for cache sets.
static void *array(size_t count, size_t each) {
  static size_t stagger;
  size_t bytes = (count * each + 2 * 4096) / 4096 * 4096;
  return (char *)memset(aligned_alloc(4096, bytes), 0, bytes) + (stagger += 3 * 128) % 4096;
}
#define ALLOCATE(name, count) name = array(count, sizeof *name)

static void set_up(void) {
  ALLOCATE(a, LENGTH), ALLOCATE(b, LENGTH), ALLOCATE(c, LENGTH);
  ALLOCATE(grid, SIDE * SIDE), ALLOCATE(smoothed, SIDE * SIDE);
  ALLOCATE(starts, ROWS + 1), ALLOCATE(columns, ENTRIES), ALLOCATE(values, ENTRIES), ALLOCATE(x, ROWS), ALLOCATE(y, ROWS);
  ALLOCATE(samples, SAMPLES), ALLOCATE(bins, BINS), ALLOCATE(bodies, 4 * BODIES), ALLOCATE(pulls, 3 * BODIES);
  for (int i = 0; i < LENGTH; i++) b[i] = i % 8, c[i] = 2;
  for (int i = 0; i < SIDE * SIDE; i++) grid[i] = i;
  unsigned random = 1;
#define RANDOM(limit) ((random = random * 1664525 + 1013904223) / 256 % (limit))
  for (int row = 0; row < ROWS; row++) {
    x[row] = 2, starts[row + 1] = starts[row] + ROW_LENGTH - RANDOM(ROW_LENGTH / 2);
    for (int at = starts[row]; at < starts[row + 1]; at++) columns[at] = (row + RANDOM(2048)) % ROWS, values[at] = 3;
  }
  for (int i = 0; i < SAMPLES; i++) samples[i] = RANDOM(BINS);
  for (int i = 0; i < 4 * BODIES; i++) bodies[i] = RANDOM(1000) / 1000.0f;
}

// Each check also clears the result, so that the next contender must make its own.
static int check_triad(void) {
  int right = 1;
  for (int i = 0; i < LENGTH; i += 61) right &= a[i] == b[i] + 6, a[i] = 0;
  return right;
}

static int check_dot(void) {
  int right = dot == 7.0 * LENGTH;
  return dot = 0, right;
}

static int check_stencil(void) {
  int right = 1;
  for (int row = 0; row < SIDE; row += row < 2 || row > SIDE - 40 ? 1 : 37)
    for (int column = 0; column < SIDE; column++) {
      int at = row * SIDE + column, inside = row % (SIDE - 1) && column % (SIDE - 1);
      right &= smoothed[at] == (inside ? at : 0), smoothed[at] = 0;
    }
  return right;
}

static int check_spmv(void) {
  int right = 1;
  for (int row = 0; row < ROWS; row++) right &= y[row] == 6 * (starts[row + 1] - starts[row]), y[row] = 0;
  return right;
}

static int check_histogram(void) {
  long total = 0;
  for (int bin = 0; bin < BINS; bin++) total += bins[bin], bins[bin] = 0;
  return total && total % SAMPLES == 0;
}

static int check_nbody(void) {
  const float *px = bodies, *py = px + BODIES, *pz = py + BODIES, *mass = pz + BODIES;
  int right = 1;
  for (int i = 0; i < BODIES; i += 195) {
    double sum = 0;
    for (int j = 0; j < BODIES; j++) {
      double dx = px[j] - px[i], dy = py[j] - py[i], dz = pz[j] - pz[i];
      sum += (dx + dy + dz) * mass[j] / pow(dx * dx + dy * dy + dz * dz + 0.01, 1.5);
    }
    right &= fabs(pulls[i] + pulls[BODIES + i] + pulls[2 * BODIES + i] - sum) < 0.1;
  }
  return memset(pulls, 0, 3 * BODIES * sizeof *pulls), right;
}

// The cost of a launch is timed over this many, each of which adds one to the first few bins.
enum { LAUNCHES = 1000, LAUNCH_WIDTH = 16 };

static int check_launch(void) {
  int right = bins[LAUNCH_WIDTH - 1] > 0 && bins[LAUNCH_WIDTH - 1] % LAUNCHES == 0;
  return memset(bins, 0, BINS * sizeof *bins), right;
}

// With no problem named, all six are wanted.
static int is_wanted(const char *name, const char *problem) {
  return problem ? !strncmp(name, problem, strlen(problem)) : strncmp(name, "launch", 6);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

// Prints the least time of several runs, after one that builds the kernel. `fetch` brings the
// result to the host.
static void measure(const char *name, void (*run)(void), void (*fetch)(void), int (*check)(void)) {
  double least = INFINITY;
  run();
  for (int pass = 0; pass < 5; pass++) {
    double start = now();
    run();
    least = fmin(least, now() - start);
  }
  fetch();
  if (!check()) fprintf(stderr, "%s gave a wrong answer\n", name), exit(1);
  printf("%s %.9f\n", name, least);
}
