// The loops that the linker vectorises give the host's answers, at every element type.
// The values are small whole numbers, so the order of a sum makes no difference.
#include "check.h"
#include <math.h>
#include <string.h>

enum { N = 77 };

typedef struct { short key; float weight; } Entry;
typedef struct {
  signed char bytes[N];
  unsigned short halves[N];
  int words[N], picks[N];
  long longs[N];
  float floats[N];
  double doubles[N], total, mixed;
  Entry entries[N], *found[N];
  int most;
  unsigned least;
} Data;

#pragma omp begin declare target
static void compute(Data *d, int n) {
#pragma omp simd
  for (int i = 0; i < n; i++) {
    d->bytes[i] = (d->bytes[i] >> 1) * 3 - d->halves[i];
    d->halves[i] = d->words[i] < 0 ? d->halves[i] << 3 : d->halves[i] / 5;
  }
#pragma omp simd
  for (int i = 0; i < n; i++) {
    float root = sqrtf(d->floats[i] * d->floats[i]);
    d->words[i] = (int)-root + (d->words[i] >> 2) + __builtin_popcount(d->words[i]);
    d->floats[i] = d->floats[i] > 3 ? d->bytes[i] : fminf(root, d->halves[i]);
  }
#pragma omp simd simdlen(16)
  for (int i = 0; i < n; i++)
    if (d->picks[i] % 3) d->longs[i] = d->longs[i] * d->entries[d->picks[i]].key + (d->longs[i] < 0);
  double total = 0, mixed = 0;
  int most = -1000;
  unsigned least = -1;
#pragma omp simd reduction(+ : total, mixed) reduction(max : most) reduction(min : least)
  for (int i = 0; i < n; i++) {
    total += d->doubles[n - 1 - i] * d->entries[i].weight;
    mixed += ldexp(d->longs[i], i % 3) + d->floats[d->picks[i]];
    most = d->words[i] > most ? d->words[i] : most;
    least = (unsigned)d->words[i] < least ? d->words[i] : least;
  }
  d->total = total, d->mixed = mixed, d->most = most, d->least = least;
#pragma omp simd
  for (int i = 0; i < n; i++) d->found[i] = &d->entries[d->picks[i]];
  for (int i = 0; i < n; i++) d->picks[i] = d->found[i] - d->entries + 1, d->found[i] = 0;
}
#pragma omp end declare target

int main(int argc, char **argv) {
  static Data host, device;
  for (int i = 0; i < N; i++) {
    host.bytes[i] = 7 * i, host.halves[i] = 901 * i, host.words[i] = 50 - i * i, host.picks[i] = i * 5 % N;
    host.longs[i] = 30 - i, host.floats[i] = i % 9 - 2, host.doubles[i] = i;
    host.entries[i].key = i - 9, host.entries[i].weight = i % 4;
  }
  memcpy(&device, &host, sizeof host);
  compute(&host, N * argc);
#pragma omp target map(device)
  compute(&device, N * argc);
  CHECK(memcmp(&host, &device, sizeof host) == 0);

  // Without `simd` or a reduction clause, a sum keeps its order.
  float ordered = 0, terms[32] = {1e8f, 1, 1, 1, 1, 1, 1, 1, -1e8f};
#pragma omp target teams distribute num_teams(1) map(ordered)
  for (int i = 0; i < 32 * argc; i++) ordered += terms[i];
  CHECK(ordered == 0);

  // Each iteration has its own array. The host is no witness: clang's lanes share it there.
  int picks[64], wrong = 0;
  for (int i = 0; i < 64; i++) picks[i] = i % 3;
#pragma omp target teams distribute parallel for simd reduction(+ : wrong)
  for (int i = 0; i < 64 * argc; i++) {
    double multiples[3] = {i, 2 * i, 3 * i};
    wrong += multiples[picks[i]] != i * (picks[i] + 1);
  }
  CHECK(wrong == 0);

  // An iteration reads what a later one overwrites, in loops of constant length.
  int shifted[1024], expected[1024];
  for (int i = 0; i < 1024; i++) shifted[i] = expected[i] = i;
#define SHIFT(array, by) for (int i = 0; i < 1011; i++) array[i] += array[i + by]
#pragma omp target
  SHIFT(shifted, 5);
#pragma omp target simd safelen(13)
  SHIFT(shifted, 13);
  SHIFT(expected, 5);
  SHIFT(expected, 13);
  CHECK(memcmp(shifted, expected, sizeof shifted) == 0);
}
