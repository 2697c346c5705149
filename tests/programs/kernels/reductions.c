// Reductions across threads and teams: scalars, arrays, complex numbers and declared operators.
#include "check.h"
#include <complex.h>

typedef struct { float value; short index; } Peak;
#pragma omp declare reduction(peak : Peak : omp_out = omp_in.value > omp_out.value ? omp_in : omp_out) \
    initializer(omp_priv = (Peak){-1, -1})

enum { N = 300 };

static void many_at_once(int teams, int threads) {
  double sum = 0.5;
  char all = 1;
  unsigned short bits = 0;
  long bins[40] = {5};
  double complex turn = 1;
  Peak peak = {-1, -1};
#pragma omp target teams distribute parallel for num_teams(teams) num_threads(threads) \
    reduction(+ : sum, bins[0:33]) reduction(&& : all) reduction(^ : bits) reduction(* : turn) reduction(peak : peak)
  for (int i = 0; i < N; i++) {
    sum += i, bins[i % 33]++, all = all && i < N, bits ^= i * 77, turn *= i % 100 ? 1 : I;
    if (i * 7 % N > peak.value) peak = (Peak){i * 7 % N, i};
  }
  unsigned short expected_bits = 0;
  for (int i = 0; i < N; i++) expected_bits ^= i * 77;
  CHECK(sum == 0.5 + N * (N - 1) / 2 && all && bits == expected_bits && turn == -I);
  CHECK(bins[0] == 15 && bins[32] == 9 && bins[33] == 0 && peak.value == N - 1 && peak.index == 257);
}

static void dot(int n) {
  float values[N], sum = 0;
  int most = -1;
  for (int i = 0; i < N; i++) values[i] = i % 9;
#pragma omp target teams distribute parallel for reduction(+ : sum) reduction(max : most)
  for (int i = 0; i < n; i++) sum += values[i] * values[i], most = i > most ? i : most;
  for (int i = 0; i < n; i++) sum -= values[i] * values[i];
  CHECK(sum == 0 && most == n - 1);
}

static void inner_reduction(int rows) {
  int sums[9];
#pragma omp target teams distribute map(from : sums)
  for (int row = 0; row < rows; row++) {
    int sum = row;
#pragma omp parallel for reduction(+ : sum)
    for (int j = 0; j < 37 * row; j++) sum += j;
    sums[row] = sum;
  }
  for (int row = 0; row < rows; row++) CHECK(sums[row] == row + 37 * row * (37 * row - 1) / 2);
}

int main(void) {
  many_at_once(1, 5);
  many_at_once(19, 5);
  many_at_once(258, 1);
  dot(N);
  dot(0);
  inner_reduction(9);
}
