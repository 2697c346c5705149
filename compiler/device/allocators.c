// OpenMP's allocators. Every memory space is the device heap, so a handle need only carry the two
// traits that a program can notice.

// The numbers of omp.h.
enum { DEFAULT_ALLOCATOR = 1, ALIGNMENT_TRAIT = 2, FALLBACK_TRAIT = 5, ABORT_FALLBACK = 13 };
typedef struct { i32 key; u64 value; } Trait;

// No predefined handle has these bits. The lowest byte is then the logarithm of the alignment.
enum { OWN_ALLOCATOR = 1 << 16, ABORTS = 1 << 17 };

u64 omp_init_allocator(u64 space, i32 count, const Trait *traits) {
  u64 handle = OWN_ALLOCATOR;
  for (i32 at = 0; at < count; at++) {
    if (traits[at].key == ALIGNMENT_TRAIT) handle |= __builtin_ctzl(traits[at].value | 1ul << 62);
    if (traits[at].key == FALLBACK_TRAIT && traits[at].value == ABORT_FALLBACK) handle |= ABORTS;
  }
  return handle;
}

void omp_destroy_allocator(u64 handle) {}
u64 __kmpc_init_allocator(i32 thread, u64 space, i32 count, const Trait *traits) {
  return omp_init_allocator(space, count, traits);
}
void __kmpc_destroy_allocator(i32 thread, u64 handle) {}

void omp_set_default_allocator(u64 handle) { SELF->allocator = handle; }
u64 omp_get_default_allocator(void) { return SELF->allocator ? SELF->allocator : DEFAULT_ALLOCATOR; }

static u64 chosen(u64 handle) { return handle ? handle : omp_get_default_allocator(); }
static u64 alignment_of(u64 handle) { return chosen(handle) & OWN_ALLOCATOR ? 1ul << (u8)chosen(handle) : 1; }
static void *after_fallback(void *block, u64 bytes, u64 handle) {
  return bytes && chosen(handle) & ABORTS ? required(block, bytes) : block;
}

void *omp_aligned_alloc(u64 alignment, u64 bytes, u64 handle) {
  return after_fallback(bytes ? allocate(bytes, larger(alignment, alignment_of(handle))) : 0, bytes, handle);
}

void *omp_aligned_calloc(u64 alignment, u64 count, u64 size, u64 handle) {
  void *block = count && size ? allocate_zeroed(count, size, larger(alignment, alignment_of(handle))) : 0;
  return after_fallback(block, count * size, handle);
}

void *omp_realloc(void *old, u64 bytes, u64 handle, u64 old_handle) {
  return after_fallback(reallocate(old, bytes, alignment_of(handle)), bytes, handle);
}

void *omp_alloc(u64 bytes, u64 handle) { return omp_aligned_alloc(1, bytes, handle); }
void *omp_calloc(u64 count, u64 size, u64 handle) { return omp_aligned_calloc(1, count, size, handle); }
void omp_free(void *block, u64 handle) { free(block); }
