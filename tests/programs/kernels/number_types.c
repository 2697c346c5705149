// Short reals and wide integers, with the host as the reference.
#include "check.h"

enum { ALL = 1 << 16, N = 200 };

#pragma omp begin declare target
static float as_float(uint32_t bits) { return __builtin_bit_cast(float, bits); }
static uint32_t hash(uint32_t x) { return x *= 2654435761u, x ^ x >> 15; }

// The host has no instructions for `__bf16`, and its C library may have no routine either.
static uint16_t nearest_bf16(float x) {
  const uint32_t bits = __builtin_bit_cast(uint32_t, x);
  return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

static uint16_t square_of_bf16(float value) {
#ifdef __AMDGCN__
  const __bf16 x = value, square = x * x;
  return __builtin_bit_cast(uint16_t, square);
#else
  return 0;
#endif
}

typedef struct { float widened; _Float16 sum, product, from_float, from_double; int is_less; } Halves;

static Halves halves(int i) {
  const _Float16 x = __builtin_bit_cast(_Float16, (uint16_t)i), y = (int)hash(i) % 1000 / 64.0f;
  const float near = (float)x * (1 + 1 / 2048.0f);
  return (Halves){x, x + y, x * y, near, (double)near * (1 + 1e-12), x < y};
}

#define WIDE(name, Type) \
  static uint64_t name(int i) { \
    Type a = hash(i), b = i + 2; \
    for (int round = 0; round < 9; round++) a = a * a + (a >> (round * 7 + i) % 60) - b, b = b << 5 ^ a >> 3; \
    const Type quotient = a / (b >> i % 50 | 1), remainder = a % (i + 3); \
    return (uint64_t)(a >> (sizeof(a) * 3)) + (uint64_t)quotient * 3 + (uint64_t)remainder + (a < b); \
  }
WIDE(bits_65, unsigned _BitInt(65))
WIDE(bits_128, unsigned __int128)

static double through_reals(int i) {
  const __int128 wide = (__int128)(int)hash(i) * hash(i + 1) << i % 60;
  return (double)wide + (float)(unsigned __int128)(wide >> 40 & ~0ul) + (double)((__int128)((double)wide * 0.75) >> 20);
}
#pragma omp end declare target

#define SAME(a, b) ((float)(a) == (float)(b) ? !__builtin_signbit((float)(a)) == !__builtin_signbit((float)(b)) : (a) != (a) && (b) != (b))

static void every_half(void) {
  static Halves got[ALL];
#pragma omp target teams distribute parallel for map(from : got)
  for (int i = 0; i < ALL; i++) got[i] = halves(i);
  for (int i = 0; i < ALL; i++) {
    const Halves a = got[i], b = halves(i);
    CHECK(SAME(a.widened, b.widened) && SAME(a.sum, b.sum) && SAME(a.product, b.product));
    CHECK(SAME(a.from_float, b.from_float) && SAME(a.from_double, b.from_double) && a.is_less == b.is_less);
  }
}

static void brain_floats(void) {
  uint16_t got[N];
  float in[N];
  for (int i = 0; i < N; i++) in[i] = as_float(0x3F000000 + hash(i) % 0x4000000 / 0x4000 * 0x4000);
#pragma omp target teams distribute parallel for map(to : in) map(from : got)
  for (int i = 0; i < N; i++) got[i] = square_of_bf16(in[i]);
  for (int i = 0; i < N; i++) {
    const float x = as_float(nearest_bf16(in[i]) << 16);
    CHECK(got[i] == nearest_bf16(x * x));
  }
}

static void wide_integers(void) {
  uint64_t got[N][2];
  double reals[N];
#pragma omp target teams distribute parallel for map(from : got, reals)
  for (int i = 0; i < N; i++) got[i][0] = bits_65(i), got[i][1] = bits_128(i), reals[i] = through_reals(i);
  for (int i = 0; i < N; i++) CHECK(got[i][0] == bits_65(i) && got[i][1] == bits_128(i) && reals[i] == through_reals(i));
}

MAIN(CASE(every_half), CASE(brain_floats), CASE(wide_integers))
