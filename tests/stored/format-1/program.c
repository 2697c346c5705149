// The source of image.bin, whose kernels are named after these functions and lines. Do not edit it.
#include <omp.h>
#include <stdio.h>

#pragma omp begin declare target
int table[4] = {1, 2, 3, 4};
int *third = &table[2];
#pragma omp end declare target

enum { ROWS = 301, COLUMNS = 37, N = ROWS * COLUMNS };

static int cells[N];

static void flat(int rows, int columns) {
#pragma omp target teams distribute parallel for collapse(2) map(cells)
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < columns; column++) cells[row * columns + column] = row + table[column % 4];
}

static double across_teams(int n) {
  double sum = 0.5;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(to : cells)
  for (int i = 0; i < n; i++) sum += cells[i];
  return sum;
}

static long solo(int n) {
  long sum = 0;
#pragma omp target teams distribute reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += i;
  return sum;
}

// Format 1 has room for 256 threads a team, whatever the program asks for.
static void group(int limit) {
#pragma omp target teams num_teams(2) thread_limit(limit)
  {
    int shared[1024], sum = 0;
#pragma omp parallel reduction(+ : sum)
    {
      int self = omp_get_thread_num();
      shared[self] = self;
#pragma omp barrier
      sum += shared[omp_get_num_threads() - 1 - self];
    }
    if (omp_get_team_num() == 1) printf("%s %d %.1f\n", "group", sum, ++*third / 2.0);
  }
}

int main(int argc, char **argv) {
  flat(ROWS, COLUMNS);
  printf("sums %.1f %ld\n", across_teams(N), solo(10001));
  group(argc > 1 ? 1024 : 100);
#pragma omp target update from(table)
  printf("table %d\n", table[2]);
}
