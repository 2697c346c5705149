// libm, complex arithmetic and wide integers give the host's answers.
#include "check.h"
#include <complex.h>
#include <math.h>
#include <string.h>

enum { RESULTS = 45 };

#pragma omp begin declare target
static int clamped(int value, int least, int most) {
  value = value > most ? most : value;
  return value < least ? least : value;
}

static void compute(double x, long big, const char *text, double *out) {
  int exponent;
  double whole;
  float f = x;
  double complex z = x + 2 * I, quotient = z / (1 - x * I), infinite = (x * INFINITY) * z * z;
  __int128 wide = (__int128)big * big * -3 / (big + 12345);
  long sum;
  double all[RESULTS] = {
      sin(x), cosf(f), exp(x), log10(x), pow(x, 2.5), powf(f, -3), sqrt(x), cbrtf(f), atan2(x, -1),
      tanh(x), erf(x), tgamma(x), hypot(x, 3), fmod(x, 0.3), floor(-x), lround(x), fmin(x, NAN),
      copysign(x, -1), ldexp(x, 5), frexp(x * 100, &exponent), exponent, modf(-x, &whole), whole,
      isnan(sqrt(-x)) != 0, isinf(x / 0) != 0, fpclassify(x * 1e-310) == FP_SUBNORMAL, creal(quotient),
      cimag(quotient), cabs(z), cimag(cexp(z)), isinf(cabs(infinite)) != 0, (long)(wide >> 7),
      (long)(wide % 1000), __builtin_mul_overflow(big, big, &sum), __builtin_popcountl(big),
      __builtin_ctzl(big), __builtin_bswap32(big), strlen(text), strcmp(text, "kernem") < 0, fmaf(f, f, 1),
      clamped(f * 9000, -32768, 32767), clamped(f * -90000, -32768, 32767), clamped(x * 900, 0, 255),
      creal(csqrt(z)), cimag(csqrt(-z))};
  memcpy(out, all, sizeof all);
}
#pragma omp end declare target

int main(int argc, char **argv) {
  double x = 1.7 * argc, host[RESULTS], device[RESULTS];
  long big = 0x123456789ABCD00 * argc;
  char text[] = "kernel";
  compute(x, big, text, host);
#pragma omp target map(from : device)
  compute(x, big, text, device);
  for (int i = 0; i < RESULTS; i++) {
    double tolerance = host[i] == (long)host[i] ? 0 : host[i] == (float)host[i] ? 1e-5 : 1e-14;
    if (!(fabs(device[i] - host[i]) <= tolerance * fabs(host[i])))
      return printf("result %d is %.17g, not %.17g\n", i, device[i], host[i]), 1;
  }
}
