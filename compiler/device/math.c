// Real functions that are not one call of an OpenCL built-in.

void F(sincos)(Real x, Real *sine, Real *cosine) { *sine = F(sin)(x), *cosine = F(cos)(x); }

Real F(modf)(Real x, Real *whole) {
  *whole = F(trunc)(x);
  return F(copysign)(isinf(x) ? 0 : x - *whole, x);
}

Real F(frexp)(Real x, i32 *exponent) {
  *exponent = x == 0 || !isfinite(x) ? 0 : F(ilogb)(x) + 1;
  return F(ldexp)(x, -*exponent);
}

// Gives the three bits of the quotient that C asks for.
Real F(remquo)(Real x, Real y, i32 *quotient) {
  const Real size = F(fabs)(y), rest = F(fmod)(F(fabs)(x), 8 * size);
  const Real times = F(rint)(rest / size - F(remainder)(rest, size) / size);
  const i32 bits = isnan(times) ? 0 : (i32)times % 8;
  *quotient = (x < 0) != (y < 0) ? -bits : bits;
  return F(remainder)(x, y);
}

Real F(scalbln)(Real x, i64 exponent) {
  enum { BEYOND_ALL = 1 << 16 };
  return F(ldexp)(x, exponent < -BEYOND_ALL ? -BEYOND_ALL : exponent > BEYOND_ALL ? BEYOND_ALL : exponent);
}

Real F(nan)(const char *payload) { return NAN; }
i64 F(lround)(Real x) { return F(round)(x); }
i64 F(llround)(Real x) { return F(round)(x); }
i64 F(lrint)(Real x) { return F(rint)(x); }
i64 F(llrint)(Real x) { return F(rint)(x); }

// What clang's headers for AMD GPUs call.
Real OCML(sincos)(Real x, PRIVATE Real *cosine) { return *cosine = F(cos)(x), F(sin)(x); }
Real OCML(sincospi)(Real x, PRIVATE Real *cosine) { return *cosine = F(cospi)(x), F(sinpi)(x); }
Real OCML(modf)(Real x, PRIVATE Real *whole) { return F(modf)(x, (Real *)whole); }
Real OCML(frexp)(Real x, PRIVATE i32 *exponent) { return F(frexp)(x, (i32 *)exponent); }
Real OCML(remquo)(Real x, Real y, PRIVATE i32 *quotient) { return F(remquo)(x, y, (i32 *)quotient); }
Real OCML(scalb)(Real x, Real exponent) { return F(scalbln)(x, F(fmax)(F(fmin)(exponent, 1 << 16), -(1 << 16))); }
i32 OCML(isnan)(Real x) { return isnan(x); }
i32 OCML(isinf)(Real x) { return isinf(x); }
i32 OCML(isfinite)(Real x) { return isfinite(x); }
i32 OCML(signbit)(Real x) { return __builtin_signbit(x); }
