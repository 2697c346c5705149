// <complex.h> and the rarer parts of <math.h> against the host's library: zeros, infinities, NaNs, and
// values that overflow or cancel in the textbook formulas.
#include "check.h"
#include <complex.h>
#include <math.h>

static const double VALUES[] = {0, -0.0, 1, -1, 1e-9, -0.3, 2.5, -40, 1e-200, 1e200, INFINITY, -INFINITY, NAN};
enum { COUNT = sizeof VALUES / sizeof *VALUES };

#define COMPLEX(DO) \
  DO(cexp) DO(clog) DO(csqrt) DO(csin) DO(ccos) DO(ctan) DO(csinh) DO(ccosh) DO(ctanh) DO(casin) DO(cacos) \
  DO(catan) DO(casinh) DO(cacosh) DO(catanh) DO(cproj) DO(cabs) DO(carg)
#define REAL(DO) DO(j0(x)) DO(j1(x)) DO(jn(5, x)) DO(y0(x)) DO(y1(x)) DO(yn(3, x)) DO(nan("") + x) DO(scalbln(x, 40)) DO(logb(x))
#define ONE(name) +1
#define NAME(name) #name,

// The standard leaves open the signs of some results for arguments that are not finite.
static int is_close(double got, double expected, double scale, int has_sign) {
  if (isnan(expected)) return isnan(got);
  if (!has_sign) got = fabs(got), expected = fabs(expected);
  return !signbit(got) == !signbit(expected) && (got == expected || fabs(got - expected) <= scale);
}

static void complex_functions(void) {
  enum { FUNCTIONS = 0 COMPLEX(ONE) };
  static double complex got[COUNT * COUNT][FUNCTIONS];
#define APPLY(function) *to++ = function(z);
#pragma omp target teams distribute parallel for map(from : got) map(to : VALUES)
  for (int i = 0; i < COUNT * COUNT; i++) {
    double complex z = __builtin_complex(VALUES[i / COUNT], VALUES[i % COUNT]), *to = got[i];
    COMPLEX(APPLY)
  }
  int bad = 0;
  for (int i = 0; i < COUNT * COUNT; i++) {
    double complex z = __builtin_complex(VALUES[i / COUNT], VALUES[i % COUNT]), expected[FUNCTIONS], *to = expected;
    COMPLEX(APPLY)
    const int has_sign = isfinite(creal(z)) && isfinite(cimag(z));
    for (int f = 0; f < FUNCTIONS; f++) {
      const double complex a = got[i][f], b = expected[f];
      if (is_close(creal(a), creal(b), 1e-13 * fabs(creal(b)), has_sign) && is_close(cimag(a), cimag(b), 1e-13 * fabs(cimag(b)), has_sign)) continue;
      printf("%s(%g, %g) is (%.17g, %.17g), not (%.17g, %.17g)\n", (const char *[]){COMPLEX(NAME)}[f], creal(z),
             cimag(z), creal(a), cimag(a), creal(b), cimag(b));
      bad++;
    }
  }
  CHECK(bad == 0);
}

static void real_functions(void) {
  enum { FUNCTIONS = 0 REAL(ONE) };
  double got[COUNT][FUNCTIONS];
#define EVALUATE(call) *to++ = call;
#pragma omp target teams distribute parallel for map(from : got) map(to : VALUES)
  for (int i = 0; i < COUNT; i++) {
    double x = VALUES[i], *to = got[i];
    REAL(EVALUATE)
  }
  int bad = 0;
  for (int i = 0; i < COUNT; i++) {
    double x = VALUES[i], expected[FUNCTIONS], *to = expected;
    REAL(EVALUATE)
    for (int f = 0; f < FUNCTIONS; f++) {
      if (is_close(got[i][f], expected[f], 1e-12 * fabs(expected[f]), isfinite(x))) continue;
      printf("%s at %g is %.17g, not %.17g\n", (const char *[]){REAL(NAME)}[f], x, got[i][f], expected[f]);
      bad++;
    }
  }
  CHECK(bad == 0);
}

MAIN(CASE(complex_functions), CASE(real_functions))
