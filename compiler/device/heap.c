// The device heap, which the loader's opencl_image::heap lays out: malloc, new and omp_alloc.
//
// A bit for each granule says whether it is taken, so free neighbours join by themselves. There is no
// lock, since work-items that run in step cannot wait for each other.

enum { WORD_GRANULES = 32, NO_ROOM = -1 };
// Work-items start their searches this many words apart at most, so that few contend for one.
enum { SPREAD = 256 };
// How many places a large block tries before it searches the whole heap.
enum { GUESSES = 16 };

// In granules. It lies just before the bytes that the program gets.
typedef struct { u64 first, count; } Header;

static u32 *heap_word(u64 offset) { return (u32 *)(__ompzc_heap() + offset); }
static u32 map_words(void) { return *heap_word(HEAP_WORDS_AT); }
static u32 *map_word(u64 index) { return heap_word(HEAP_MAP_AT) + index; }
static u8 *granule(u64 index) { return (u8 *)map_word(map_words()) + index * HEAP_GRANULE; }
static u32 low_bits(u32 count) { return ~0u >> (WORD_GRANULES - count); }

// The bits from which `count` in a row are clear.
static u32 room_for(u32 count, u32 word) {
  u32 room = ~word;
  for (u32 found = 1, more; found < count; found += more) room &= room >> (more = smaller(found, count - found));
  return room;
}

// Small blocks fill the heap from the bottom, starting where the last search ended.
static i64 claim_bits(u32 count) {
  const u32 words = map_words(), cursor = READ(heap_word(HEAP_CURSORS_AT));
  for (u32 step = 0; step < words; step++) {
    const u32 at = (cursor + (u32)__ompzc_global_id(0) % SPREAD + step) % words;
    for (u32 seen = READ(map_word(at)), room; (room = room_for(count, seen));) {
      const u32 first = __builtin_ctz(room);
      if (!COMPARE_EXCHANGE(map_word(at), &seen, seen | low_bits(count) << first)) continue;
      if (step) EXCHANGE(heap_word(HEAP_CURSORS_AT), (cursor + step) % words);
      return (u64)at * WORD_GRANULES + first;
    }
  }
  return NO_ROOM;
}

static void release_words(u32 first, u32 count) {
  for (u32 at = first; at < first + count; at++) EXCHANGE(map_word(at), 0);
}

// Returns how many it could have had. It keeps them only if that is all.
static u32 try_words(u32 first, u32 count) {
  u32 taken = 0;
  for (u32 clear = 0; taken < count && COMPARE_EXCHANGE(map_word(first + taken), &clear, ~0u);) taken++;
  if (taken < count) release_words(first, taken);
  return taken;
}

// Large blocks take whole words from the top. A shared counter keeps work-items out of each other's way.
static i64 claim_words(u32 count) {
  const u32 words = map_words(), places = words - count + 1;
  for (u32 guess = 0; guess < smaller(GUESSES, words / count); guess++) {
    const u32 first = places - 1 - ADD(heap_word(HEAP_CURSORS_AT) + 1, count) % places;
    if (try_words(first, count) == count) return (u64)first * WORD_GRANULES;
  }
  for (u32 first = 0, taken; first < places; first += taken + 1)
    if ((taken = try_words(first, count)) == count) return (u64)first * WORD_GRANULES;
  return NO_ROOM;
}

static NOINLINE void *allocate(u64 bytes, u64 alignment) {
  const u64 capacity = (u64)map_words() * WORD_GRANULES * HEAP_GRANULE;
  alignment = larger(alignment, HEAP_GRANULE);
  if (alignment & (alignment - 1) || alignment > capacity || bytes > capacity - alignment) return 0;
  u64 count = (alignment + bytes + HEAP_GRANULE - 1) / HEAP_GRANULE;
  if (count > WORD_GRANULES) count = (count + WORD_GRANULES - 1) & -WORD_GRANULES;
  const i64 first = count > WORD_GRANULES ? claim_words(count / WORD_GRANULES) : claim_bits(count);
  if (first == NO_ROOM) return 0;
  // The block's last owner may have been in another team.
  FENCE();
  u8 *block = granule(first + 1);
  block += -(u64)block & (alignment - 1);
  ((Header *)block)[-1] = (Header){first, count};
  return block;
}

// It leaves alone what another image's heap gave.
NOINLINE void free(void *block) {
  if ((u8 *)block < granule(1) || (u8 *)block > granule((u64)map_words() * WORD_GRANULES)) return;
  const Header header = ((Header *)block)[-1];
  const u32 word = header.first / WORD_GRANULES;
  FENCE();
  if (header.count > WORD_GRANULES) release_words(word, header.count / WORD_GRANULES);
  else __atomic_fetch_and(map_word(word), ~(low_bits(header.count) << header.first % WORD_GRANULES), __ATOMIC_RELAXED);
}

static void *allocate_zeroed(u64 count, u64 size, u64 alignment) {
  u64 bytes;
  void *block = __builtin_mul_overflow(count, size, &bytes) ? 0 : allocate(bytes, alignment);
  return block ? memset(block, 0, bytes) : 0;
}

static NOINLINE void *reallocate(void *old, u64 bytes, u64 alignment) {
  void *block = bytes ? allocate(bytes, alignment) : 0;
  if (old && block) {
    const Header header = ((Header *)old)[-1];
    memcpy(block, old, smaller(bytes, granule(header.first + header.count) - (u8 *)old));
  }
  if (block || !bytes) free(old);
  return block;
}

void *malloc(u64 bytes) { return allocate(bytes, 1); }
void *aligned_alloc(u64 alignment, u64 bytes) { return allocate(bytes, alignment); }
void *calloc(u64 count, u64 size) { return allocate_zeroed(count, size, 1); }
void *realloc(void *old, u64 bytes) { return reallocate(old, bytes, 1); }

// For callers that have no way to see a null.
static void *required(void *block, u64 bytes) {
  if (block) return block;
  __ompzc_complain("the device heap has no room for %lu bytes; set OMPZC_HEAP_SIZE to enlarge it\n", bytes);
  fail();
}

// The operators of C++, for objects and for arrays, under their mangled names.
#define OPERATORS(new, delete)                                                                     \
  void *_Z##new##m(u64 bytes) { return required(malloc(bytes), bytes); }                           \
  void *_Z##new##mRKSt9nothrow_t(u64 bytes, void *tag) { return malloc(bytes); }                   \
  void *_Z##new##mSt11align_val_t(u64 bytes, u64 to) { return required(allocate(bytes, to), bytes); } \
  void *_Z##new##mSt11align_val_tRKSt9nothrow_t(u64 bytes, u64 to, void *tag) { return allocate(bytes, to); } \
  void _Z##delete##Pv(void *block) { free(block); }                                                \
  void _Z##delete##Pvm(void *block, u64 bytes) { free(block); }                                    \
  void _Z##delete##PvRKSt9nothrow_t(void *block, void *tag) { free(block); }                       \
  void _Z##delete##PvSt11align_val_t(void *block, u64 to) { free(block); }                         \
  void _Z##delete##PvmSt11align_val_t(void *block, u64 bytes, u64 to) { free(block); }
OPERATORS(nw, dl)
OPERATORS(na, da)
__attribute__((weak)) const char _ZSt7nothrow = 0;
