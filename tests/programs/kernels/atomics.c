// Atomics of every width, where OpenCL has a function for them and where it has none.
#include "check.h"

enum { N = 200 };

int main(void) {
  struct {
    _Alignas(4) unsigned char bytes[4];
    short low, high;
    int least, tickets, swapped;
    unsigned field : 11, beside : 9;
    long sum, bits;
    float halves;
    double product;
  } s = {.least = 5, .beside = 300, .product = 1};
  char seen[N] = {0};
#pragma omp target teams distribute parallel for map(s, seen)
  for (int i = 0; i < N; i++) {
    int ticket;
#pragma omp atomic
    s.bytes[i % 4] += i % 4 + 2;
#pragma omp atomic
    s.high -= 3;
#pragma omp atomic compare
    s.least = s.least > 20 - i ? 20 - i : s.least;
#pragma omp atomic capture seq_cst
    ticket = s.tickets++;
    seen[ticket] = 1;
#pragma omp atomic compare
    if (s.swapped == 0) { s.swapped = 9; }
#pragma omp atomic
    s.field += 3;
#pragma omp atomic
    s.sum += 1L << 33;
#pragma omp atomic
    s.bits |= 1L << i % 60;
#pragma omp atomic
    s.halves += 0.5f;
#pragma omp atomic
    s.product *= i % 20 ? 1 : 2;
  }
  CHECK(s.bytes[0] == 100 && s.bytes[3] == 250 && s.low == 0 && s.high == -3 * N);
  CHECK(s.least == 21 - N && s.swapped == 9 && s.field == 3 * N && s.beside == 300);
  CHECK(s.sum == (long)N << 33 && s.bits == (1L << 60) - 1 && s.halves == N / 2 && s.product == 1024);
  for (int i = 0; i < N; i++) CHECK(seen[i]);
}
