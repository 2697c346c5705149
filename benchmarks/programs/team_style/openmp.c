// The two kernels as programs ported from CUDA write them: `teams` around one `parallel`.
#include "problems.h"

static void tiles(float *a, float *b, float *c, int n) {
#pragma omp target teams num_teams(n / TILE * (n / TILE)) thread_limit(THREADS) \
    map(to : a[0:n * n], b[0:n * n]) map(from : c[0:n * n])
  {
    float left[TILE][TILE], right[TILE][TILE];
#pragma omp parallel
    {
      int x = omp_get_thread_num() % TILE, y = omp_get_thread_num() / TILE, team = omp_get_team_num();
      int row = team / (n / TILE) * TILE + y, column = team % (n / TILE) * TILE + x;
      float sum = 0;
      for (int start = 0; start < n; start += TILE) {
        left[y][x] = a[row * n + start + x], right[y][x] = b[(start + y) * n + column];
#pragma omp barrier
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
#pragma omp barrier
      }
      c[row * n + column] = sum;
    }
  }
}

static void tree(float *a, float *b, float *c, int n) {
#pragma omp target teams num_teams(TREES) thread_limit(THREADS) map(to : a[0:LENGTH]) map(from : c[0:TREES])
  {
    float sums[THREADS];
#pragma omp parallel
    {
      int self = omp_get_thread_num();
      sums[self] = a[omp_get_team_num() * THREADS + self];
#pragma omp barrier
      for (int apart = THREADS / 2; apart; apart /= 2) {
        if (self < apart) sums[self] += sums[self + apart];
#pragma omp barrier
      }
      if (self == 0) c[omp_get_team_num()] = sums[0];
    }
  }
}
