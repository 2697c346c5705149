// Loop patterns of real applications. Prints the least seconds of each.
// With HOST_ONLY they are plain parallel loops. Build both with -O3 -ffast-math -march=native.
#include "least_time.h"
#include <math.h>
#include <stdlib.h>

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#ifdef HOST_ONLY
#define ROWS(...) PRAGMA(omp parallel for __VA_ARGS__)
#define GRID(...) PRAGMA(omp parallel for __VA_ARGS__)
#else
#define ROWS(...) PRAGMA(omp target teams distribute parallel for __VA_ARGS__)
#define GRID(...) PRAGMA(omp target teams distribute parallel for simd collapse(2) __VA_ARGS__)
#endif

enum { LANES = 16, GROUPS = 256, POINTS = 20000 };

typedef struct { float x, y, z, w; } Point;

// As in molecular docking: each iteration keeps several sums, and the innermost loop runs over them.
static void inner_simd(const Point *points, float *out) {
  ROWS()
  for (int g = 0; g < GROUPS; g++) {
    float x[LANES], y[LANES], z[LANES], sum[LANES];
    for (int l = 0; l < LANES; l++) x[l] = g + l, y[l] = g - l, z[l] = g * l, sum[l] = 0;
    for (int j = 0; j < POINTS; j++) {
      Point q = points[j];
#pragma omp simd
      for (int l = 0; l < LANES; l++) {
        float a = x[l] - q.x, b = y[l] - q.y, c = z[l] - q.z, d = sqrtf(a * a + b * b + c * c);
        sum[l] += d < 20 ? 2 * d : q.w - d;
      }
    }
    for (int l = 0; l < LANES; l++) out[g * LANES + l] = sum[l];
  }
}

static void stencil(int n, const double *in, double *out) {
  GRID()
  for (int y = 2; y < n - 2; y++)
    for (int x = 2; x < n - 2; x++) {
      int at = y * n + x;
      out[at] = 4 * in[at] - in[at - 1] - in[at + 1] - in[at - n] - in[at + n];
    }
}

static double stencil_dot(int n, const double *in, double *out) {
  double sum = 0;
  GRID(reduction(+ : sum))
  for (int y = 2; y < n - 2; y++)
    for (int x = 2; x < n - 2; x++) {
      int at = y * n + x;
      out[at] = 4 * in[at] - in[at - 1] - in[at + 1] - in[at - n] - in[at + n];
      sum += out[at] * in[at];
    }
  return sum;
}

int main(int argc, char **argv) {
  // Odd, and unknown to the compiler.
  int n = 706 + argc;
  Point *points = malloc(POINTS * sizeof *points);
  float *energies = malloc(GROUPS * LANES * sizeof *energies);
  double *in = malloc(n * n * sizeof *in), *out = calloc(n * n, sizeof *out), dot = 0, expected = 0;
  for (int j = 0; j < POINTS; j++) points[j] = (Point){j % 97, j % 89, j % 83, 1};
  for (int i = 0; i < n * n; i++) in[i] = i % 11;
#pragma omp target data map(to : points[0:POINTS], in[0:n * n]) map(energies[0:GROUPS * LANES], out[0:n * n])
  {
    PRINT_LEAST_TIME("inner_simd", 4, inner_simd(points, energies));
    PRINT_LEAST_TIME("stencil", 100, stencil(n, in, out));
    PRINT_LEAST_TIME("stencil_dot", 100, dot = stencil_dot(n, in, out));
  }
  for (int i = 0; i < n * n; i++) expected += out[i] * in[i];
  return dot != expected || dot == 0 || fabs(energies[5] / -1.68583e6 - 1) > 1e-3;
}
