// The 64-bit atomics that NVIDIA's driver has and libclc lacks. OpenCL's are relaxed.
#define atom_add(p, value) __atomic_fetch_add(p, value, __ATOMIC_RELAXED)
#define atom_sub(p, value) __atomic_fetch_sub(p, value, __ATOMIC_RELAXED)
#define atom_and(p, value) __atomic_fetch_and(p, value, __ATOMIC_RELAXED)
#define atom_or(p, value) __atomic_fetch_or(p, value, __ATOMIC_RELAXED)
#define atom_xor(p, value) __atomic_fetch_xor(p, value, __ATOMIC_RELAXED)
#define atom_min(p, value) __atomic_fetch_min(p, value, __ATOMIC_RELAXED)
#define atom_max(p, value) __atomic_fetch_max(p, value, __ATOMIC_RELAXED)
#define atom_xchg(p, value) __atomic_exchange_n(p, value, __ATOMIC_RELAXED)
#define atom_cmpxchg(p, expected, value) \
  ({ \
    __typeof__(*(p) + 0) found_ = (expected); \
    __atomic_compare_exchange_n(p, &found_, value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
    found_; \
  })
