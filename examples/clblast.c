// Finds a matrix's largest eigenvalue by power iteration. CLBlast multiplies and OpenMP normalises,
// both on the same device memory.
//
//     ompzc cc -O2 clblast.c -o clblast -lclblast -lOpenCL -lm && ./clblast 1000
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <math.h>
#include <omp.h>
#include <ompzc.h>
#include <stdio.h>
#include <stdlib.h>

static ompzc_opencl_buffer buffer_of(const float *mapped, size_t count) {
  ompzc_opencl_buffer found = ompzc_get_opencl_buffer(mapped, count * sizeof(float), omp_get_default_device());
  if (found.error) {
    fprintf(stderr, "no OpenCL buffer: %s\n", found.error);
    exit(1);
  }
  return found;
}

// CLBlast counts its offsets in elements.
static size_t first(ompzc_opencl_buffer of) { return of.offset / sizeof(float); }

int main(int argc, char **argv) {
  size_t n = argc > 1 ? strtoul(argv[1], NULL, 10) : 1000;
  float *a = malloc(n * n * sizeof *a), *x = malloc(n * sizeof *x), *y = malloc(n * sizeof *y);
  if (n == 0 || !a || !x || !y) return fprintf(stderr, "usage: %s [ROWS]\n", argv[0]), 1;
  // The identity plus a matrix of ones, whose largest eigenvalue is n + 1.
  for (size_t i = 0; i < n * n; i++) a[i] = 1 + (i / n == i % n);
  for (size_t i = 0; i < n; i++) x[i] = i == 0, y[i] = 0;

  omp_interop_t interop = omp_interop_none;
#pragma omp interop init(targetsync : interop)
  cl_command_queue queue = omp_get_interop_ptr(interop, omp_ipr_targetsync, NULL);
  double norm = 0;
#pragma omp target data map(to : a[:n * n], x[:n], y[:n])
  {
    ompzc_opencl_buffer on_a = buffer_of(a, n * n), on_x = buffer_of(x, n), on_y = buffer_of(y, n);
    for (int step = 0; step < 20; step++) {
      CLBlastStatusCode status =
          CLBlastSgemv(CLBlastLayoutRowMajor, CLBlastTransposeNo, n, n, 1, on_a.buffer, first(on_a), n,
                       on_x.buffer, first(on_x), 1, 0, on_y.buffer, first(on_y), 1, &queue, NULL);
      if (status != CLBlastSuccess) {
        fprintf(stderr, "CLBlastSgemv failed with %d\n", status);
        exit(1);
      }
      // Waits for the queue.
#pragma omp interop use(interop)

      double squares = 0;
#pragma omp target teams distribute parallel for reduction(+ : squares)
      for (size_t i = 0; i < n; i++) squares += y[i] * y[i];
      norm = sqrt(squares);
#pragma omp target teams distribute parallel for
      for (size_t i = 0; i < n; i++) x[i] = y[i] / norm;
    }
    clReleaseMemObject(on_a.buffer);
    clReleaseMemObject(on_x.buffer);
    clReleaseMemObject(on_y.buffer);
  }
#pragma omp interop destroy(interop)

  printf("largest eigenvalue %.2f, expected %zu\n", norm, n + 1);
  free(a), free(x), free(y);
  return !(fabs(norm / (n + 1) - 1) < 1e-3);
}
