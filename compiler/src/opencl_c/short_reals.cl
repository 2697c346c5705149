
// _Float16 and __bf16 are kept as their bits, and computed as floats. OpenCL can convert a half in
// memory on every device.
INLINE float short_real_from_half(ushort bits) { return vload_half(0, (private half *)&bits); }
INLINE ushort short_real_to_half(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (private half *)&bits);
  return bits;
}
INLINE float short_real_from_bfloat(ushort bits) { return as_float((uint)bits << 16); }
INLINE ushort short_real_to_bfloat(float x) {
  const uint bits = as_uint(x);
  return isnan(x) ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

#ifdef cl_khr_fp64
// Rounds to the neighbour whose last bit is set, so that a second rounding gives what one would have.
INLINE float short_real_via_float(double x) {
  const float nearest = x;
  return isnan(x) || nearest == x ? nearest : as_float((as_uint(nearest) - (fabs(nearest) > fabs(x))) | 1);
}
#endif
