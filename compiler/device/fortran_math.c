// Fortran's numeric intrinsics that flang leaves to its library.

Real F(erfc)(Real), F(nextafter)(Real, Real);

Real FORTRAN(ModReal, )(Real a, Real p, const char *file, i32 line) { return F(fmod)(a, p); }

Real FORTRAN(ModuloReal, )(Real a, Real p, const char *file, i32 line) {
  const Real rest = F(fmod)(a, p);
  return rest != 0 && (rest < 0) != (p < 0) ? rest + p : rest;
}

i32 FORTRAN(Exponent, _4)(Real x) { return x == 0 ? 0 : isfinite(x) ? F(ilogb)(x) + 1 : __INT_MAX__; }
Real FORTRAN(Fraction, )(Real x) { return isfinite(x) ? F(ldexp)(x, -FORTRAN(Exponent, _4)(x)) : NAN; }
Real FORTRAN(RRSpacing, )(Real x) { return F(ldexp)(F(fabs)(FORTRAN(Fraction, )(x)), DIGITS); }
Real FORTRAN(Scale, )(Real x, i64 by) { return F(scalbln)(x, by); }
Real FORTRAN(SetExponent, )(Real x, i64 to) { return F(scalbln)(FORTRAN(Fraction, )(x), to); }
Real FORTRAN(Nearest, )(Real x, bool is_up) { return F(nextafter)(x, is_up ? INFINITY : -INFINITY); }

Real FORTRAN(Spacing, )(Real x) {
  if (!isfinite(x)) return NAN;
  return x == 0 ? TINY : F(fmax)(F(ldexp)(1, FORTRAN(Exponent, _4)(x) - DIGITS), TINY);
}

// For a large x the product would underflow, and 40 terms of a continued fraction are enough.
Real FORTRAN(ErfcScaled, )(Real x) {
  if (x < 4) return F(exp)(x * x) * F(erfc)(x);
  Real fraction = x;
  for (i32 k = 40; k; k--) fraction = x + (Real)k / 2 / fraction;
  return 1 / F(sqrt)(PI) / fraction;
}

Real FORTRAN(Norm2_, )(const Descriptor *array, const char *file, i32 line, i32 dimension) {
  Real norm = 0;
  for (u64 at = 0, count = element_count(array); at < count; at++) norm = F(hypot)(norm, *(Real *)element(array, at));
  return norm;
}
