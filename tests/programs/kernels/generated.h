// What generated programs share: their state, helpers, and a main that runs `step` on random states
// on the host and in a kernel. Usage: program SEED.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { short small; float real; long large; } Pair;

typedef struct {
  __int128 i128;
  union {
    unsigned lanes __attribute__((ext_vector_type(4)));
    short halves[8];
    unsigned char bytes[16];
  } view;
  signed char i8;
  unsigned char u8;
  short i16;
  unsigned short u16;
  int i32;
  unsigned u32;
  long i64;
  unsigned long u64;
  float f32;
  double f64;
  struct { int s3 : 3; unsigned u7 : 7; int s13 : 13; unsigned long u40 : 40; } bits;
  struct __attribute__((packed)) { int s21 : 21; unsigned long u33 : 33; long s45 : 45; int odd; } packed;
  Pair pair;
} State;

#define EACH_INTEGER(DO)                                                                           \
  DO(i128) DO(i8) DO(u8) DO(i16) DO(u16) DO(i32) DO(u32) DO(i64) DO(u64) DO(bits.s3) DO(bits.u7)   \
  DO(bits.s13) DO(bits.u40) DO(packed.s21) DO(packed.u33) DO(packed.s45) DO(packed.odd)            \
  DO(pair.small) DO(pair.large) DO(view.lanes.x) DO(view.lanes.y) DO(view.lanes.z) DO(view.lanes.w)
#define EACH_REAL(DO) DO(f32) DO(f64) DO(pair.real)
#define WRAPS(operation, Type, a, b) __builtin_##operation##_overflow((Type)a, (Type)b, &(Type){0})

#pragma omp begin declare target
void step(State *s, int n);

static long to_integer(double x) { return fabs(x) < 1e18 ? (long)x : isnan(x) ? -1 : isinf(x) ? 2 : 3; }
static Pair mix(Pair p, long by) { return (Pair){p.large ^ by, p.real * 0.5f, p.small - (by >> 8)}; }
static unsigned rotate(unsigned a, unsigned b) { return a << (b & 31) | a >> (-b & 31); }
static long reverse(long a, short b) { return __builtin_bswap64(a) ^ __builtin_bitreverse16(b); }
static short saturate(short a, short b) { return a + b > 32767 ? 32767 : a + b < -32768 ? -32768 : a + b; }

static int count_bits(unsigned long a, unsigned b) {
  return __builtin_popcountl(a) + (a ? __builtin_ctzl(a) : 0) + (b ? __builtin_clz(b) : 0);
}

static void fold(State *s, const State *t) {
#define FOLD(field) s->field ^= t->field >> 1;
#define ADD(field) s->field += t->field;
  EACH_INTEGER(FOLD) EACH_REAL(ADD)
}
#pragma omp end declare target

int main(int argc, char **argv) {
  enum { COUNT = 240 };
  static State host[COUNT], device[COUNT];
  srand(atoi(argv[1]));
  for (unsigned at = 0; at < sizeof host; at++) ((char *)host)[at] = rand() % 4 ? rand() : -(rand() % 2);
#define TAME(field) host[i].field = (rand() - RAND_MAX / 2) / (1.0 + rand() % 100000);
  for (int i = 0; i < COUNT; i++) { EACH_REAL(TAME) }
  memcpy(device, host, sizeof host);

#pragma omp target teams distribute parallel for map(device)
  for (int i = 0; i < COUNT; i++) step(&device[i], i);

  for (int i = 0; i < COUNT; i++) {
    step(&host[i], i);
    State *a = &host[i], *b = &device[i];
#define COMPARE(field)                                                                             \
  if (a->field != b->field && (a->field == a->field || b->field == b->field))                      \
    return printf("state %d differs in %s\n", i, #field), 1;
    EACH_INTEGER(COMPARE) EACH_REAL(COMPARE)
  }
}
