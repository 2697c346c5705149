// The six problems as ordinary target regions. With HOST_ONLY they are plain parallel loops.
// Usage: openmp [PROBLEM]
#include "problems.h"

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#ifdef HOST_ONLY
#define LOOP(...) PRAGMA(omp parallel for __VA_ARGS__)
#define ROW_LOOP PRAGMA(omp parallel for)
#define WITHIN_ROW(...) PRAGMA(omp simd __VA_ARGS__)
#else
#define LOOP(...) PRAGMA(omp target teams distribute parallel for __VA_ARGS__)
#define ROW_LOOP PRAGMA(omp target teams distribute)
#define WITHIN_ROW(...) PRAGMA(omp parallel for __VA_ARGS__)
#endif

// Sizes are variables, as they are in the OpenCL kernels.
int length = LENGTH, side = SIDE, rows = ROWS, sample_count = SAMPLES, body_count = BODIES;

static void triad(void) {
  LOOP()
  for (int i = 0; i < length; i++) a[i] = b[i] + 3 * c[i];
}

static void dot_product(void) {
  double sum = 0;
  LOOP(reduction(+ : sum))
  for (int i = 0; i < length; i++) sum += b[i] * c[i];
  dot = sum;
}

static void stencil(void) {
  LOOP(collapse(2))
  for (int row = 1; row < side - 1; row++)
    for (int column = 1; column < side - 1; column++) {
      int at = row * side + column;
      smoothed[at] = (grid[at - side] + grid[at - 1] + grid[at + 1] + grid[at + side]) * 0.25;
    }
}

static void spmv(void) {
  ROW_LOOP
  for (int row = 0; row < rows; row++) {
    double sum = 0;
    WITHIN_ROW(reduction(+ : sum))
    for (int at = starts[row]; at < starts[row + 1]; at++) sum += values[at] * x[columns[at]];
    y[row] = sum;
  }
}

static void histogram(void) {
  LOOP()
  for (int i = 0; i < sample_count; i++) {
#pragma omp atomic
    bins[samples[i]]++;
  }
}

static void nbody(void) {
  LOOP()
  for (int i = 0; i < body_count; i++) {
    const float *px = bodies, *py = px + body_count, *pz = py + body_count, *mass = pz + body_count;
    float sx = 0, sy = 0, sz = 0;
#pragma omp simd reduction(+ : sx, sy, sz)
    for (int j = 0; j < body_count; j++) {
      float dx = px[j] - px[i], dy = py[j] - py[i], dz = pz[j] - pz[i];
      float squared = dx * dx + dy * dy + dz * dz + 0.01f, pull = mass[j] / (squared * sqrtf(squared));
      sx += dx * pull, sy += dy * pull, sz += dz * pull;
    }
    pulls[i] = sx, pulls[body_count + i] = sy, pulls[2 * body_count + i] = sz;
  }
}

static void launch(void) {
  for (int round = 0; round < LAUNCHES; round++) {
    LOOP()
    for (int i = 0; i < LAUNCH_WIDTH; i++) bins[i]++;
  }
}

static void fetch(void) {
#pragma omp target update from(a[0:LENGTH], smoothed[0:SIDE * SIDE], y[0:ROWS], bins[0:BINS], pulls[0:3 * BODIES])
}

int main(int argc, char **argv) {
  set_up();
#pragma omp target enter data map(to : a[0:LENGTH], b[0:LENGTH], c[0:LENGTH], grid[0:SIDE * SIDE], \
    smoothed[0:SIDE * SIDE], starts[0:ROWS + 1], columns[0:ENTRIES], values[0:ENTRIES], x[0:ROWS], \
    y[0:ROWS], samples[0:SAMPLES], bins[0:BINS], bodies[0:4 * BODIES], pulls[0:3 * BODIES])
#define MEASURE(name, run) if (is_wanted(#name, argv[1])) measure(#name, run, fetch, check_##name)
  MEASURE(triad, triad);
  MEASURE(dot, dot_product);
  MEASURE(stencil, stencil);
  MEASURE(spmv, spmv);
  MEASURE(histogram, histogram);
  MEASURE(nbody, nbody);
  MEASURE(launch, launch);
}
