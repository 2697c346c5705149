// Collapsed nests of depth 2 to 5 and odd extents, alone, with reductions and with lastprivate.
#include "../check.h"

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define NEST(...) PRAGMA(omp target teams distribute parallel for __VA_ARGS__)

// The loops start anywhere and go either way. AT numbers the iterations in their sequential order.
#define LOOPS_2 for (int i = 2; i < a + 2; i++) for (int j = -1; j < b - 1; j++)
#define LOOPS_3 LOOPS_2 for (int k = c; k > 0; k--)
#define LOOPS_4 LOOPS_3 for (long l = 0; l < 3 * d; l += 3)
#define LOOPS_5 LOOPS_4 for (unsigned m = 1; m <= e; m++)
#define AT_2 ((i - 2) * b + j + 1)
#define AT_3 (AT_2 * c + c - k)
#define AT_4 (AT_3 * d + l / 3)
#define AT_5 (AT_4 * e + m - 1)

enum { CAPACITY = 3000 };

// An ordinary nest, a narrow one, a wide one, a single iteration, and an empty one.
static const int extents[][5] = {{5, 7, 3, 3, 5}, {67, 3, 1, 3, 1}, {1, 131, 3, 1, 7}, {1, 1, 1, 1, 1}, {3, 0, 3, 3, 3}};

#define DEFINE(name, depth, clauses, body, expectation) \
  static void name(void) { \
    for (int row = 0; row < 5; row++) { \
      const int *x = extents[row]; \
      int a = x[0], b = x[1], c = x[2], d = x[3], hits[CAPACITY] = {0}, last = -1, n = 1; \
      unsigned e = x[4]; \
      double sum = 0.5; \
      for (int level = 0; level < depth; level++) n *= x[level]; \
      NEST(clauses collapse(depth) map(hits, last)) \
      LOOPS_##depth { \
        int at = AT_##depth; \
        hits[at]++, body; \
      } \
      for (int at = 0; at < CAPACITY; at++) CHECK(hits[at] == (at < n)); \
      CHECK(expectation); \
    } \
  }
#define SUM_IS_RIGHT sum == 0.5 + n * (n - 1) / 2
#define LAST_IS_RIGHT (n == 0 || last == n - 1)

DEFINE(plain_2, 2, simd, (void)0, 1)
DEFINE(plain_4, 4, , (void)0, 1)
DEFINE(plain_5, 5, simd, (void)0, 1)
DEFINE(sum_2, 2, simd reduction(+ : sum), sum += at, SUM_IS_RIGHT)
DEFINE(sum_3, 3, reduction(+ : sum), sum += at, SUM_IS_RIGHT)
DEFINE(last_3, 3, lastprivate(last), last = at, LAST_IS_RIGHT)
DEFINE(both_5, 5, reduction(+ : sum) lastprivate(last), (sum += at, last = at), SUM_IS_RIGHT && LAST_IS_RIGHT)

MAIN(CASE(plain_2), CASE(plain_4), CASE(plain_5), CASE(sum_2), CASE(sum_3), CASE(last_3), CASE(both_5))
