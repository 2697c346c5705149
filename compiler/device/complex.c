// <complex.h>, with the infinities, NaNs and signed zeros of the C standard's Annex G.

#define PARTS(z) const Real x = __real__ z, y = __imag__ z
// Beyond this, sinh and cosh are half of exp even in a double; exp still fits a float.
#define LARGE_EXPONENT 40

Real F(creal)(Complex z) { return __real__ z; }
Real F(cimag)(Complex z) { return __imag__ z; }
Real F(cabs)(Complex z) { return F(hypot)(__real__ z, __imag__ z); }
Real F(carg)(Complex z) { return F(atan2)(__imag__ z, __real__ z); }
Complex F(conj)(Complex z) { return ~z; }

static bool F(is_infinite)(Complex z) { return isinf(__real__ z) || isinf(__imag__ z); }
static Real F(larger_part)(Complex z) { return F(fmax)(F(fabs)(__real__ z), F(fabs)(__imag__ z)); }
// A circular function is its hyperbolic kin with the parts swapped on both sides.
static Complex F(swapped)(Complex z) { return COMPLEX(__imag__ z, __real__ z); }

Complex F(cproj)(Complex z) { return F(is_infinite)(z) ? COMPLEX(INFINITY, F(copysign)(0, __imag__ z)) : z; }

// exp(x) * (re + i im), which may be finite where exp(x) is not.
static Complex F(times_exp)(Real x, Real re, Real im) {
  const bool is_large = x > LARGE_EXPONENT;
  const Real first = F(exp)(is_large ? x / 2 : x), second = is_large ? first : 1;
  return COMPLEX(first * re * second, first * im * second);
}

Complex F(cexp)(Complex z) {
  PARTS(z);
  if (y == 0) return COMPLEX(F(exp)(x), y);
  if (isinf(x) && !isfinite(y)) return x < 0 ? COMPLEX(0, F(copysign)(0, y)) : COMPLEX(x, NAN);
  return F(times_exp)(x, F(cos)(y), F(sin)(y));
}

static Real F(log_of_size)(Complex z) {
  PARTS(z);
  if (F(is_infinite)(z)) return INFINITY;
  if (isnan(x) || isnan(y)) return NAN;
  const Real major = F(larger_part)(z), minor = F(fmin)(F(fabs)(x), F(fabs)(y));
  if (major == 0) return -INFINITY;
  if (2 * major < 1 || major > 2) return F(log)(major) + F(log1p)(minor / major * (minor / major)) / 2;
  // Near the unit circle the squares nearly cancel 1, so their rounding errors count.
  const Real high = major * major, low = minor * minor;
  return F(log1p)(high - 1 + low + (F(fma)(major, major, -high) + F(fma)(minor, minor, -low))) / 2;
}

Complex F(clog)(Complex z) { return COMPLEX(F(log_of_size)(z), F(carg)(z)); }
Complex F(cpow)(Complex z, Complex w) { return F(cexp)(w * F(clog)(z)); }

Complex F(csqrt)(Complex z) {
  PARTS(z);
  if (isinf(y)) return COMPLEX(INFINITY, y);
  Real major = F(larger_part)(z), minor = isnan(y) ? y : 0;
  if (isnan(x) || (isnan(y) && !isinf(x))) return COMPLEX(NAN, NAN);
  if (major != 0 && !isinf(major)) {
    const i32 even = F(ilogb)(major) & ~1;
    const Real re = F(ldexp)(F(fabs)(x), -even), im = F(ldexp)(y, -even);
    major = F(ldexp)(F(sqrt)((re + F(hypot)(re, im)) / 2), even / 2);
    minor = F(fabs)(y) / (2 * major);
  }
  return COMPLEX(x < 0 ? minor : major, F(copysign)(x < 0 ? major : minor, y));
}

Complex F(csinh)(Complex z) {
  PARTS(z);
  if (y == 0) return COMPLEX(F(sinh)(x), y);
  if (!isfinite(y)) return COMPLEX(x == 0 || isinf(x) ? x : NAN, NAN);
  const Real sine = F(sin)(y), cosine = F(cos)(y);
  if (F(fabs)(x) > LARGE_EXPONENT) return F(times_exp)(F(fabs)(x), (x < 0 ? -cosine : cosine) / 2, sine / 2);
  return COMPLEX(F(sinh)(x) * cosine, F(cosh)(x) * sine);
}

Complex F(ccosh)(Complex z) {
  PARTS(z);
  if (y == 0) return COMPLEX(F(cosh)(x), F(copysign)(1, x) * y);
  if (!isfinite(y)) return COMPLEX(isinf(x) ? INFINITY : NAN, x == 0 ? 0 : NAN);
  const Real sine = F(sin)(y), cosine = F(cos)(y);
  if (F(fabs)(x) > LARGE_EXPONENT) return F(times_exp)(F(fabs)(x), cosine / 2, (x < 0 ? -sine : sine) / 2);
  return COMPLEX(F(cosh)(x) * cosine, F(sinh)(x) * sine);
}

