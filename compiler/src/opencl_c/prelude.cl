#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif

// Intel's CPU driver takes 16 work-items at a time, which streams doubles a fifth slower than 8.
#ifdef cl_intel_vec_len_hint
#pragma OPENCL EXTENSION cl_intel_vec_len_hint : enable
#define OF_DOUBLES __attribute__((intel_vec_len_hint(8)))
#define VECTORISED __attribute__((intel_vec_len_hint(1)))
#else
#define OF_DOUBLES
#define VECTORISED
#endif

#ifdef OMPZC_BUFFER_OFFSETS
#define POINTER(name) global uchar *name, long name##_offset
#define OFFSET(name) name += name##_offset
#else
#define POINTER(name) global uchar *name
#define OFFSET(name)
#endif

#define INLINE static inline __attribute__((always_inline))
#define NOINLINE static __attribute__((noinline))
#define TEAM __attribute__((reqd_work_group_size(OMPZC_THREADS, 1, 1)))

// The plugin's header and options replace these with what the device does better.
#ifndef ompzc_fence
#define ompzc_fence() mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif
#ifndef ompzc_spare_barrier
#define ompzc_spare_barrier()
#endif
#ifndef ompzc_clock
#define ompzc_clock() 0UL
#endif
#ifndef OMPZC_THREADS
#define OMPZC_THREADS 128
#endif
#ifndef OMPZC_LANES
#define OMPZC_LANES 1
#define ompzc_shuffle_down(word, delta) (word)
#endif
#ifndef OMPZC_TEAM_ATTRIBUTES
#define OMPZC_TEAM_ATTRIBUTES
#endif
#ifndef OMPZC_LAST_TEAM_FINISHES
#define OMPZC_LAST_TEAM_FINISHES 0
#endif
#ifndef OMPZC_SEED_WITH_LOAD
#define OMPZC_SEED_WITH_LOAD 0
#endif

// Some drivers' convert functions go a lane at a time.
#if defined(__clang__) && !defined(cl_nv_pragma_unroll)
#define CONVERT(value, T) __builtin_convertvector(value, T)
#else
#define CONVERT(value, T) convert_##T(value)
#endif

// Memory has no type: any_T may alias anything, and packed_T may also lie at any address.
typedef global uchar *pointer;
#define MEMORY_TYPES(T)                                                                            \
  typedef T __attribute__((may_alias)) any_##T;                                                    \
  typedef T __attribute__((may_alias, aligned(1))) packed_##T;
// A vector need only be aligned as its lanes are.
#define VECTOR_TYPE(T, n) typedef T##n __attribute__((may_alias, aligned(sizeof(T)))) any_##T##n;
#define NUMBER_TYPES(T) MEMORY_TYPES(T) VECTOR_TYPE(T, 2) VECTOR_TYPE(T, 4) VECTOR_TYPE(T, 8) VECTOR_TYPE(T, 16)
NUMBER_TYPES(uchar) NUMBER_TYPES(ushort) NUMBER_TYPES(uint) NUMBER_TYPES(ulong) NUMBER_TYPES(float)
MEMORY_TYPES(pointer)
#ifdef cl_khr_fp64
NUMBER_TYPES(double)
#endif

// Narrower operands are shifted to the top of a ulong first.
INLINE bool uadd_overflows(ulong a, ulong b) { return a + b < a; }
INLINE bool usub_overflows(ulong a, ulong b) { return a < b; }
INLINE bool umul_overflows(ulong a, ulong b) { return mul_hi(a, b) != 0; }
INLINE bool sadd_overflows(ulong a, ulong b) { return (long)(~(a ^ b) & (a ^ (a + b))) < 0; }
INLINE bool ssub_overflows(ulong a, ulong b) { return (long)((a ^ b) & (a ^ (a - b))) < 0; }
INLINE bool smul_overflows(ulong a, ulong b) { return mul_hi((long)a, (long)b) != (long)(a * b) >> 63; }

INLINE ulong swap_groups(ulong a, ulong mask, uint n) { return (a & mask) << n | (a >> n & mask); }
INLINE ulong reverse_bytes(ulong a) {
  a = swap_groups(swap_groups(a, 0x00FF00FF00FF00FFUL, 8), 0x0000FFFF0000FFFFUL, 16);
  return a << 32 | a >> 32;
}
INLINE ulong reverse_bits(ulong a) {
  a = swap_groups(swap_groups(a, 0x5555555555555555UL, 1), 0x3333333333333333UL, 2);
  return reverse_bytes(swap_groups(a, 0x0F0F0F0F0F0F0F0FUL, 4));
}

// LLVM's is.fpclass bit for a number with that many fraction bits, from the rest of its bits.
INLINE uint float_class(bool negative, ulong magnitude, ulong infinity, uint fraction) {
  if (magnitude > infinity) return magnitude >> (fraction - 1) & 1 ? 2 : 1;
  uint rank = magnitude == infinity ? 3 : magnitude >> fraction ? 2 : magnitude != 0;
  return negative ? 32 >> rank : 64 << rank;
}

// Unlike fmin and fmax, these give a NaN for a NaN, and order the two zeros.
#define real_minimum(a, b) (isnan(a) || (a) < (b) || ((a) == (b) && signbit(a)) ? (a) : (b))
#define real_maximum(a, b) (isnan(a) || (a) > (b) || ((a) == (b) && !signbit(a)) ? (a) : (b))
