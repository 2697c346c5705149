// The atomics that some GPUs have instructions for and OpenCL 1.2 has no functions for.
#include "../check.h"

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define LOWER(x, value) PRAGMA(omp atomic compare) x = x > value ? value : x
#define RAISE(x, value) PRAGMA(omp atomic compare) x = x < value ? value : x

enum { N = 300, THREADS = 16 };

static void float_adds(void) {
  float single = 1;
  double real = 1, before[N];
#pragma omp target teams distribute parallel for map(single, real) map(from : before)
  for (int i = 0; i < N; i++) {
#pragma omp atomic
    single += 0.25f;
#pragma omp atomic capture
    { before[i] = real; real += 2; }
  }
  CHECK(single == 1 + N / 4 && real == 1 + 2 * N);
  int seen[N] = {0};
  for (int i = 0; i < N; i++) CHECK(!seen[(int)before[i] / 2]++);
}

// The values have both signs, since signed, unsigned and floating-point orders differ just there.
static void extremes(void) {
  struct { short half; int word; unsigned natural; long wide; unsigned long size; float single; double real; }
      least = {5, 5, 5, 5, 5, 5, 5}, most = least;
#pragma omp target teams distribute parallel for map(least, most)
  for (int i = 0; i < N; i++) {
    short half = i - 100;
    int word = half;
    unsigned natural = half;
    long wide = half * (1L << 33);
    unsigned long size = half;
    float single = half / 2.0f;
    double real = half / 4.0;
    LOWER(least.half, half); LOWER(least.word, word); LOWER(least.natural, natural); LOWER(least.wide, wide);
    RAISE(most.half, half); RAISE(most.word, word); RAISE(most.natural, natural); RAISE(most.wide, wide);
    LOWER(least.size, size); LOWER(least.single, single); LOWER(least.real, real);
    RAISE(most.size, size); RAISE(most.single, single); RAISE(most.real, real);
  }
  CHECK(least.half == -100 && least.word == -100 && least.natural == 0 && least.wide == -100 * (1L << 33));
  CHECK(most.half == 199 && most.word == 199 && most.natural == -1u && most.wide == 199 * (1L << 33));
  CHECK(least.size == 0 && least.single == -50 && least.real == -25);
  CHECK(most.size == -1ul && most.single == 99.5f && most.real == 49.75);
}

static void within_a_team(void) {
  double out[2][3];
#pragma omp target teams num_teams(2) thread_limit(THREADS) map(from : out)
  {
    float single = 0;
    double real = 0;
    int most = -100;
#pragma omp parallel
    {
      int self = omp_get_thread_num() - 3;
#pragma omp atomic
      single += self;
#pragma omp atomic
      real -= 0.5;
      RAISE(most, self);
    }
    double *own = out[omp_get_team_num()];
    own[0] = single, own[1] = real, own[2] = most;
  }
  for (int team = 0; team < 2; team++) CHECK(out[team][0] == 72 && out[team][1] == -8 && out[team][2] == 12);
}

MAIN(CASE(float_adds), CASE(extremes), CASE(within_a_team))