Complex F(ctanh)(Complex z) {
  PARTS(z);
  if (y == 0) return COMPLEX(F(tanh)(x), y);
  if (!isfinite(y)) return isinf(x) ? COMPLEX(F(copysign)(1, x), F(copysign)(0, y)) : COMPLEX(x == 0 ? x : NAN, NAN);
  const Real sine = F(sin)(y), cosine = F(cos)(y);
  if (F(fabs)(x) > LARGE_EXPONENT) return COMPLEX(F(copysign)(1, x), 4 * sine * cosine * F(exp)(-2 * F(fabs)(x)));
  const Real growth = F(sinh)(x), norm = growth * growth + cosine * cosine;
  return COMPLEX(growth * F(cosh)(x) / norm, sine * cosine / norm);
}

Complex F(csin)(Complex z) { return F(swapped)(F(csinh)(F(swapped)(z))); }
Complex F(ccos)(Complex z) { return F(ccosh)(~F(swapped)(z)); }
Complex F(ctan)(Complex z) { return F(swapped)(F(ctanh)(F(swapped)(z))); }

// The inverses follow Kahan's "Branch Cuts for Complex Elementary Functions". Where 1 is lost beside
// z, they are their limits.
static bool F(dwarfs_one)(Complex z) { return F(larger_part)(z) > 1 / EPSILON; }

Complex F(casin)(Complex z) {
  PARTS(z);
  if (F(dwarfs_one)(z)) return COMPLEX(F(atan2)(x, F(fabs)(y)), F(copysign)(F(log_of_size)(z) + LN2, y));
  if (x == 0) return COMPLEX(x, F(asinh)(y));
  const Complex a = F(csqrt)(COMPLEX(1 - x, -y)), b = F(csqrt)(COMPLEX(1 + x, y));
  return COMPLEX(F(atan2)(x, __real__ a * __real__ b - __imag__ a * __imag__ b),
                 F(copysign)(F(asinh)(__real__ a * __imag__ b - __imag__ a * __real__ b), y));
}

Complex F(cacos)(Complex z) {
  PARTS(z);
  const Real im = -__imag__ F(casin)(z);
  if (F(dwarfs_one)(z)) return COMPLEX(F(atan2)(F(fabs)(y), x), im);
  if (x == 0) return COMPLEX(PI / 2, im);
  return COMPLEX(2 * F(atan2)(__real__ F(csqrt)(COMPLEX(1 - x, y)), __real__ F(csqrt)(COMPLEX(1 + x, y))), im);
}

Complex F(catanh)(Complex z) {
  PARTS(z);
  if (F(dwarfs_one)(z)) {
    const Real half = F(hypot)(x / 2, y / 2);
    return COMPLEX(isinf(half) ? F(copysign)(0, x) : x / half / half / 4, isnan(half) || isnan(y) ? NAN : F(copysign)(PI / 2, y));
  }
  if (x == 0) return COMPLEX(x, F(atan)(y));
  const Real size = F(fabs)(x), gap = 1 - size;
  const Real re = gap == 0 && F(fabs)(y) < EPSILON ? (LN2 - F(log)(F(fabs)(y))) / 2
                                                   : F(log1p)(4 * size / (gap * gap + y * y)) / 4;
  return COMPLEX(F(copysign)(re, x), F(atan2)(2 * y, gap * (1 + size) - y * y) / 2);
}

Complex F(casinh)(Complex z) { return F(swapped)(F(casin)(F(swapped)(z))); }
Complex F(catan)(Complex z) { return F(swapped)(F(catanh)(F(swapped)(z))); }

Complex F(cacosh)(Complex z) {
  const Complex angle = F(cacos)(z);
  return COMPLEX(F(fabs)(__imag__ angle), F(copysign)(__real__ angle, __imag__ z));
}

// An infinite operand keeps its direction, even beside a NaN.
static bool F(to_direction)(Real *re, Real *im) {
  bool infinite = isinf(*re) || isinf(*im);
  if (infinite || isnan(*re)) *re = F(copysign)(isinf(*re), *re);
  if (infinite || isnan(*im)) *im = F(copysign)(isinf(*im), *im);
  return infinite;
}

Complex LIBGCC(mul)(Real a, Real b, Real c, Real d) {
  Real re = a * c - b * d, im = a * d + b * c;
  if (!(isnan(re) && isnan(im)) || !(F(to_direction)(&a, &b) | F(to_direction)(&c, &d))) return COMPLEX(re, im);
  return COMPLEX(INFINITY * (a * c - b * d), INFINITY * (a * d + b * c));
}

Complex LIBGCC(div)(Real a, Real b, Real c, Real d) {
  Real size = F(larger_part)(COMPLEX(c, d)), scale = 1;
  if (size == 0) return COMPLEX(a / c, b / c);
  i32 exponent = isfinite(size) ? F(ilogb)(size) : 0;
  if (isinf(size)) scale = 0, F(to_direction)(&c, &d);
  else if (isinf(a) || isinf(b)) scale = INFINITY, F(to_direction)(&a, &b);
  c = F(ldexp)(c, -exponent), d = F(ldexp)(d, -exponent);
  Real norm = c * c + d * d;
  return COMPLEX(scale * F(ldexp)((a * c + b * d) / norm, -exponent), scale * F(ldexp)((b * c - a * d) / norm, -exponent));
}
