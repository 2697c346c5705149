// Atomic reads of every width. The table lies in read-only pages, where a write ends the program.
#include "../check.h"

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define ADD_READ(type, from, order) { type value; PRAGMA(omp atomic read order) value = from; sum += value; }
#define ADD_ROW(row, order) \
  ADD_READ(char, row.bytes[i % 3], order) ADD_READ(short, row.half, order) ADD_READ(int, row.word, order) \
  ADD_READ(long, row.wide, order) ADD_READ(float, row.single, order) ADD_READ(double, row.real, order)

enum { N = 256 };

struct row { char bytes[3]; short half; int word; long wide; float single; double real; };

static const struct row table[N] = {[0 ... N - 1] = {{1, 2, 3}, 300, 70000, 1L << 40, 0.5f, 0.25}};

static void reads(void) {
  const struct row *rows = table;
  double out[N];
#pragma omp target teams distribute parallel for map(to : rows[0:N]) map(from : out)
  for (int i = 0; i < N; i++) {
    double sum = 0;
    ADD_ROW(rows[i], relaxed)
    ADD_ROW(rows[N - 1 - i], acquire)
    ADD_ROW(rows[0], seq_cst)
    out[i] = sum;
  }
  for (int i = 0; i < N; i++) CHECK(out[i] == 3 * (i % 3 + 1 + 70300.75 + (1L << 40)));
}

MAIN(CASE(reads))
