// POSIX's Bessel functions, by the recurrences and series of Abramowitz and Stegun, chapter 9. Their
// error is small beside the functions' amplitude, and not beside a value that lies near a zero.

// From here on, that many terms of Hankel's expansion are enough for a double.
#define ASYMPTOTIC_FROM 25
#define EULER ((Real)0.57721566490153286061)

// J and Y of the orders 0 and 1, and J of the order that was asked for.
typedef struct { Real j[2], y[2], wanted; } F(Bessel);

static F(Bessel) F(by_hankel)(Real x) {
  F(Bessel) found;
  const Real sine = F(sin)(x), cosine = F(cos)(x), size = 1 / F(sqrt)(PI) / F(sqrt)(x);
  for (i32 order = 0; order < 2; order++) {
    Real p = 1, q = 0, term = 1;
    for (i32 k = 1; k < ASYMPTOTIC_FROM; k++) {
      term *= (4 * order - (2 * k - 1) * (2 * k - 1)) / (k % 2 ? 8 * k * x : -8 * k * x);
      if (k % 2) q += term;
      else p += term;
    }
    const Real along = order ? sine - cosine : sine + cosine, across = order ? -sine - cosine : sine - cosine;
    found.j[order] = size * (p * along - q * across), found.y[order] = size * (p * across + q * along);
  }
  return found;
}

// Miller's recurrence runs down from an order at which J is negligible. Neumann's series give Y.
static F(Bessel) F(by_miller)(u32 order, Real x) {
  const Real logarithm = F(log)(x) - LN2 + EULER, too_large = (Real)1e10;
  if (x * x < EPSILON / 64) {
    Real wanted = 1;
    for (u32 k = 1; k <= order && wanted != 0; k++) wanted *= x / 2 / k;
    return (F(Bessel)){{1, x / 2}, {2 / PI * logarithm, -2 / PI / x}, wanted};
  }
  const Real highest = F(fmax)(order, x);
  Real above = 0, here = 1, wanted = 0, norm = 0, even = 0, odd = 0;
  for (u64 k = (u64)(highest + 20 + F(sqrt)(40 * highest)) | 1; k; k--) {
    const Real below = 2 * k / x * here - above;
    if (k == order) wanted = here;
    if (k % 2 == 0) {
      const Real weight = (k % 4 ? -2 : 2) / (Real)k;
      norm += 2 * here, even += weight * here, odd += weight * (below - above);
    }
    const Real scale = F(fabs)(below) > too_large ? 1 / too_large : 1;
    above = here * scale, here = below * scale, wanted *= scale, norm *= scale, even *= scale, odd *= scale;
  }
  norm += here;
  const Real y0 = logarithm * here - 2 * even, y1 = logarithm * above - here / x + odd;
  return (F(Bessel)){{here / norm, above / norm}, {2 / PI * y0 / norm, 2 / PI * y1 / norm}, (order ? wanted : here) / norm};
}

// Stable for Y, and for J up to the order x.
static Real F(raise_order)(const Real first[2], u32 order, Real x) {
  Real below = first[0], here = first[1];
  for (u32 k = 1; k < order && !isinf(here); k++) {
    const Real above = 2 * (Real)k / x * here - below;
    below = here, here = above;
  }
  return order ? here : below;
}

Real F(jn)(i32 n, Real x) {
  const u32 order = labs(n);
  const Real size = F(fabs)(x), sign = order % 2 && (n < 0) != __builtin_signbit(x) ? -1 : 1;
  if (!isfinite(x)) return isnan(x) ? x : sign * 0;
  if (size < ASYMPTOTIC_FROM || size < order) return sign * F(by_miller)(order, size).wanted;
  const F(Bessel) low = F(by_hankel)(size);
  return sign * F(raise_order)(low.j, order, size);
}

Real F(yn)(i32 n, Real x) {
  const Real sign = n < 0 && n % 2 ? -1 : 1;
  if (!(x > 0) || isinf(x)) return x == 0 ? sign * -INFINITY : x > 0 ? 0 : NAN;
  const F(Bessel) low = x < ASYMPTOTIC_FROM ? F(by_miller)(0, x) : F(by_hankel)(x);
  return sign * F(raise_order)(low.y, labs(n), x);
}

Real F(j0)(Real x) { return F(jn)(0, x); }
Real F(j1)(Real x) { return F(jn)(1, x); }
Real F(y0)(Real x) { return F(yn)(0, x); }
Real F(y1)(Real x) { return F(yn)(1, x); }
Real OCML(j0)(Real x) { return F(j0)(x); }
Real OCML(j1)(Real x) { return F(j1)(x); }
Real OCML(y0)(Real x) { return F(y0)(x); }
Real OCML(y1)(Real x) { return F(y1)(x); }
Real F(__ompzc_jn)(i32 n, Real x) { return F(jn)(n, x); }
Real F(__ompzc_yn)(i32 n, Real x) { return F(yn)(n, x); }
