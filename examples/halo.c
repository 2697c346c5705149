// Each MPI rank smooths its own stretch of a ring, and swaps the end points with its neighbours. Under
// zero-copy the updates around the exchange cost nothing: MPI reads and writes the device's own buffer.
//
//   OMPI_CC="ompzc cc" mpicc -O2 -g halo.c -o halo && mpirun -n 2 ./halo
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { POINTS = 1000, STEPS = 20 };

static long initial(int point) { return point * 7919L % 101; }
static long smooth(long left, long middle, long right) { return (left + 2 * middle + right) % 1000003; }

static void exchange(long *u, int left, int right) {
#pragma omp target update from(u[1 : 1])
#pragma omp target update from(u[POINTS : 1])
  MPI_Sendrecv(u + 1, 1, MPI_LONG, left, 0, u + POINTS + 1, 1, MPI_LONG, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(u + POINTS, 1, MPI_LONG, right, 1, u, 1, MPI_LONG, left, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#pragma omp target update to(u[0 : 1])
#pragma omp target update to(u[POINTS + 1 : 1])
}

static void step(long *next, const long *u) {
#pragma omp target teams distribute parallel for
  for (int i = 1; i <= POINTS; i++) next[i] = smooth(u[i - 1], u[i], u[i + 1]);
}

// What a point holds at the end, from the points within reach of it.
static long expected(int point, int ring) {
  long near[2 * STEPS + 1];
  for (int i = 0; i <= 2 * STEPS; i++) near[i] = initial((point - STEPS + i + ring) % ring);
  for (int width = 2 * STEPS; width > 0; width -= 2)
    for (int i = 0; i + 2 <= width; i++) near[i] = smooth(near[i], near[i + 1], near[i + 2]);
  return near[0];
}

int main(int argc, char **argv) {
  int rank, ranks, wrong = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
  long *u = calloc(POINTS + 2, sizeof *u), *v = calloc(POINTS + 2, sizeof *v);
  for (int i = 0; i < POINTS; i++) u[i + 1] = initial(rank * POINTS + i);

#pragma omp target data map(tofrom : u[0 : POINTS + 2]) map(alloc : v[0 : POINTS + 2])
  for (int pair = 0; pair < STEPS / 2; pair++) {
    exchange(u, left, right), step(v, u);
    exchange(v, left, right), step(u, v);
  }

  for (int i = 0; i < POINTS; i++) wrong += u[i + 1] != expected(rank * POINTS + i, ranks * POINTS);
  printf("rank %d on device %d: %d wrong points\n", rank, omp_get_default_device(), wrong);
  free(u), free(v);
  MPI_Finalize();
  return wrong != 0;
}
