// The parts of the C and C++ libraries that need more than an OpenCL built-in.

// Objects of run-time size, such as variable-length arrays.
static _Noreturn void overflow_stack(u64 bytes) {
  __ompzc_complain("an array of %lu bytes does not fit in a thread's %lu-byte stack; "
                   "fewer teams or threads would each have more\n", bytes, __ompzc_stack_bytes());
  fail();
}

// `is_scoped` says that the object is popped before this call can come again.
INLINE void *__ompzc_push(u64 bytes, u64 alignment, bool is_scoped) {
  __ompzc_note_stack(is_scoped ? bytes + alignment : __ompzc_stack_bytes());
  u64 begin = (SELF->stack + alignment - 1) & -alignment;
  if (bytes > __ompzc_stack_bytes() || begin + bytes > __ompzc_stack_bytes()) overflow_stack(bytes);
  SELF->stack = begin + bytes;
  return __ompzc_stack() + begin;
}

u64 __ompzc_stack_mark(void) { return SELF->stack; }
void __ompzc_pop(u64 mark) { SELF->stack = mark; }

// Records for printf: see the loader's opencl_image::printf. They take null for one that did not fit.
u64 *__ompzc_print_begin(u64 bytes, u32 kind) {
  u32 *printed = report_word(PRINTED_AT), begin = READ(printed);
  do {
    if (begin + bytes > RECORDS_BYTES) return EXCHANGE(report_word(OVERFLOWED_AT), 1), (u64 *)0;
  } while (!__atomic_compare_exchange_n(printed, &begin, begin + bytes, 0, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED));
  u64 *record = (u64 *)report_word(RECORDS_AT + begin);
  *record = bytes | (u64)kind << 32;
  return record + 1;
}

u64 *__ompzc_print_word(u64 *to, u64 word) { return to ? (*to = word, to + 1) : 0; }

// The bits of `(double)value`.
u64 __ompzc_promoted_bits(float value) {
  u32 bits = __builtin_bit_cast(u32, value), magnitude = bits & 0x7FFFFFFF;
  u64 sign = (u64)(bits >> 31) << 63;
  if (magnitude == 0) return sign;
  // A denormal is shifted until it has the implicit bit.
  u32 shift = magnitude < 1 << 23 ? __builtin_clz(magnitude) - 8 : 0;
  u64 bias = magnitude >> 23 == 0xFF ? 0x7FF - 0xFF : 1023 - 127 - shift;
  return sign | (((u64)(magnitude << shift) << 29) + (bias << 52));
}

u64 strnlen(const char *text, u64 limit) {
  u64 length = 0;
  while (length < limit && text[length]) length++;
  return length;
}

// A negative precision is none.
u64 __ompzc_text_length(const char *text, i32 precision) { return text ? strnlen(text, precision) : 0; }
u64 __ompzc_text_bytes(u64 length) { return length / 8 * 8 + 8; }

u64 *__ompzc_print_text(u64 *to, const char *text, u64 length) {
  if (!to) return 0;
  to[length / 8] = 0;
  __builtin_memcpy(to, text, length);
  return to + length / 8 + 1;
}

_Noreturn void __ompzc_trap(void) {
  __ompzc_complain("it called abort or reached a trap\n");
  fail();
}

_Noreturn void abort(void) { __ompzc_trap(); }

_Noreturn void __assert_fail(const char *test, const char *file, u32 line, const char *function) {
  __ompzc_complain("%s:%u: assertion `%s' failed\n", file, line, test);
  fail();
}

// An image's variables last until the process ends, and are not destroyed.
i32 __cxa_atexit(void *destructor, void *object, void *library) { return 0; }
i32 atexit(void *function) { return 0; }
char __dso_handle;

INLINE void *memcpy(void *to, const void *from, u64 bytes) { return __builtin_memcpy(to, from, bytes); }
INLINE void *memmove(void *to, const void *from, u64 bytes) { return __builtin_memmove(to, from, bytes); }
INLINE void *memset(void *to, i32 byte, u64 bytes) { return __builtin_memset(to, byte, bytes); }
u64 strlen(const char *text) { return strnlen(text, -1); }

i32 memcmp(const u8 *left, const u8 *right, u64 bytes) {
  for (u64 at = 0; at < bytes; at++)
    if (left[at] != right[at]) return left[at] - right[at];
  return 0;
}

i32 strncmp(const u8 *left, const u8 *right, u64 limit) {
  for (u64 at = 0; at < limit; at++)
    if (left[at] != right[at] || !left[at]) return left[at] - right[at];
  return 0;
}

i32 strcmp(const u8 *left, const u8 *right) { return strncmp(left, right, -1); }
i32 abs(i32 value) { return value < 0 ? -value : value; }
i64 labs(i64 value) { return value < 0 ? -value : value; }
i64 llabs(i64 value) { return labs(value); }
