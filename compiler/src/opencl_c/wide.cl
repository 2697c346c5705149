
// Integers of 65 to 128 bits. The first lane is the lowest.
typedef ulong2 wide;
INLINE wide wide_of(ulong a) { return (wide)(a, 0); }
INLINE wide wide_add(wide a, wide b) { return (wide)(a.x + b.x, a.y + b.y + (a.x + b.x < a.x)); }
INLINE wide wide_sub(wide a, wide b) { return (wide)(a.x - b.x, a.y - b.y - (a.x < b.x)); }
INLINE wide wide_mul(wide a, wide b) {
  return (wide)(a.x * b.x, mul_hi(a.x, b.x) + a.x * b.y + a.y * b.x);
}
INLINE wide wide_shl(wide a, uint n) {
  return n == 0 ? a : n < 64 ? (wide)(a.x << n, a.y << n | a.x >> (64 - n)) : (wide)(0, a.x << n);
}
INLINE wide wide_lshr(wide a, uint n) {
  return n == 0 ? a : n < 64 ? (wide)(a.x >> n | a.y << (64 - n), a.y >> n) : (wide)(a.y >> n, 0);
}
INLINE wide wide_sign(wide a) { return (wide)((ulong)((long)a.y >> 63)); }
INLINE int wide_ucmp(wide a, wide b) {
  return a.y != b.y ? (a.y < b.y ? -1 : 1) : (a.x > b.x) - (a.x < b.x);
}
// The bits up to its highest one.
INLINE int wide_length(wide a) { return a.y ? 128 - clz(a.y) : 64 - clz(a.x); }

#define WIDE_REALS(T, Real)                                                                        \
  INLINE Real T##_to_##Real(T a) {                                                                 \
    const int cut = max(T##_length(a) - 64, 0);                                                    \
    const T top = T##_lshr(a, cut);                                                                \
    /* The last bit stands for all that are cut, so that the rounding is right. */                 \
    return ldexp((Real)(top.s0 | (T##_ucmp(T##_shl(top, cut), a) != 0)), cut);                     \
  }                                                                                                \
  INLINE T T##_from_##Real(Real x) {                                                               \
    const int cut = x < 1 ? 0 : max(ilogb(x) - 63, 0);                                             \
    return T##_shl(T##_of((ulong)ldexp(x, -cut)), cut);                                            \
  }
#ifdef cl_khr_fp64
#define WIDE_DOUBLES(T) WIDE_REALS(T, double)
#else
#define WIDE_DOUBLES(T)
#endif

#define WIDE_FUNCTIONS(T)                                                                          \
  INLINE T T##_ashr(T a, uint n) { return T##_lshr(a ^ T##_sign(a), n) ^ T##_sign(a); }            \
  INLINE T T##_negate_if(T a, T sign) { return T##_sub(a ^ sign, sign); }                          \
  INLINE T T##_abs(T a) { return T##_negate_if(a, T##_sign(a)); }                                  \
  INLINE int T##_scmp(T a, T b) { return T##_sign(a ^ b).s0 ? T##_ucmp(b, a) : T##_ucmp(a, b); }   \
  NOINLINE T T##_udiv(T a, T b) {                                                                  \
    T quotient = T##_of(0);                                                                        \
    for (int bit = T##_length(a) - T##_length(b); bit >= 0; bit--) {                               \
      if (T##_ucmp(T##_shl(b, bit), a) > 0) continue;                                              \
      a = T##_sub(a, T##_shl(b, bit));                                                             \
      quotient |= T##_shl(T##_of(1), bit);                                                         \
    }                                                                                              \
    return quotient;                                                                               \
  }                                                                                                \
  INLINE T T##_sdiv(T a, T b) { return T##_negate_if(T##_udiv(T##_abs(a), T##_abs(b)), T##_sign(a ^ b)); } \
  INLINE T T##_urem(T a, T b) { return T##_sub(a, T##_mul(T##_udiv(a, b), b)); }                   \
  INLINE T T##_srem(T a, T b) { return T##_sub(a, T##_mul(T##_sdiv(a, b), b)); }                   \
  WIDE_REALS(T, float) WIDE_DOUBLES(T)

WIDE_FUNCTIONS(wide)
