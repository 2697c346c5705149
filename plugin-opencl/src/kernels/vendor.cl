// What a device does better than OpenCL C 1.2 can say. This goes before an image's prelude, which
// has a portable default for each macro that is left undefined here.
//
// NVIDIA and AMD are known by their compilers' own macros. The plugin defines the rest:
//   OMPZC_FORMAT_1          the image is of format 1
//   OMPZC_FLAT              the variant is flat; OMPZC_HAS_LOOPS, that an iteration has loops
//   OMPZC_THREADS           the size of the work-groups, if the kernel is built for one
//   OMPZC_DEVICE_SCOPE      the language is OpenCL C 2.0 or later, with memory_scope_device
//   OMPZC_FLOAT_ATOMICS     the bits of cl_ext_float_atomics; OMPZC_DOUBLE_ATOMICS likewise
//   OMPZC_SUB_GROUP_SIZE    a size that intel_reqd_sub_group_size takes
//   OMPZC_SM_MAJOR          an NVIDIA GPU's major compute capability

#if defined(__NVPTX__) || defined(cl_nv_pragma_unroll)
#define VENDOR_NVIDIA
#endif
#define VENDOR_INLINE static inline __attribute__((always_inline))
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// ---- A sequentially consistent fence of device scope. mem_fence reaches only the work-group.

#if defined(VENDOR_NVIDIA)
VENDOR_INLINE void vendor_membar(void) { __asm__ volatile("membar.gl;" ::: "memory"); }
#define VENDOR_FENCE() vendor_membar()
#elif defined(__AMDGCN__)
#define VENDOR_FENCE() __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent")
#elif defined(OMPZC_DEVICE_SCOPE)
#define VENDOR_FENCE()                                                                             \
  atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE, memory_order_seq_cst,         \
                         memory_scope_device)
#endif

#if defined(VENDOR_FENCE) && defined(OMPZC_FORMAT_1)
// That format's prelude always defines ompzc_fence, as mem_fence.
#undef mem_fence
#define mem_fence(flags) VENDOR_FENCE()
#elif defined(VENDOR_FENCE)
#define ompzc_fence() VENDOR_FENCE()
#endif

// ---- Relaxed atomics that return the old value: ompzc_atomic_OPERATION_TYPE_SPACE(pointer, value).
//
// Each compiler defines a VENDOR_ macro for the families that it has, and the names follow from those.

#if defined(VENDOR_NVIDIA)
#define VENDOR_PTX(name, T, space, instruction, kind)                                              \
  VENDOR_INLINE T name(volatile space T *pointer, T value) {                                       \
    T old;                                                                                         \
    __asm__ volatile(instruction " %0, [%1], %2;"                                                  \
                     : "=" kind(old)                                                               \
                     : "l"((ulong)pointer), kind(value)                                            \
                     : "memory");                                                                  \
    return old;                                                                                    \
  }
