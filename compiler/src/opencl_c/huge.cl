
// Integers of 129 to 1024 bits.
typedef ulong16 huge;
#define LIMBS(name, value) ulong name[16]; vstore16(value, 0, name)
INLINE huge huge_of(ulong a) { return (huge)(a, 0UL, (ulong2)(0), (ulong4)(0), (ulong8)(0)); }
INLINE huge huge_sign(huge a) { return (huge)((ulong)((long)a.sf >> 63)); }

// a + b * by, with b moved up by some limbs.
NOINLINE huge huge_add_product(huge a, huge b, ulong by, int up) {
  LIMBS(sum, a); LIMBS(other, b);
  ulong carry = 0;
  for (int at = up; at < 16; at++) {
    const ulong low = other[at - up] * by + carry;
    sum[at] += low;
    carry = mul_hi(other[at - up], by) + (low < carry) + (sum[at] < low);
  }
  return vload16(0, sum);
}
INLINE huge huge_add(huge a, huge b) { return huge_add_product(a, b, 1, 0); }
INLINE huge huge_sub(huge a, huge b) { return ~huge_add(~a, b); }
NOINLINE huge huge_mul(huge a, huge b) {
  LIMBS(by, b);
  huge product = huge_of(0);
  for (int at = 0; at < 16; at++) product = huge_add_product(product, a, by[at], at);
  return product;
}
INLINE huge huge_shl(huge a, uint n) { return huge_add_product(huge_of(0), a, 1UL << n % 64, n / 64); }
NOINLINE huge huge_lshr(huge a, uint n) {
  LIMBS(limbs, a);
  for (uint at = 0, from = n / 64; at < 16; at++, from++)
    limbs[at] = (from < 16 ? limbs[from] >> n % 64 : 0) | (from < 15 && n % 64 ? limbs[from + 1] << (64 - n % 64) : 0);
  return vload16(0, limbs);
}
NOINLINE int huge_ucmp(huge a, huge b) {
  LIMBS(left, a); LIMBS(right, b);
  int order = 0;
  for (int at = 0; at < 16; at++) order = left[at] == right[at] ? order : left[at] < right[at] ? -1 : 1;
  return order;
}
NOINLINE int huge_length(huge a) {
  LIMBS(limbs, a);
  int length = 0;
  for (int at = 0; at < 16; at++) length = limbs[at] ? 64 * at + 64 - (int)clz(limbs[at]) : length;
  return length;
}

WIDE_FUNCTIONS(huge)
