// Maths that is not one call of an OpenCL built-in: second results, and complex numbers.

#define PRIVATE __attribute__((address_space(5)))

// f is C's suffix for the type, tag is that of clang's __ocml names, and letter that of libgcc's.
#define DEFINE_MATH(Real, f, tag, letter)                                                          \
  Real sin##f(Real), cos##f(Real), exp##f(Real), log##f(Real), sqrt##f(Real), trunc##f(Real);      \
  Real sinpi##f(Real), cospi##f(Real), rint##f(Real), round##f(Real), fabs##f(Real);               \
  Real hypot##f(Real, Real), atan2##f(Real, Real), copysign##f(Real, Real), ldexp##f(Real, i32);   \
  Real fmax##f(Real, Real);                                                                        \
  i32 ilogb##f(Real);                                                                              \
                                                                                                   \
  void sincos##f(Real x, Real *sine, Real *cosine) { *sine = sin##f(x), *cosine = cos##f(x); }     \
  Real modf##f(Real x, Real *whole) {                                                              \
    *whole = trunc##f(x);                                                                          \
    return copysign##f(__builtin_isinf(x) ? 0 : x - *whole, x);                                    \
  }                                                                                                \
  Real frexp##f(Real x, i32 *exponent) {                                                           \
    *exponent = x == 0 || !__builtin_isfinite(x) ? 0 : ilogb##f(x) + 1;                            \
    return ldexp##f(x, -*exponent);                                                                \
  }                                                                                                \
  i64 lround##f(Real x) { return round##f(x); }                                                    \
  i64 llround##f(Real x) { return round##f(x); }                                                   \
  i64 lrint##f(Real x) { return rint##f(x); }                                                      \
  i64 llrint##f(Real x) { return rint##f(x); }                                                     \
  Real __ocml_sincos_##tag(Real x, PRIVATE Real *cosine) { return *cosine = cos##f(x), sin##f(x); } \
  Real __ocml_sincospi_##tag(Real x, PRIVATE Real *cosine) {                                       \
    return *cosine = cospi##f(x), sinpi##f(x);                                                     \
  }                                                                                                \
  Real __ocml_modf_##tag(Real x, PRIVATE Real *whole) { return modf##f(x, (Real *)whole); }        \
  Real __ocml_frexp_##tag(Real x, PRIVATE i32 *exponent) { return frexp##f(x, (i32 *)exponent); }  \
  i32 __ocml_isnan_##tag(Real x) { return __builtin_isnan(x); }                                    \
  i32 __ocml_isinf_##tag(Real x) { return __builtin_isinf(x); }                                    \
  i32 __ocml_isfinite_##tag(Real x) { return __builtin_isfinite(x); }                              \
  i32 __ocml_signbit_##tag(Real x) { return __builtin_signbit(x); }                                \
                                                                                                   \
  Real creal##f(_Complex Real z) { return __real__ z; }                                            \
  Real cimag##f(_Complex Real z) { return __imag__ z; }                                            \
  Real cabs##f(_Complex Real z) { return hypot##f(__real__ z, __imag__ z); }                       \
  Real carg##f(_Complex Real z) { return atan2##f(__imag__ z, __real__ z); }                       \
  _Complex Real conj##f(_Complex Real z) { return ~z; }                                            \
  _Complex Real clog##f(_Complex Real z) { return __builtin_complex(log##f(cabs##f(z)), carg##f(z)); } \
  _Complex Real csqrt##f(_Complex Real z) {                                                        \
    Real re = __real__ z, im = __imag__ z, major = sqrt##f(fabs##f(re) / 2 + cabs##f(z) / 2);      \
    Real minor = major == 0 ? 0 : __builtin_isinf(im) ? major : fabs##f(im) / (2 * major);         \
    return __builtin_complex(re < 0 ? minor : major, copysign##f(re < 0 ? major : minor, im));     \
  }                                                                                                \
  _Complex Real cexp##f(_Complex Real z) {                                                         \
    Real size = exp##f(__real__ z), angle = __imag__ z;                                            \
    return __builtin_complex(size * cos##f(angle), angle == 0 ? angle : size * sin##f(angle));     \
  }                                                                                                \
                                                                                                   \
  /* C's Annex G: an infinite operand keeps its direction, even beside a NaN. */                   \
  static bool to_direction##f(Real *re, Real *im) {                                                \
    bool infinite = __builtin_isinf(*re) || __builtin_isinf(*im);                                  \
    if (infinite || __builtin_isnan(*re)) *re = copysign##f(__builtin_isinf(*re) != 0, *re);       \
    if (infinite || __builtin_isnan(*im)) *im = copysign##f(__builtin_isinf(*im) != 0, *im);       \
    return infinite;                                                                               \
  }                                                                                                \
  _Complex Real __mul##letter##c3(Real a, Real b, Real c, Real d) {                                \
    Real re = a * c - b * d, im = a * d + b * c, infinity = __builtin_inff();                      \
    bool lost = __builtin_isnan(re) && __builtin_isnan(im);                                        \
    if (!lost || !(to_direction##f(&a, &b) | to_direction##f(&c, &d)))                             \
      return __builtin_complex(re, im);                                                            \
    return __builtin_complex(infinity * (a * c - b * d), infinity * (a * d + b * c));              \
  }                                                                                                \
  _Complex Real __div##letter##c3(Real a, Real b, Real c, Real d) {                                \
    Real size = fmax##f(fabs##f(c), fabs##f(d)), scale = 1, infinity = __builtin_inff();           \
    if (size == 0) return __builtin_complex(a / c, b / c);                                         \
    i32 exponent = __builtin_isfinite(size) ? ilogb##f(size) : 0;                                  \
    if (__builtin_isinf(size)) scale = 0, to_direction##f(&c, &d);                                 \
    else if (__builtin_isinf(a) || __builtin_isinf(b)) scale = infinity, to_direction##f(&a, &b);  \
    c = ldexp##f(c, -exponent), d = ldexp##f(d, -exponent);                                        \
    Real norm = c * c + d * d;                                                                     \
    return __builtin_complex(scale * ldexp##f((a * c + b * d) / norm, -exponent),                  \
                             scale * ldexp##f((b * c - a * d) / norm, -exponent));                 \
  }

DEFINE_MATH(float, f, f32, s)
DEFINE_MATH(double, , f64, d)