#define VENDOR_PTX_PAIR(operation, T, suffix, kind)                                                \
  VENDOR_PTX(vendor_##operation##_##T##_global, T, global, "atom.global." suffix, kind)            \
  VENDOR_PTX(vendor_##operation##_##T##_local, T, local, "atom.shared." suffix, kind)
VENDOR_PTX_PAIR(add, float, "add.f32", "f")
VENDOR_PTX_PAIR(add, double, "add.f64", "d")
VENDOR_PTX_PAIR(min, long, "min.s64", "l")
VENDOR_PTX_PAIR(max, long, "max.s64", "l")
VENDOR_PTX_PAIR(min, ulong, "min.u64", "l")
VENDOR_PTX_PAIR(max, ulong, "max.u64", "l")
VENDOR_PTX_PAIR(and, ulong, "and.b64", "l")
VENDOR_PTX_PAIR(or, ulong, "or.b64", "l")
VENDOR_PTX_PAIR(xor, ulong, "xor.b64", "l")
#define VENDOR_REAL(operation, T, space, p, v) vendor_##operation##_##T##_##space(p, v)
#define VENDOR_LONG(operation, T, space, p, v) vendor_##operation##_##T##_##space(p, v)
// PTX has no floating-point min or max, and adds doubles from Pascal on.
#define VENDOR_FLOAT_BITS 0x20002
#if !defined(OMPZC_SM_MAJOR) || OMPZC_SM_MAJOR >= 6
#define VENDOR_DOUBLE_BITS 0x20002
#endif

#elif defined(__AMDGCN__) && defined(__MEMORY_SCOPE_DEVICE)
#define VENDOR_SCOPE_global __MEMORY_SCOPE_DEVICE
#define VENDOR_SCOPE_local __MEMORY_SCOPE_WRKGRP
#define VENDOR_REAL(operation, T, space, p, v)                                                     \
  __scoped_atomic_fetch_##operation(p, v, __ATOMIC_RELAXED, VENDOR_SCOPE_##space)
#define VENDOR_LONG(operation, T, space, p, v)                                                     \
  __scoped_atomic_fetch_##operation(p, v, __ATOMIC_RELAXED, VENDOR_SCOPE_##space)
#define VENDOR_FLOAT_BITS 0x60006
#define VENDOR_DOUBLE_BITS 0x60006

#else
#if defined(OMPZC_DEVICE_SCOPE)
#define VENDOR_SCOPE_global memory_scope_device
#define VENDOR_SCOPE_local memory_scope_work_group
#define VENDOR_REAL(operation, T, space, p, v)                                                     \
  atomic_fetch_##operation##_explicit((volatile space atomic_##T *)(p), (T)(v),                    \
                                      memory_order_relaxed, VENDOR_SCOPE_##space)
#define VENDOR_FLOAT_BITS OMPZC_FLOAT_ATOMICS
#define VENDOR_DOUBLE_BITS OMPZC_DOUBLE_ATOMICS
#endif
#if defined(cl_khr_int64_base_atomics) && defined(cl_khr_int64_extended_atomics)
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#define VENDOR_LONG(operation, T, space, p, v) atom_##operation(p, (T)(v))
#endif
#endif

#if (defined(VENDOR_NVIDIA) || defined(__AMDGCN__)) && !defined(OMPZC_SEED_WITH_LOAD)
#define OMPZC_SEED_WITH_LOAD 1
#endif

// The bits are those of cl_ext_float_atomics.
#if VENDOR_FLOAT_BITS & 0x2
#define ompzc_atomic_add_float_global(p, v) VENDOR_REAL(add, float, global, p, v)
#endif
#if VENDOR_FLOAT_BITS & 0x4
#define ompzc_atomic_min_float_global(p, v) VENDOR_REAL(min, float, global, p, v)
#define ompzc_atomic_max_float_global(p, v) VENDOR_REAL(max, float, global, p, v)
#endif
#if VENDOR_FLOAT_BITS & 0x20000
#define ompzc_atomic_add_float_local(p, v) VENDOR_REAL(add, float, local, p, v)
#endif
#if VENDOR_FLOAT_BITS & 0x40000
#define ompzc_atomic_min_float_local(p, v) VENDOR_REAL(min, float, local, p, v)
#define ompzc_atomic_max_float_local(p, v) VENDOR_REAL(max, float, local, p, v)
#endif
#if VENDOR_DOUBLE_BITS & 0x2
#define ompzc_atomic_add_double_global(p, v) VENDOR_REAL(add, double, global, p, v)
#endif
#if VENDOR_DOUBLE_BITS & 0x4
#define ompzc_atomic_min_double_global(p, v) VENDOR_REAL(min, double, global, p, v)
#define ompzc_atomic_max_double_global(p, v) VENDOR_REAL(max, double, global, p, v)
#endif
#if VENDOR_DOUBLE_BITS & 0x20000
#define ompzc_atomic_add_double_local(p, v) VENDOR_REAL(add, double, local, p, v)
#endif
#if VENDOR_DOUBLE_BITS & 0x40000
#define ompzc_atomic_min_double_local(p, v) VENDOR_REAL(min, double, local, p, v)
#define ompzc_atomic_max_double_local(p, v) VENDOR_REAL(max, double, local, p, v)
#endif
#ifdef VENDOR_LONG
#define ompzc_atomic_min_long_global(p, v) VENDOR_LONG(min, long, global, p, v)
#define ompzc_atomic_max_long_global(p, v) VENDOR_LONG(max, long, global, p, v)
#define ompzc_atomic_min_ulong_global(p, v) VENDOR_LONG(min, ulong, global, p, v)
#define ompzc_atomic_max_ulong_global(p, v) VENDOR_LONG(max, ulong, global, p, v)
#define ompzc_atomic_and_ulong_global(p, v) VENDOR_LONG(and, ulong, global, p, v)
#define ompzc_atomic_or_ulong_global(p, v) VENDOR_LONG(or, ulong, global, p, v)
#define ompzc_atomic_xor_ulong_global(p, v) VENDOR_LONG(xor, ulong, global, p, v)
#define ompzc_atomic_min_long_local(p, v) VENDOR_LONG(min, long, local, p, v)
#define ompzc_atomic_max_long_local(p, v) VENDOR_LONG(max, long, local, p, v)
#define ompzc_atomic_min_ulong_local(p, v) VENDOR_LONG(min, ulong, local, p, v)
#define ompzc_atomic_max_ulong_local(p, v) VENDOR_LONG(max, ulong, local, p, v)
#define ompzc_atomic_and_ulong_local(p, v) VENDOR_LONG(and, ulong, local, p, v)
#define ompzc_atomic_or_ulong_local(p, v) VENDOR_LONG(or, ulong, local, p, v)
#define ompzc_atomic_xor_ulong_local(p, v) VENDOR_LONG(xor, ulong, local, p, v)
#endif

// ---- Shuffles among OMPZC_LANES consecutive work-items, which all make the call together. Each gets
// the value of the one `delta` above it, or its own if that lies beyond the last lane.

#if !defined(OMPZC_THREADS)
// Only a work-group of known size is sure to have no partial warp.

#elif defined(VENDOR_NVIDIA) && OMPZC_THREADS % 32 == 0
#define OMPZC_LANES 32
VENDOR_INLINE uint vendor_shuffle_down(uint value, uint delta) {
  uint other;
  __asm__ volatile("shfl.sync.down.b32 %0, %1, %2, 31, -1;" : "=r"(other) : "r"(value), "r"(delta));
  return other;
}

#elif defined(__AMDGCN__) && OMPZC_THREADS % 32 == 0
// GFX9's wavefronts always have 64 lanes. Half of one serves where they may have either 32 or 64.
#if defined(__GFX9__) && OMPZC_THREADS % 64 == 0
#define OMPZC_LANES 64
#else
#define OMPZC_LANES 32
#endif
VENDOR_INLINE uint vendor_shuffle_down(uint value, uint delta) {
  uint lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
  uint source = lane % OMPZC_LANES + delta < OMPZC_LANES ? lane + delta : lane;
  return __builtin_amdgcn_ds_bpermute(4 * source, value);
}

#elif defined(OMPZC_SUB_GROUP_SIZE)
#if OMPZC_THREADS % OMPZC_SUB_GROUP_SIZE == 0
#define OMPZC_LANES OMPZC_SUB_GROUP_SIZE
#define OMPZC_TEAM_ATTRIBUTES __attribute__((intel_reqd_sub_group_size(OMPZC_LANES)))
VENDOR_INLINE uint vendor_shuffle_down(uint value, uint delta) {
  uint lane = get_sub_group_local_id();
  return intel_sub_group_shuffle(value, lane + delta < OMPZC_LANES ? lane + delta : lane);
}
#endif
#endif

#ifdef OMPZC_LANES
#define ompzc_shuffle_down(value, delta) vendor_shuffle_down(value, delta)
#endif

// ---- A clock that runs at a steady rate, which the plugin measures.

#if defined(VENDOR_NVIDIA)
VENDOR_INLINE ulong vendor_clock(void) {
  ulong ticks;
  __asm__ volatile("mov.u64 %0, %%globaltimer;" : "=l"(ticks));
  return ticks;
}
#define ompzc_clock() vendor_clock()
#elif defined(__AMDGCN__) && __clang_major__ >= 19
#define ompzc_clock() __builtin_readsteadycounter()
#elif defined(__AMDGCN__) && defined(__GFX9__)
#define ompzc_clock() __builtin_amdgcn_s_memrealtime()
#elif defined(__opencl_c_kernel_clock_scope_device)
#define ompzc_clock() clock_read_device()
#elif defined(__x86_64__)
#define ompzc_clock() __builtin_readcyclecounter()
#endif

// ---- A barrier that the kernel does not need. After a conditional barrier, PoCL's work-group
// compiler makes all work-items follow the first one's branches, unless another barrier comes next.

#if defined(POCL_DEVICE_ADDRESS_BITS) && defined(__x86_64__)
#define ompzc_spare_barrier() barrier(CLK_LOCAL_MEM_FENCE)
#endif

// ---- Maths on PoCL's CPU device. Its scalar functions take 2 to 25 times as long as the C
// library's, which its linker admits only through LLVM's intrinsics. A function with no intrinsic
// is computed in one lane of the narrowest vector, whose code is faster than the scalar's.

#if defined(POCL_DEVICE_ADDRESS_BITS) && defined(__x86_64__) && defined(cl_khr_fp64)
#define VENDOR_OVERLOAD VENDOR_INLINE __attribute__((overloadable))
#define VENDOR_WIDTHS(F, name, own, T)                                                             \
  F(name, own, T##2) F(name, own, T##4) F(name, own, T##8) F(name, own, T##16)
#define VENDOR_VECTORS(F, name, own)                                                               \
  VENDOR_WIDTHS(F, name, own, float) VENDOR_WIDTHS(F, name, own, double)
#define VENDOR_SAME_1(name, own, T) VENDOR_OVERLOAD T name(T x) { return own(x); }
#define VENDOR_SAME_2(name, own, T) VENDOR_OVERLOAD T name(T x, T y) { return own(x, y); }
#define VENDOR_BY_LIBM(F)                                                                          \
  VENDOR_SAME_1(vendor_##F, __builtin_##F##f, float)                                               \
  VENDOR_SAME_1(vendor_##F, __builtin_##F, double)                                                 \
  VENDOR_VECTORS(VENDOR_SAME_1, vendor_##F, F)
#define VENDOR_BY_LANE_1(F)                                                                        \
  VENDOR_OVERLOAD float vendor_##F(float x) { return F((float4)x).x; }                             \
  VENDOR_OVERLOAD double vendor_##F(double x) { return F((double2)x).x; }                          \
  VENDOR_VECTORS(VENDOR_SAME_1, vendor_##F, F)
#define VENDOR_BY_LANE_2(F)                                                                        \
  VENDOR_OVERLOAD float vendor_##F(float x, float y) { return F((float4)x, (float4)y).x; }         \
  VENDOR_OVERLOAD double vendor_##F(double x, double y) { return F((double2)x, (double2)y).x; }    \
  VENDOR_VECTORS(VENDOR_SAME_2, vendor_##F, F)

// Even PoCL's vectors of pow are slower than one call for each lane.
#define VENDOR_EACH_LANE(name, own, T)                                                             \
  VENDOR_OVERLOAD T name(T x, T y) {                                                               \
    _Pragma("unroll")                                                                              \
    for (int lane = 0; lane < vec_step(T); lane++) x[lane] = own(x[lane], y[lane]);                \
    return x;                                                                                      \
  }
VENDOR_SAME_2(vendor_pow, __builtin_powf, float)
VENDOR_SAME_2(vendor_pow, __builtin_pow, double)
VENDOR_VECTORS(VENDOR_EACH_LANE, vendor_pow, vendor_pow)
#undef pow
#define pow vendor_pow

// Every PoCL vectorises its own exp across work-items, which beats any scalar call.
#ifndef OMPZC_FLAT
VENDOR_BY_LIBM(exp)
#undef exp
#define exp vendor_exp
#endif

// Those built on later LLVMs do that for most functions, in a flat kernel without loops.
#if __clang_major__ < 16 || !defined(OMPZC_FLAT) || defined(OMPZC_HAS_LOOPS)
VENDOR_BY_LIBM(sin) VENDOR_BY_LIBM(cos) VENDOR_BY_LIBM(exp2)
VENDOR_BY_LIBM(log) VENDOR_BY_LIBM(log2) VENDOR_BY_LIBM(log10)
#if __clang_major__ >= 19
VENDOR_BY_LIBM(asin) VENDOR_BY_LIBM(acos) VENDOR_BY_LIBM(atan)
#else
VENDOR_BY_LANE_1(asin) VENDOR_BY_LANE_1(acos) VENDOR_BY_LANE_1(atan)
#endif
VENDOR_BY_LANE_1(cbrt) VENDOR_BY_LANE_1(expm1) VENDOR_BY_LANE_1(log1p)
VENDOR_BY_LANE_2(atan2) VENDOR_BY_LANE_2(hypot)
#undef sin
#define sin vendor_sin
#undef cos
#define cos vendor_cos
#undef exp2
#define exp2 vendor_exp2
#undef log
#define log vendor_log
#undef log2
#define log2 vendor_log2
#undef log10
#define log10 vendor_log10
#undef asin
#define asin vendor_asin
#undef acos
#define acos vendor_acos
#undef atan
#define atan vendor_atan
#undef cbrt
#define cbrt vendor_cbrt
#undef expm1
#define expm1 vendor_expm1
#undef log1p
#define log1p vendor_log1p
#undef atan2
#define atan2 vendor_atan2
#undef hypot
#define hypot vendor_hypot
#endif
#endif
