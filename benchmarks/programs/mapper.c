// The cost, in nanoseconds for each element, of mapping an array of structs through a user mapper.
// Usage: mapper ELEMENTS
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct { int length; int *data; } row;
#pragma omp declare mapper(row r) map(r, r.data[0 : r.length])

int main(int argc, char **argv) {
  long count = argc > 1 ? atol(argv[1]) : 100000, rounds = 1 + 1000000 / count;
  row *rows = malloc(count * sizeof *rows);
  for (long i = 0; i < count; i++) rows[i] = (row){4, calloc(4, sizeof(int))};
  double start = 0;
  for (long round = 0; round <= rounds; round++) {
    if (round == 1) start = omp_get_wtime();
#pragma omp target map(tofrom : rows[0 : count])
    rows[count - 1].data[3]++;
  }
  printf("map_and_unmap %.1f\n", (omp_get_wtime() - start) * 1e9 / (rounds * count));
  return rows[count - 1].data[3] != rounds + 1;
}
