// Comes before each of the two passes over the maths files: the first is for float, the second for double.

#ifndef Real
#define Real float
#define F(name) name##f
#define OCML(name) __ocml_##name##_f32
#define LIBGCC(name) __##name##sc3
#define EPSILON __FLT_EPSILON__
#define FORTRAN(name, suffix) _FortranA##name##4##suffix
#define DIGITS __FLT_MANT_DIG__
#define TINY __FLT_MIN__

#define Complex _Complex Real
#define COMPLEX(re, im) __builtin_complex((Real)(re), (Real)(im))
#define INFINITY ((Real)__builtin_inff())
#define NAN ((Real)__builtin_nanf(""))
#define PI ((Real)3.14159265358979323846)
#define LN2 ((Real)0.69314718055994530942)
#define isnan __builtin_isnan
#define isinf(x) (__builtin_isinf(x) != 0)
#define isfinite __builtin_isfinite
#else
#undef Real
#undef F
#undef OCML
#undef LIBGCC
#undef EPSILON
#undef FORTRAN
#undef DIGITS
#undef TINY
#define Real double
#define F(name) name
#define OCML(name) __ocml_##name##_f64
#define LIBGCC(name) __##name##dc3
#define EPSILON __DBL_EPSILON__
#define FORTRAN(name, suffix) _FortranA##name##8##suffix
#define DIGITS __DBL_MANT_DIG__
#define TINY __DBL_MIN__
#endif

// OpenCL's built-ins, under their C names.
Real F(sin)(Real), F(cos)(Real), F(sinpi)(Real), F(cospi)(Real), F(atan)(Real), F(atan2)(Real, Real);
Real F(sinh)(Real), F(cosh)(Real), F(tanh)(Real), F(asinh)(Real), F(lgamma)(Real);
Real F(exp)(Real), F(log)(Real), F(log1p)(Real), F(sqrt)(Real), F(hypot)(Real, Real);
Real F(trunc)(Real), F(floor)(Real), F(rint)(Real), F(round)(Real), F(fabs)(Real);
Real F(fmin)(Real, Real), F(fmax)(Real, Real), F(fmod)(Real, Real), F(remainder)(Real, Real);
Real F(copysign)(Real, Real), F(ldexp)(Real, i32), F(fma)(Real, Real, Real);
i32 F(ilogb)(Real);
